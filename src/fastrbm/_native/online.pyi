from typing import Any

import numpy as np

from fastrbm._native.runtime import Rows
from fastrbm._native.sketch import Units

NEIGHBORHOODS: tuple[str, ...]

class OnlineTrainer(Units):
    together: int
    def __init__(
        self,
        rows: Rows,
        units: np.ndarray,
        metric: str,
        neighborhood: str,
        grid: Any,
        shares_trips: bool,
        n_threads: int,
    ) -> None: ...
    def run(
        self, order: np.ndarray, rates: np.ndarray, radii: np.ndarray, n_threads: int
    ) -> None: ...
    def trained_units(self, n_threads: int) -> np.ndarray: ...
