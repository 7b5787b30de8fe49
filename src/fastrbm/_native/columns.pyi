import numpy as np

from fastrbm._native.runtime import Rows

def describe_columns(
    rows: Rows, row_weights: np.ndarray | None, n_threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]: ...
