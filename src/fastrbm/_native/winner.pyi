import numpy as np

from fastrbm._native.sketch import Units

NO_WINNER: int

class UnreadValues(Exception): ...

class Neighbors:
    keys: np.ndarray
    shifted_keys: np.ndarray
    touches: np.ndarray
    def __init__(self, keys: np.ndarray, shifted_keys: np.ndarray, touches: np.ndarray) -> None: ...

class Searcher(Units):
    def use_sketch(self, by_product: bool, by_runs: bool, sparse: bool, n_threads: int) -> None: ...
    def use_runs(self, n_threads: int) -> None: ...
    def use_basis(
        self, axes: np.ndarray, coordinates: np.ndarray, in_basis: np.ndarray, n_threads: int
    ) -> None: ...
    def use_groups(self, n_threads: int) -> None: ...
    def search(
        self, start: int, stop: int, winners: np.ndarray, place: int, n_threads: int
    ) -> None: ...
    def add_errors(
        self,
        start: int,
        stop: int,
        weights: np.ndarray | None,
        neighbors: Neighbors | None,
        n_threads: int,
    ) -> tuple[float, float]: ...

class Ruler(Units):
    def use_sketch(
        self, dtype: np.dtype, by_product: bool, sparse: bool, n_threads: int
    ) -> None: ...
    def measure(self, start: int, stop: int, out: np.ndarray, n_threads: int) -> int: ...

def mean_distances(
    units: np.ndarray, metric: str, pairs: np.ndarray, n_threads: int
) -> np.ndarray: ...
