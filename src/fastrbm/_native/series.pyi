from collections.abc import Iterable

import numpy as np

from fastrbm._native.inference import Propagation

def spread_rows(
    values: np.ndarray, steps: np.ndarray, margin: int, max_gap: int
) -> tuple[np.ndarray, np.ndarray]: ...
def last_rows(X: object, y: np.ndarray, n: int) -> np.ndarray | None: ...
def windows_at(
    table: np.ndarray, origins: np.ndarray, lags: int, first: int, stop: int
) -> np.ndarray: ...
def blank_gaps(windows: np.ndarray) -> np.ndarray | None: ...
def pool(
    outputs: np.ndarray, windows: np.ndarray, has_gap: np.ndarray | None, latest: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]: ...
def simulate(
    job: Propagation,
    window: np.ndarray,
    table: np.ndarray,
    lags: int,
    first: int,
    stop: int,
    steps: Iterable[int],
    floor: float,
) -> None: ...
