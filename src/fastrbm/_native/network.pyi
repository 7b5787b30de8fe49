from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from fastrbm._native.layer import Source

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
