"""Exact sums over the states of a Boltzmann machine, p(s) ~ exp(b.s + s'Ws / 2)."""

from collections.abc import Iterator

import numpy as np

from fastrbm._core import enumeration
from fastrbm._core.threads import single_thread_blas

MAX_HIDDEN = 16  # units summed over for every row


def _all_spins(n_units: int) -> np.ndarray:
    return 2.0 * enumeration.states(n_units) - 1


def _log_sum(terms: np.ndarray) -> np.ndarray:
    """Over axis 1, overwriting `terms`: several times as fast as SciPy's logsumexp."""
    top = terms.max(axis=1, keepdims=True)
    terms -= top
    return np.log(np.exp(terms, out=terms).sum(axis=1)) + top[:, 0]


class Marginal:
    """A machine with the units from `n_visible` on summed out."""

    def __init__(self, weights: np.ndarray, biases: np.ndarray, n_visible: int) -> None:
        if len(biases) - n_visible > MAX_HIDDEN:
            raise ValueError(
                f"An exact sum takes at most {MAX_HIDDEN} hidden units, and this machine has "
                f"{len(biases) - n_visible}."
            )
        visible, hidden = slice(n_visible), slice(n_visible, None)
        self.weights, self.biases = weights[visible, visible], biases[visible]
        states = _all_spins(len(biases) - n_visible)
        with single_thread_blas():
            own_fields = states @ weights[hidden, hidden] / 2 + biases[hidden]
            self.hidden_terms = (own_fields * states).sum(axis=1)
            self.hidden_fields = states @ weights[hidden, visible]  # on the visible units

    def log_weights(self, spins: np.ndarray) -> np.ndarray:
        """log p of each visible state, plus log Z."""
        parts = [
            (rows * (fields + self.biases)).sum(axis=1) / 2 + _log_sum(terms)
            for rows, fields, terms in self._blocks(spins, max(self.hidden_fields.shape))
        ]
        return np.concatenate(parts)

    def pseudo_log_likelihood(self, spins: np.ndarray) -> np.ndarray:
        """The sum over visible units of log p(unit | the other visible units)."""
        parts = []
        for rows, fields, terms in self._blocks(spins, self.hidden_fields.size):
            flipped = terms[:, :, None] - 2 * rows[:, None] * self.hidden_fields
            log_odds = _log_sum(flipped) - _log_sum(terms)[:, None] - 2 * rows * fields
            parts.append(-np.logaddexp(0, log_odds).sum(axis=1))
        return np.concatenate(parts)

    def _blocks(self, spins: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, ...]]:
        """Rows, the fields within them, and what each hidden state adds to log p."""
        step = int(np.clip(2**18 // width, 1, 1024))
        with single_thread_blas():
            for start in range(0, len(spins), step):
                rows = spins[start : start + step].astype(float)
                terms = rows @ self.hidden_fields.T + self.hidden_terms
                yield rows, rows @ self.weights + self.biases, terms


def log_partition(weights: np.ndarray, biases: np.ndarray) -> float:
    """Each half of the units is listed once, and one matrix product pairs their states."""
    n_units = len(biases)
    if 2**n_units > enumeration.MAX_STATES:
        raise ValueError(
            f"The exact likelihood takes at most {enumeration.MAX_STATES.bit_length() - 1} units, "
            f"and this machine has {n_units}. score_samples gives the pseudo-likelihood."
        )
    half = n_units - n_units // 2
    return float(_log_sum(Marginal(weights, biases, half).log_weights(_all_spins(half))[None])[0])
