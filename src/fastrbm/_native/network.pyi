from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastrbm._native.layer import Source
from fastrbm._native.runtime import Rows

ACTIVATIONS: tuple[str, ...]

class Examples:
    inputs: Source
    targets: Source | np.ndarray
    weights: np.ndarray | None
    def __init__(
        self, inputs: Source, targets: Source | np.ndarray, weights: np.ndarray | None = None
    ) -> None: ...

class Engine:
    def __init__(
        self,
        sizes: Sequence[int],
        activations: Sequence[str],
        cross_entropy: bool,
        dtype: DTypeLike,
        block: int,
        trains: bool,
    ) -> None: ...
    def pack(self, flat: np.ndarray, number: int = 0) -> None: ...
    def unpack(self, flat: np.ndarray, number: int = 0) -> None: ...
    def train(
        self,
        examples: Examples,
        step: Any,
        order: np.ndarray,
        bounds: np.ndarray,
        rates: np.ndarray,
        n_updates_before: int,
        losses: np.ndarray,
        start: int,
        stop: int,
        n_threads: int,
    ) -> None: ...
    def evaluate(
        self,
        examples: Examples,
        order: np.ndarray | None,
        bounds: np.ndarray,
        loss: float,
        gradient: np.ndarray | None,
        curvature: np.ndarray | None,
        n_threads: int,
    ) -> float: ...
    def compare(
        self,
        examples: Examples,
        order: np.ndarray | None,
        bounds: np.ndarray,
        candidates: np.ndarray,
        losses: np.ndarray,
        n_threads: int,
    ) -> None: ...
    def propagate(self, inputs: Source, start: int, out: np.ndarray, n_threads: int) -> None: ...

class Symmetric:
    def __init__(self, matrix: np.ndarray) -> None: ...
    def update_and_multiply(self, a: np.ndarray, b: np.ndarray, x: np.ndarray) -> np.ndarray: ...

class Corrector:
    def __init__(self, examples: Examples, weights: np.ndarray) -> None: ...
    def correct(self, order: np.ndarray, rate: float, bias_rate: float) -> None: ...
    def find_errors(self, start: int, stop: int, wrong: np.ndarray, n_threads: int) -> None: ...

def winners(outputs: np.ndarray, midpoint: float) -> np.ndarray: ...
def unit_fields(
    rows: Rows,
    weights: np.ndarray,
    bias: float,
    start: int,
    stop: int,
    out: np.ndarray,
    n_threads: int,
) -> bool: ...

_Layers = tuple[Sequence[np.ndarray], Sequence[np.ndarray]]

def outputs_of_few(
    X: Any,
    shift: np.ndarray | None,
    scale: np.ndarray | None,
    layers: _Layers,
    top: tuple[str, str, int],
) -> np.ndarray | None: ...
def outputs_of_source(
    inputs: Source, layers: _Layers, top: tuple[str, str, int], n_threads: int
) -> np.ndarray | None: ...
