"""What can be computed from the parameters of an RBM, without regard to how they were learnt."""

from typing import NamedTuple

import numpy as np

from fastrbm._core import enumeration
from fastrbm._core.rows import as_rows
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native import rbm as kernels
from fastrbm._native.layer import Source
from fastrbm._native.rbm import ROW_GROUP, Conditional


class Machine(NamedTuple):
    """energy(v, h) = -v . weights . h - visible_bias . v - hidden_bias . h"""

    weights: np.ndarray  # visible by hidden
    visible_bias: np.ndarray
    hidden_bias: np.ndarray

    @property
    def mirrored(self) -> "Machine":
        """The same distribution with the two layers exchanged."""
        return Machine(self.weights.T, self.hidden_bias, self.visible_bias)

    @property
    def fits_fixed_point(self) -> bool:
        """Whether the kernels' 16-bit copy can hold the weights. Sound fits stay below 20."""
        return bool(self.weights.min() > -60 and self.weights.max() < 60)

    def upward(self, dtype: type = np.float32) -> Conditional:
        weights: np.ndarray = self.weights.astype(dtype, copy=False)
        return Conditional(weights, self.hidden_bias, n_threads(weights.size / 4))

    def hidden_means(self, visible: Source) -> np.ndarray:
        up, means = self.upward(), np.empty((visible.n_rows, len(self.hidden_bias)), np.float32)
        for start, stop in slices(visible.n_rows, self.weights.size / 16):
            up.means(visible, start, stop, means, n_threads((stop - start) * self.weights.size / 4))
        return means

    def sample_hidden(self, visible: Source, key: int) -> Source:
        return self._run_chains(visible, 1, key)[0]

    def gibbs(self, visible: Source, n_steps: int, key: int) -> Source:
        """The visible states after `n_steps` of block Gibbs sampling from each row."""
        return self._run_chains(visible, 2 * n_steps, key)[1]

    def _run_chains(self, start: Source, n_half_steps: int, key: int) -> tuple[Source, Source]:
        n_visible, n_hidden = self.weights.shape
        up, down = self.upward(), self.mirrored.upward() if n_half_steps > 1 else None
        worth_rounding = n_half_steps > 2 and start.n_rows * n_half_steps > 200
        if down and worth_rounding and self.fits_fixed_point:
            up.round()
            down.round()
        hidden = Source.of_bits(start.n_rows, n_hidden)
        visible = Source.of_bits(start.n_rows if down else 1, n_visible)
        # One half-step of this many rows is short enough for Ctrl-C.
        block = max(8, 2**27 // self.weights.size) * ROW_GROUP
        for row in range(0, start.n_rows, block):
            stop = min(row + block, start.n_rows)
            work = (stop - row) * (self.weights.size / 16 + n_visible + n_hidden)
            for first, last in slices(n_half_steps, work):
                threads = n_threads(work * (last - first))
                kernels.gibbs(
                    up, down, start, hidden, visible, row, stop, first, last, key, threads
                )
        return hidden, visible

    def free_energy(self, visible: Source) -> np.ndarray:
        return self._score(self.upward(np.float64), visible, pseudo_likelihood=False)

    def pseudo_likelihood(self, visible: Source) -> np.ndarray:
        return self._score(self.upward(np.float64), visible, pseudo_likelihood=True)

    def _score(self, up: Conditional, visible: Source, pseudo_likelihood: bool) -> np.ndarray:
        scores = np.empty(visible.n_rows)
        work = self.weights.size / (1 if pseudo_likelihood else 8)
        for start, stop in slices(visible.n_rows, work):
            threads = n_threads((stop - start) * work)
            up.score(pseudo_likelihood, self.visible_bias, visible, start, stop, scores, threads)
        return scores

    def exact_log_partition(self) -> float:
        """Sums one layer out, and enumerates the other, which is the smaller."""
        n_visible, n_hidden = self.weights.shape
        if n_hidden < n_visible:
            return self.mirrored.exact_log_partition()
        if 2**n_visible > enumeration.MAX_STATES:
            raise ValueError(
                f"An exact likelihood needs a layer of at most "
                f"{enumeration.MAX_STATES.bit_length() - 1} units; the smaller has {n_visible}."
            )
        up = self.upward(np.float64)

        def log_weight(states: np.ndarray) -> np.ndarray:
            return -self._score(up, Source.of_rows(as_rows(states)), pseudo_likelihood=False)

        return enumeration.log_sum(log_weight, n_visible, width=n_visible)
