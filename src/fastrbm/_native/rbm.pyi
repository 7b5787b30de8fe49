from typing import Any

import numpy as np

from fastrbm._native.layer import Source

ROW_GROUP: int

class Conditional:
    n_inputs: int
    n_units: int
    dtype: np.dtype
    def __init__(self, weights: np.ndarray, bias: np.ndarray, n_threads: int) -> None: ...
    def round(self) -> None: ...
    def means(
        self, inputs: Source, start: int, stop: int, out: np.ndarray, n_threads: int
    ) -> None: ...
    def score(
        self,
        pseudo_likelihood: bool,
        input_bias: np.ndarray,
        inputs: Source,
        start: int,
        stop: int,
        out: np.ndarray,
        n_threads: int,
    ) -> None: ...

def gibbs(
    up: Conditional,
    down: Conditional | None,
    inputs: Source,
    hidden: Source,
    visible: Source | None,
    start: int,
    stop: int,
    first: int,
    last: int,
    key: int,
    n_threads: int,
) -> None: ...

class Trainer:
    def __init__(
        self, state: Any, recipe: dict[str, Any], data: Source, largest_batch: int, n_threads: int
    ) -> None: ...
    def train(
        self,
        order: np.ndarray,
        bounds: np.ndarray,
        rates: np.ndarray,
        row_weights: np.ndarray | None,
    ) -> None: ...
    def export(self) -> int: ...
