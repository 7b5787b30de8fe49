from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastrbm._native.runtime import Rows

METRICS: tuple[str, ...]
NEIGHBORHOODS: tuple[str, ...]
PANEL: int
NO_WINNER: int
MAX_UNITS: int

class UnreadValues(Exception): ...

def aligned_empty(shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray: ...
def scale_for(spread: float) -> float: ...

class Units:
    centre: np.ndarray
    scale: float
    points: np.ndarray
    lengths: np.ndarray
    def __init__(self, rows: Rows, units: np.ndarray, metric: str) -> None: ...

class Searcher(Units):
    error: float
    weight: float
    def use_sketch(
        self, by_product: bool, in_panels: bool, sparse: bool, n_threads: int
    ) -> None: ...
    def use_panels(self, n_threads: int) -> None: ...
    def use_basis(
        self, axes: np.ndarray, coordinates: np.ndarray, in_basis: np.ndarray, n_threads: int
    ) -> None: ...
    def use_groups(self, n_threads: int) -> None: ...
    def search(self, start: int, winners: np.ndarray, n_threads: int) -> None: ...
    def add_errors(
        self, start: int, stop: int, weights: np.ndarray | None, touching: Any, n_threads: int
    ) -> None: ...

class Ruler(Units):
    def use_sketch(self, dtype: np.dtype, sparse: bool, n_threads: int) -> None: ...
    def measure(self, start: int, out: np.ndarray, n_threads: int) -> None: ...

def mean_distances(
    units: np.ndarray, metric: str, pairs: np.ndarray, n_threads: int
) -> np.ndarray: ...
def sum_rows(
    rows: Rows,
    start: int,
    winners: np.ndarray,
    weights: np.ndarray | None,
    totals: np.ndarray,
    counts: np.ndarray,
    n_threads: int,
) -> None: ...
def take_means(totals: np.ndarray, counts: np.ndarray, old: np.ndarray, n_threads: int) -> None: ...
def framed(rows: Rows, centre: np.ndarray, scale: float, n_threads: int) -> np.ndarray: ...
def smooth(values: np.ndarray, across: np.ndarray, down: np.ndarray, n_threads: int) -> None: ...

class OnlineTrainer(Units):
    def __init__(
        self,
        rows: Rows,
        units: np.ndarray,
        metric: str,
        neighborhood: str,
        grid: Any,
        n_threads: int,
    ) -> None: ...
    def run(
        self, order: np.ndarray, rates: np.ndarray, radii: np.ndarray, n_threads: int
    ) -> None: ...
    def trained_units(self, n_threads: int) -> np.ndarray: ...
