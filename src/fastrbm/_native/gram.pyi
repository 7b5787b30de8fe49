import numpy as np

from fastrbm._native.runtime import Rows

def add_products(
    one: float,
    X: Rows,
    y: Rows,
    origin: np.ndarray,
    roots: np.ndarray | None,
    sums: np.ndarray,
    n_threads: int,
) -> None: ...
