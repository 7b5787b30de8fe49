import numpy as np
from numpy.typing import DTypeLike

from fastrbm._native.runtime import Rows

METRICS: tuple[str, ...]
PANEL: int
MAX_UNITS: int

def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray: ...
def scale_for(spread: float) -> float: ...
def framed(rows: Rows, centre: np.ndarray, scale: float, n_threads: int) -> np.ndarray: ...

class Units:
    centre: np.ndarray
    scale: float
    points: np.ndarray
    lengths: np.ndarray
    def __init__(self, rows: Rows, units: np.ndarray, metric: str) -> None: ...
