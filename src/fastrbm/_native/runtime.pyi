from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

OPENMP: bool
INSTRUCTION_SETS: tuple[str, ...]
ROW_TYPES: tuple[np.dtype, ...]

def instruction_set() -> str: ...
def use_instruction_set(name: str) -> None: ...
def max_threads() -> int: ...
def n_processors() -> int: ...
def all_finite(array: np.ndarray) -> bool: ...

class Rows:
    data: Any
    n_rows: int
    n_columns: int
    n_stored: int
    is_sparse: bool
    # These five hold after `summarize`.
    low: float
    high: float
    n_nan: int
    density: float
    is_binary: bool
    def __init__(self, data: Any, n_threads: int = 1) -> None: ...
    def summarize(self, n_threads: Callable[[float], int]) -> bool: ...
    def sum_columns(
        self,
        start: int,
        stop: int,
        weights: np.ndarray | None,
        centres: np.ndarray,
        statistics: np.ndarray,
    ) -> None: ...

def evaluate(function: str, x: float, single: bool) -> float: ...
def draw(kind: str, key: int, stream: int, step: int, n: int) -> np.ndarray: ...
def philox(counter: Sequence[int], key: int) -> list[int]: ...
