from collections.abc import Callable

import numpy as np

class HalfChains:
    values: np.ndarray
    r_hats: np.ndarray
    def __init__(
        self, draws: np.ndarray, quantiles: np.ndarray | None, with_r_hats: bool, n_threads: int
    ) -> None: ...
    def effective_sizes(
        self, lagged_sums: Callable[[np.ndarray], np.ndarray], n_threads: int
    ) -> np.ndarray: ...
