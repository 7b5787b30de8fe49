"""Exact sums over the states of a Boltzmann machine, p(s) ~ exp(b.s + s'Ws / 2)."""

from collections.abc import Callable

import numpy as np

from fastrbm._core.enumeration import MAX_STATES
from fastrbm._core.threads import n_threads
from fastrbm._native.learning import MAX_HIDDEN, hidden_sums
from fastrbm.spins.graph import coupling_energies
from fastrbm.spins.products import all_spins, signed_product
from fastrbm.spins.pseudolikelihood import conditional_terms


class Marginal:
    """A machine with the units from `n_visible` on summed out."""

    def __init__(self, weights: np.ndarray, biases: np.ndarray, n_visible: int) -> None:
        self.n_hidden = len(biases) - n_visible
        if self.n_hidden > MAX_HIDDEN:
            raise ValueError(
                f"An exact sum takes at most {MAX_HIDDEN} hidden units, and this machine has "
                f"{self.n_hidden}."
            )
        visible, hidden = slice(n_visible), slice(n_visible, None)
        self.weights, self.biases = np.ascontiguousarray(weights[visible, visible]), biases[visible]
        if self.n_hidden:
            self.across = weights[visible, hidden].copy()
            self.hidden_terms = coupling_energies(
                weights[hidden, hidden].copy(), biases[hidden], all_spins(self.n_hidden)
            )

    def log_weights(self, spins: np.ndarray) -> np.ndarray:
        """log p of each visible state, plus log Z."""
        terms = coupling_energies(self.weights, self.biases, spins)
        if self.n_hidden:
            terms += self._by_blocks(
                lambda rows: self._sums(signed_product(rows, self.across)), spins, 1
            )
        return terms

    def pseudo_log_likelihood(self, spins: np.ndarray) -> np.ndarray:
        """The sum over visible units of log p(unit | the other visible units)."""
        if not self.n_hidden:
            blocks = conditional_terms(spins, self.weights, self.biases)
            return -np.concatenate([losses for _, losses, _ in blocks])

        def of_block(rows: np.ndarray) -> np.ndarray:
            fields = signed_product(rows, self.across)
            flipped = fields[:, None] - 2 * rows[:, :, None] * self.across
            log_odds = (  # of a flip
                self._sums(flipped.reshape(rows.size, -1)).reshape(rows.shape)
                - self._sums(fields)[:, None]
                - 2 * rows * (signed_product(rows, self.weights) + self.biases)
            )
            softplus = np.maximum(log_odds, 0) + np.log1p(np.exp(-np.abs(log_odds)))
            return -np.einsum("ij->i", softplus)

        return self._by_blocks(of_block, spins, spins.shape[1])

    def _sums(self, fields: np.ndarray) -> np.ndarray:
        """What the hidden units add to log p, for each row of fields on them."""
        work = len(fields) * (50 + len(self.hidden_terms) / 4)
        return hidden_sums(fields, self.hidden_terms, n_threads(work))

    def _by_blocks(
        self, function: Callable[[np.ndarray], np.ndarray], spins: np.ndarray, n_sums: int
    ) -> np.ndarray:
        """`function` of runs of rows, each of which takes `n_sums` over the hidden states."""
        work = n_sums * (len(self.hidden_terms) / 4 + 50 + spins.shape[1] / 8)
        found = np.empty(len(spins))
        step = max(1, int(1e7 / work))
        for start in range(0, len(spins), step):
            found[start : start + step] = function(spins[start : start + step])
        return found


def log_partition(weights: np.ndarray, biases: np.ndarray) -> float:
    """The states of half of the units are listed, and the other half is summed out."""
    n_units = len(biases)
    if 2**n_units > MAX_STATES:
        raise ValueError(
            f"The exact likelihood takes at most {MAX_STATES.bit_length() - 1} units, "
            f"and this machine has {n_units}. score_samples gives the pseudo-likelihood."
        )
    half = n_units - n_units // 2
    terms = Marginal(weights, biases, half).log_weights(all_spins(half))
    return float(np.log(np.exp(terms - terms.max()).sum()) + terms.max())
