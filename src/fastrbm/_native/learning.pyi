from typing import Any

import numpy as np

def add_moments(spins: np.ndarray, factor: float, moments: np.ndarray, n_threads: int) -> None: ...
def take_step(
    weights: np.ndarray,
    biases: np.ndarray,
    gaps: np.ndarray,
    centres: np.ndarray,
    rate: float,
    penalty: float,
) -> tuple[np.ndarray, np.ndarray, float]: ...
def storkey_terms(X: np.ndarray, known: np.ndarray, divisor: float, V: np.ndarray) -> None: ...
def conditional_losses(
    spins: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    shares: np.ndarray | None,
    n_threads: int,
) -> tuple[np.ndarray, Any]: ...
