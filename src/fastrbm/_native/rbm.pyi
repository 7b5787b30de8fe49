from typing import Any

import numpy as np

from fastrbm._native.layer import Source

ROW_GROUP: int
MAX_CATEGORIES: int
FEW_ROWS: int

class Conditional:
    def __init__(
        self, machine: Any, form: str, n_threads: int, base: np.ndarray | None = None
    ) -> None: ...
    def means(
        self, inputs: Source, start: int, stop: int, out: np.ndarray, n_threads: int
    ) -> None: ...

def score(
    machine: Any, every: int, inputs: Source, start: int, stop: int, out: np.ndarray, n_threads: int
) -> None: ...

class Chains:
    overflowed: bool
    hidden: Source
    visible: Source
    given: Source
    clamped: Source
    # These two need a base.
    betas: np.ndarray
    gains: np.ndarray
    def __init__(
        self,
        up: Conditional,
        down: Conditional | None,
        n_chains: int,
        key: int,
        first_chain: int = 0,
    ) -> None: ...
    def start_from(self, start: Source) -> None: ...
    def clamp(self) -> None: ...
    def run(
        self,
        start: int,
        stop: int,
        first: int,
        last: int,
        stages: np.ndarray | None,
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
    def export(self) -> tuple[tuple[np.ndarray, ...], dict[str, Any]]: ...
