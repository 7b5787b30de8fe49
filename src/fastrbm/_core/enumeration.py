"""Exact sums over all states of a small model, a block of states at a time."""

from collections.abc import Callable

import numpy as np
from scipy.special import logsumexp

MAX_STATES = 2**25


def states(n_units: int, start: int = 0, stop: int | None = None, n_values: int = 2) -> np.ndarray:
    """States number `start` to `stop` (all, by default) as uint8 rows; unit 0 changes fastest."""
    numbers = np.arange(start, n_values**n_units if stop is None else stop)
    return (numbers[:, None] // n_values ** np.arange(n_units) % n_values).astype(np.uint8)


def log_sum(
    log_weight: Callable[[np.ndarray], np.ndarray], n_units: int, width: int, n_values: int = 2
) -> float:
    """log of the sum of exp(log_weight(state)), where a state costs about `width` numbers."""
    n_states, block = n_values**n_units, max(1, 2**21 // max(width, n_units, 1))
    sums = [
        logsumexp(log_weight(states(n_units, start, min(start + block, n_states), n_values)))
        for start in range(0, n_states, block)
    ]
    return float(logsumexp(sums))
