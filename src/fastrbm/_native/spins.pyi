from typing import Any

import numpy as np

from fastrbm._native.runtime import Rows

FORMS: tuple[str, ...]
RULES: tuple[str, ...]
ROUNDING: float

class Couplings:
    matrix: Any
    total: float
    n_units: int
    n_nonzero: int
    magnitudes: np.ndarray
    is_symmetric: bool
    def __init__(self, matrix: Any, n_threads: int) -> None: ...

class Graph:
    form: str
    n_units: int
    magnitudes: np.ndarray
    work: float  # about the processor cycles of one sweep of one chain
    def __init__(
        self,
        form: str,
        couplings: Couplings | np.ndarray,
        biases: np.ndarray,
        sign: int,
        work: float,
        order: np.ndarray | None = None,
        n_threads: int = 1,
        is_brief: bool = False,
    ) -> None: ...

class ChainState:
    graph: Graph
    spins: np.ndarray
    best: np.ndarray
    heats: np.ndarray
    energies: np.ndarray
    best_energies: np.ndarray
    n_moves: np.ndarray
    def __init__(self, graph: Graph, n_chains: int, first: int = 0) -> None: ...
    def begin(self, spins: np.ndarray | None, held: np.ndarray | None, key: int) -> None: ...
    def stop_cycles(self, earlier: np.ndarray, n_sweeps: int, cycled: np.ndarray) -> None: ...
    def synchronize(self) -> None: ...
    def head_for(self, landmarks: ChainState) -> None: ...
    def track_best(self) -> None: ...
    def sweep(
        self,
        rule: str,
        key: int,
        start: int,
        temperatures: np.ndarray,
        n_threads: int,
        draws: np.ndarray | None = None,
    ) -> None: ...
    def is_settled(self, n_sweeps: int) -> bool: ...
    def exchange(self, n_rungs: int, temperature: float, key: int, round: int) -> None: ...

def energies(
    couplings: Rows, biases: np.ndarray, spins: np.ndarray, out: np.ndarray, n_threads: int
) -> None: ...
def overlaps(patterns: np.ndarray, spins: np.ndarray, n_threads: int) -> np.ndarray: ...
