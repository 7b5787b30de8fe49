from collections.abc import Callable
from typing import Any

import numpy as np

def diagnose(
    draws: np.ndarray,
    quantiles: np.ndarray | None,
    with_r_hats: bool,
    lagged_sums: Callable[[np.ndarray], np.ndarray] | None,
    n_threads: int,
) -> list[tuple[Any, Any]]: ...
