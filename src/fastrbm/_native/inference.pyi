from collections.abc import Sequence
from typing import Any

import numpy as np

from fastrbm._native.runtime import Rows

ACTIVATIONS: tuple[str, ...]

def are_single(coefs: Sequence[np.ndarray]) -> bool: ...

class Inputs:
    n_rows: int
    def __init__(self, data: Rows | np.ndarray, scaling: Any = None) -> None: ...

class PlainLayers:
    work: float
    def __init__(
        self,
        inputs: Inputs,
        coefs: Sequence[np.ndarray],
        intercepts: Sequence[np.ndarray],
        activations: Sequence[str],
        single: bool,
    ) -> None: ...

class Propagation:
    out: np.ndarray
    n_rows: int
    work: float
    def __init__(
        self,
        data: Rows | np.ndarray,
        scaling: Any,
        coefs: Sequence[np.ndarray],
        intercepts: Sequence[np.ndarray],
        activations: Sequence[str],
        kind: str,
        single: bool | None,
        undone: Any,
    ) -> None: ...
    def run(self, start: int, stop: int, n_threads: int) -> int | None: ...
