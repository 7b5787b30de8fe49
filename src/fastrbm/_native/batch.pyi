import numpy as np

from fastrbm._native.runtime import Rows

def sum_rows(
    rows: Rows,
    start: int,
    winners: np.ndarray,
    weights: np.ndarray | None,
    totals: np.ndarray,
    counts: np.ndarray,
    n_threads: int,
) -> None: ...
def take_means(
    totals: np.ndarray,
    counts: np.ndarray,
    old: np.ndarray,
    across: np.ndarray | None,
    down: np.ndarray | None,
    n_threads: int,
) -> None: ...
