import numpy as np

class Attention:
    patterns: np.ndarray
    soft_maxima: np.ndarray
    winners: np.ndarray
    has_settled: np.ndarray
    def __init__(self, patterns: np.ndarray, beta: float, is_dot: bool, n_states: int) -> None: ...
    def update(
        self,
        states: np.ndarray,
        rows: np.ndarray,
        updated: np.ndarray | None,
        tol: float,
        n_threads: int,
    ) -> None: ...
