from typing import Any

import numpy as np

from fastrbm._native.runtime import Rows

FORMS: tuple[str, ...]
RULES: tuple[str, ...]

class Graph:
    form: str
    n_units: int
    work: float  # about the processor cycles of one sweep of one chain
    def __init__(
        self,
        form: str,
        couplings: Any,
        biases: np.ndarray,
        slack: np.ndarray | float,
        scale: float,
        work: float,
        order: np.ndarray | None = None,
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
    def clamp(self, where: np.ndarray) -> None: ...
    def track_best(self) -> None: ...
    def sweep(
        self, rule: str, key: int, start: int, temperatures: np.ndarray, n_threads: int
    ) -> None: ...
    def exchange(self, n_rungs: int, temperature: float, key: int, round: int) -> None: ...

def energies(
    couplings: Rows, biases: np.ndarray, spins: np.ndarray, n_threads: int
) -> np.ndarray: ...
def sum_rows(couplings: Rows, n_threads: int) -> tuple[np.ndarray, np.ndarray, int]: ...
