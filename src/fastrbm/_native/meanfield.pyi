import numpy as np

from fastrbm._native.layer import Source

class Solver:
    def __init__(
        self,
        weights: np.ndarray,
        even_bias: np.ndarray,
        odd_bias: np.ndarray,
        guess: np.ndarray,
        tolerance: float,
        max_sweeps: int,
        n_threads: int,
    ) -> None: ...
    def solve(
        self, visible: Source, start: int, even: np.ndarray, odd: np.ndarray, n_threads: int
    ) -> None: ...
