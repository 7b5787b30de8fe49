from collections.abc import Sequence
from typing import Any

import numpy as np

from fastrbm._native.runtime import Rows

ACTIVATIONS: tuple[str, ...]

class Inputs:
    n_rows: int
    def __init__(
        self,
        data: Rows | np.ndarray,
        shift: np.ndarray | None = None,
        scale: np.ndarray | None = None,
    ) -> None: ...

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
    def __init__(
        self, inputs: Inputs, layers: PlainLayers, kind: str, undone: Any = None
    ) -> None: ...
    def run(self, start: int, stop: int, n_threads: int) -> int | None: ...
