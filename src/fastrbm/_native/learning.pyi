from typing import Any

import numpy as np

MAX_HIDDEN: int

def add_moments(spins: np.ndarray, factor: float, moments: np.ndarray, n_threads: int) -> None: ...
def take_step(
    weights: np.ndarray,
    biases: np.ndarray,
    gaps: np.ndarray,
    centres: np.ndarray,
    rate: float,
    penalty: float,
) -> tuple[np.ndarray, np.ndarray, float]: ...
def restarted(
    states: np.ndarray, batch: np.ndarray, uniforms: np.ndarray, rate: float
) -> np.ndarray: ...
def storkey_terms(spins: np.ndarray, fields: np.ndarray | None, growth: float) -> np.ndarray: ...
def invert(matrix: np.ndarray) -> float: ...
def signed_product(
    spins: np.ndarray, matrix: np.ndarray, out: np.ndarray, adds: bool, n_threads: int
) -> None: ...
def hidden_sums(fields: np.ndarray, log_terms: np.ndarray, n_threads: int) -> np.ndarray: ...
def conditional_losses(
    spins: np.ndarray,
    weights: np.ndarray,
    biases: np.ndarray,
    shares: np.ndarray | None,
    n_threads: int,
) -> tuple[np.ndarray, Any]: ...
