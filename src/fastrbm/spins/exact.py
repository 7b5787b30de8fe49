"""Exact sums over the states of a Boltzmann machine, p(s) ~ exp(b.s + s'Ws / 2)."""

from collections.abc import Callable

import numpy as np

from fastrbm._core import enumeration
from fastrbm._core.threads import map_blocks, single_thread_blas
from fastrbm.spins.pseudolikelihood import conditional_terms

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

        def of_block(rows: np.ndarray, fields: np.ndarray, terms: np.ndarray) -> np.ndarray:
            return np.einsum("ij,ij->i", rows, fields + self.biases) / 2 + _log_sum(terms)

        return self._by_blocks(of_block, spins, max(self.hidden_fields.shape))

    def pseudo_log_likelihood(self, spins: np.ndarray) -> np.ndarray:
        """The sum over visible units of log p(unit | the other visible units)."""
        if len(self.hidden_terms) == 1:  # there are no hidden units
            blocks = conditional_terms(spins, self.weights, self.biases)
            return -np.concatenate([losses for _, losses, _ in blocks])

        def of_block(rows: np.ndarray, fields: np.ndarray, terms: np.ndarray) -> np.ndarray:
            flipped = terms[:, :, None] - 2 * rows[:, None] * self.hidden_fields
            log_odds = _log_sum(flipped) - _log_sum(terms)[:, None] - 2 * rows * fields  # of a flip
            softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
            return -np.einsum("ij->i", softplus)

        return self._by_blocks(of_block, spins, self.hidden_fields.size)

    def _by_blocks(
        self, function: Callable[..., np.ndarray], spins: np.ndarray, width: int
    ) -> np.ndarray:
        """`function` of rows, the fields within them, and what each hidden state adds to log p."""
        step = max(1, 2**16 // width, min(64, 2**20 // width))

        def of_block(start: int) -> np.ndarray:
            rows = spins[start : start + step].astype(float)
            terms = rows @ self.hidden_fields.T + self.hidden_terms
            return function(rows, rows @ self.weights + self.biases, terms)

        work = len(spins) * (20 * width + self.weights.size / 4)
        return np.concatenate(list(map_blocks(of_block, range(0, len(spins), step), work)))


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
