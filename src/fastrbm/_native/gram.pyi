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

class SparseMatrix:
    shape: tuple[int, int]
    def __init__(
        self, scaled: Rows, roots: np.ndarray, centres: np.ndarray, n_threads: int
    ) -> None: ...
    def multiply_twice(self, v: np.ndarray, factor: float, u: np.ndarray) -> np.ndarray: ...
