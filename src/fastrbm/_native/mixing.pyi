from collections.abc import Callable
from typing import Any

import numpy as np

from fastrbm._native.layer import Source

N_AXES: int

def diagnose(
    draws: np.ndarray,
    quantiles: np.ndarray | None,
    with_r_hats: bool,
    lagged_sums: Callable[[np.ndarray], np.ndarray] | None,
    n_threads: int,
) -> list[tuple[Any, Any]]: ...

class Watch:
    def __init__(self, states: Source, axes: np.ndarray, n_rows: int, n_looks: int) -> None: ...
    def look(self, rows: np.ndarray) -> None: ...
    @property
    def means(self) -> np.ndarray: ...
    @property
    def draws(self) -> np.ndarray: ...
