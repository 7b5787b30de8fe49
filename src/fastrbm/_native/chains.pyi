from typing import Any

import numpy as np

MOVES: tuple[str, ...]
SCANS: tuple[str, ...]

class Function:
    name: str
    function: Any
    capsule: Any
    sign: float
    work: float
    def __call__(self, points: np.ndarray) -> np.ndarray: ...

def one_per_point(values: Any, n: int) -> np.ndarray: ...
def walk(
    walkers: Any, n_steps: int, record: Any, n_threads: int
) -> tuple[int, np.ndarray] | None: ...
def sweep_normal(sampler: Any, n_steps: int, record: Any, n_threads: int) -> None: ...
