from collections.abc import Container, Sequence

import numpy as np

from fastrbm._native.inference import Inputs, PlainLayers

class Solver:
    means: tuple[np.ndarray, ...]
    energies: np.ndarray
    def __init__(
        self,
        visible: Inputs,
        layers: PlainLayers,
        activities: Sequence[np.ndarray],
        tolerance: float,
        max_sweeps: int,
        wanted: Container[int],
        gain: float,
        lean: np.ndarray | None,
    ) -> None: ...
    def run(self, start: int, stop: int, n_threads: int) -> int | None: ...
