from typing import Any

import numpy as np

from fastrbm._native.runtime import Rows

METRICS: tuple[str, ...]
NEIGHBORHOODS: tuple[str, ...]
PANEL: int
SPARSE_RUN: int
NO_WINNER: int
MAX_UNITS: int

class Searcher:
    def __init__(self, units: np.ndarray, metric: str) -> None: ...
    def use_screen(
        self,
        centre: np.ndarray,
        scale: float,
        points: np.ndarray,
        lengths: np.ndarray | None,
        basis: np.ndarray | None = None,
        remainders: np.ndarray | None = None,
    ) -> None: ...
    def use_columns(self, scale: float, columns: np.ndarray, lengths: np.ndarray) -> None: ...
    def use_pivots(self, orders: np.ndarray, spans: np.ndarray) -> None: ...
    def search(
        self,
        rows: Rows,
        start: int,
        winners: np.ndarray,
        distances: np.ndarray | None,
        n_threads: int,
    ) -> None: ...
    def measure(self, rows: Rows, start: int, out: np.ndarray, n_threads: int) -> None: ...

def sum_rows(
    rows: Rows,
    start: int,
    winners: np.ndarray,
    weights: np.ndarray | None,
    totals: np.ndarray,
    counts: np.ndarray,
    n_threads: int,
) -> None: ...

class OnlineTrainer:
    def __init__(
        self,
        rows: Rows,
        panels: np.ndarray,
        centre: np.ndarray,
        scale: float,
        metric: str,
        neighborhood: str,
        grid: Any,
    ) -> None: ...
    def run(
        self, order: np.ndarray, rates: np.ndarray, radii: np.ndarray, n_threads: int
    ) -> None: ...
