"""What can be computed from the parameters of an RBM, without regard to how they were learnt."""

from typing import NamedTuple

import numpy as np

from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.layer import Source
from fastrbm._native.rbm import FEW_ROWS, Conditional, score
from fastrbm._native.runtime import largest_magnitude
from fastrbm.boltzmann.chains import GibbsChains
from fastrbm.boltzmann.sources import compact
from fastrbm.boltzmann.units import BINARY, Units, is_discrete

WEIGHT_SCALE = 512  # of the kernels' 16-bit copy, as in csrc/layer/fixed.h
FEW_WEIGHTS = 4096  # a step of so small a machine is mostly drawing, and gains nothing by rounding
UNBOUNDED = (
    "The machine has no distribution: its continuous layers drive each other without bound. "
    "Train it with weight_decay or a lower learning_rate."
)


class Fields(NamedTuple):
    """The biases of a machine without weights, from which chains are tempered or annealed."""

    visible: np.ndarray
    hidden: np.ndarray


class Machine(NamedTuple):
    """-energy(v, h) = v . weights . h + visible_bias . v + hidden_bias . h + constant

    Continuous units add half their square to the energy.
    """

    weights: np.ndarray  # visible by hidden
    visible_bias: np.ndarray
    hidden_bias: np.ndarray
    visible: Units = BINARY
    hidden: Units = BINARY
    constant: float = 0.0

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return self.weights, self.visible_bias, self.hidden_bias

    def with_arrays(self, *arrays: np.ndarray) -> Machine:
        return Machine(arrays[0], arrays[1], arrays[2], self.visible, self.hidden, self.constant)

    @property
    def mirrored(self) -> Machine:
        """The same distribution with the two layers exchanged."""
        weights, visible_bias, hidden_bias, visible, hidden, constant = self
        return Machine(weights.T, hidden_bias, visible_bias, hidden, visible, constant)

    @property
    def row_major(self) -> Machine:
        """With the weights of each visible unit side by side, as scores read them."""
        weights = np.ascontiguousarray(self.weights)
        return self if weights is self.weights else self._replace(weights=weights)

    @property
    def fits_fixed_point(self) -> bool:
        """Whether the kernels' 16-bit copy can hold the weights. Sound fits stay below 20."""
        return largest_magnitude(self.weights) < 60

    @property
    def can_be_rounded(self) -> bool:
        return is_discrete(self.visible) and is_discrete(self.hidden) and self.fits_fixed_point

    def fields_near(self, visible_mean: np.ndarray, hidden_mean: np.ndarray) -> Fields:
        """Independent units with about these means, none of them quite certain."""
        return Fields(
            self.visible.field_near(visible_mean, 1000).astype(np.float32),
            self.hidden.field_near(hidden_mean, 1000).astype(np.float32),
        )

    def upward(self, form: str = "packed", base: np.ndarray | None = None) -> Conditional:
        threads = 1 if form == "plain" else n_threads(self.weights.size / 2)
        return Conditional(self, form, threads, base)

    def hidden_means(self, visible: Source, up: Conditional | None = None) -> np.ndarray:
        """`up` spares a caller who comes often the packing of the weights."""
        by_tables = visible.suits_tables and self.weights.flags.c_contiguous
        n_rows, work = visible.n_rows, self.weights.size / (48 if by_tables else 16)
        work += 2 * len(self.hidden_bias)
        means = np.empty((n_rows, len(self.hidden_bias)), np.float32)
        if not (up or by_tables) and self._suits_panels(n_rows):
            self.upward("plain").means(visible, 0, n_rows, means, n_threads(n_rows * work))
            return means
        up = up or self.upward("plain" if by_tables else _form_for(n_rows))
        for start, stop in slices(n_rows, work):
            up.means(visible, start, stop, means, n_threads((stop - start) * work))
        return means

    def _suits_panels(self, n_rows: int) -> bool:
        """Whether the rows stay in cache, so that each weight is needed once, in one short call."""
        n_values = n_rows * len(self.visible_bias)
        is_short = n_values <= 2**17 and n_values * len(self.hidden_bias) < 4e9
        return is_short and len(self.hidden_bias) >= n_rows and self.hidden.kind != "categorical"

    def chains(
        self,
        n_chains: int,
        key: int,
        base: Fields | None = None,
        form: str = "rounded",
        first_chain: int = 0,
    ) -> GibbsChains:
        """With a `base`, beta leads from that to this machine."""
        machine = self
        if base:
            biases = self.visible_bias - base.visible, self.hidden_bias - base.hidden
            machine = self.with_arrays(self.weights, *biases)
        form = "packed" if form == "rounded" and not self.can_be_rounded else form
        up = machine.upward(form, base.hidden if base else None)
        down = machine.mirrored.upward(form, base.visible if base else None)
        return self._timed(GibbsChains(up, down, n_chains, key, first_chain))

    def sample_hidden(self, visible: Source, key: int, up: Conditional | None = None) -> Source:
        up = up or self.upward(_form_for(visible.n_rows))
        chains = self._timed(GibbsChains(up, None, visible.n_rows, key))
        chains.start_from(visible)
        chains.advance(1)
        return chains.hidden

    def gibbs(self, visible: Source, n_steps: int, key: int) -> Source:
        """The visible states after `n_steps` of block Gibbs sampling from each row."""
        n_rows = visible.n_rows * n_steps
        worth_rounding = n_rows > 100 and (n_steps > 1 or self.weights.size > FEW_WEIGHTS)
        form = "rounded" if worth_rounding else _form_for(n_rows)
        chains = self.chains(visible.n_rows, key, None, form)
        chains.start_from(compact(visible) if worth_rounding else visible)
        chains.advance(2 * n_steps)
        if chains.overflowed:
            raise ValueError(UNBOUNDED)
        return chains.visible

    def _timed(self, chains: GibbsChains) -> GibbsChains:
        chains.work = self.weights.size / 16 + self.visible_bias.size + self.hidden_bias.size
        return chains

    def free_energy(self, visible: Source) -> np.ndarray:
        work = self.weights.size / (32 if visible.suits_tables else 8) + 4 * len(self.hidden_bias)
        energies = self._score(visible, 0, work)
        return energies - self.constant if self.constant else energies

    def pseudo_likelihood(self, visible: Source, every: int = 1) -> np.ndarray:
        """Exact, or else estimated from one site in `every`."""
        work = self.pseudo_likelihood_work / every + self.weights.size / 8
        return self._score(visible, every, work)

    @property
    def pseudo_likelihood_work(self) -> float:
        """Of one row. Only binary hidden units do without a logarithm per weight."""
        if not is_discrete(self.visible):
            return self.weights.size * 150
        return self.weights.size * (1 if self.hidden.kind == "binary" else 10)

    def _score(self, visible: Source, every: int, work: float) -> np.ndarray:
        machine, scores = self.row_major, np.empty(visible.n_rows)
        for start, stop in slices(visible.n_rows, work):
            threads = n_threads((stop - start) * work)
            score(machine, every, visible, start, stop, scores, threads)
        return scores


def _form_for(n_rows: int) -> str:
    return "packed" if n_rows > FEW_ROWS else "plain"
