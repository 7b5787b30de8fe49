"""One round of training: a run of updates, from one whole state to the next.

What does not belong in the kernel's loop happens between rounds: tempering, filling the gaps of
the data, and learning the variance of Gaussian units.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fastrbm._core.epochs import Batches, Epoch
from fastrbm._core.parameters import DivergenceError
from fastrbm._core.rows import Rows, dense
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._core.slices import Advance, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.layer import Source
from fastrbm._native.rbm import Trainer
from fastrbm._native.runtime import largest_magnitude
from fastrbm.boltzmann.coding import Coding, GaussianCoding
from fastrbm.boltzmann.machine import Machine
from fastrbm.boltzmann.missing import draw_gaps, with_means
from fastrbm.boltzmann.rates import Schedule, Variance
from fastrbm.boltzmann.sources import BLOCK_VALUES, blocks, column_means, put, source_of, take
from fastrbm.boltzmann.tempering import Ladders

type Arrays = tuple[np.ndarray, ...]

ROUND_WORK = 2e10  # about a second, which is what Ctrl-C can lose
SHORT_ROUND = 50  # updates: enough to pay for packing the weights
TEMPERED_ROUND = 4  # updates, and then as many sweeps of the ladders
FILLING_STEPS = 8
SAMPLE_ROWS = 200  # on which the noise and the rate of a round are set


class State(NamedTuple):
    """All that lasts from one round to the next. The arrays are float32."""

    machine: Machine
    coding: Coding
    visible_mean: np.ndarray
    hidden_mean: np.ndarray
    chains: np.ndarray  # their hidden states
    n_updates: int = 0
    pending: Arrays | None = None  # what momentum has yet to add, or Adam's mean gradient
    squares: Arrays | None = None  # Adam's mean squared gradient
    betas: np.ndarray | None = None
    hot_chains: np.ndarray | None = None  # by rung, from the second
    rate: float = 0.0  # of the last update


@dataclass
class Data:
    """Training rows: the user's own, which the state's coding reads, or a ready `Source`."""

    rows: Rows | Source

    @property
    def has_gaps(self) -> bool:
        return isinstance(self.rows, Rows) and self.rows.n_nan > 0

    def source(self, coding: Coding) -> Source:
        return coding.source(self.rows) if isinstance(self.rows, Rows) else self.rows

    def states(self, coding: Coding, numbers: np.ndarray | slice) -> np.ndarray:
        if isinstance(self.rows, Rows):
            return coding.states(dense(self.rows, numbers))
        return take(self.rows, numbers)

    def completed(self, state: State, numbers: np.ndarray, seed: Seed) -> Source:
        """Some rows, with draws of the machine in their gaps."""
        states = self.states(state.coding, numbers)
        if not self.has_gaps:
            return source_of(states)
        return draw_gaps(
            state.machine, states, state.visible_mean, FILLING_STEPS, as_generator(seed)
        )

    def mean(self, coding: Coding, batches: Batches) -> np.ndarray:
        if not self.has_gaps:
            return column_means(self.source(coding), batches)
        n_units = self.states(coding, slice(1)).size
        sums, counts = np.zeros((2, n_units))
        for block in blocks(self.rows.n_rows, n_units):
            states = self.states(coding, block)
            weights = np.ones(len(states)) if batches.weights is None else batches.weights[block]
            sums += np.einsum("r,ru->u", weights, np.nan_to_num(states))
            counts += np.einsum("r,ru->u", weights, ~np.isnan(states))
        if not counts.all():
            column = np.argmin(counts) % self.rows.n_columns
            raise ValueError(f"Column {column} of X has nothing but missing values.")
        return sums / counts


@dataclass
class Run:
    """What stays the same through one call of fit or partial_fit."""

    recipe: dict[str, Any]  # see csrc/rbm/api.h
    data: Data
    batches: Batches
    schedule: Schedule
    shuffle: bool
    n_rungs: int  # 1 without tempering
    noise_floor: float
    _measured: tuple[Coding, Variance] | None = None

    @property
    def key(self) -> int:
        return self.recipe["key"]

    @property
    def n_rows(self) -> int:
        return len(self.batches.rows)

    @property
    def n_replicas(self) -> int:
        """Of the machine, each with batches and chains of its own."""
        return 1

    def work(self, state: State) -> float:
        """Of one update."""
        n_rows = self.batches.largest + len(state.chains)
        per_row = state.machine.weights.size / 8 + 10 * sum(state.machine.weights.shape)
        return self.recipe["k"] * (state.machine.weights.size + n_rows * per_row)

    def longest_round(self, state: State) -> int:
        """In updates."""
        longest = max(SHORT_ROUND, int(ROUND_WORK / (self.work(state) + 1e5)))
        if self.data.has_gaps:
            n_values = self.batches.largest * sum(state.machine.weights.shape)
            longest = min(SHORT_ROUND, max(1, 2 * BLOCK_VALUES // n_values))
        elif self._learns_noise(state):
            longest = SHORT_ROUND
        return min(longest, TEMPERED_ROUND) if self.n_rungs > 1 else longest

    def round(self, state: State, part: Epoch, first_update: int, advance: Advance) -> State:
        """The state after the batches of `part`, in a schedule that began at `first_update`."""
        n_done = state.n_updates - first_update
        shares = self.schedule.shares(np.arange(n_done, n_done + part.n_batches))
        if self.n_rungs > 1:
            state = self._tempered(state)
        (order, bounds), weights = part, self.batches.weights
        if self._learns_noise(state):
            sample = order[:SAMPLE_ROWS]
            rows = self.data.completed(state, sample, self.key)
            row_weights = None if weights is None else weights[sample]
            state = _with_noise(state, rows, row_weights, shares[0], self.noise_floor)
        variance = self._variance(state)
        first_rate = self.schedule.first_rate(state.machine, variance)
        lifetime = self.schedule.first_lifetime(state.machine, variance, len(state.chains))
        rates, recipe = shares * first_rate, self.recipe | {"turnover": 1 / lifetime / first_rate}
        if self.data.has_gaps:
            source = self.data.completed(state, order, self.generator(state.n_updates, 1))
            order, weights = np.arange(len(order)), None if weights is None else weights[order]
        else:
            source = self.data.source(state.coding)
        work = self.work(state)
        trainer = Trainer(state, recipe, source, self.batches.largest, n_threads(work))
        for start, stop in slices(len(rates), work / 4, advance):
            trainer.train(order, bounds[start : stop + 1], rates[start:stop], weights)
        arrays, rest = trainer.export()
        machine = state.machine.with_arrays(*arrays)
        state = state._replace(machine=machine, rate=float(rates[-1]), **rest)
        if not _is_sound(state):
            raise DivergenceError.at_rate("learning_rate", first_rate)
        return state

    def _variance(self, state: State) -> Variance:
        """Of a sample of the rows. It grows as Gaussian units learn their noise."""
        if not self._measured or self._measured[0] is not state.coding:
            numbers = self.some_rows(min(SAMPLE_ROWS, 10 + BLOCK_VALUES // len(state.visible_mean)))
            if self.data.has_gaps:
                states = with_means(self.data.states(state.coding, numbers), state.visible_mean)
                source, numbers = source_of(states), np.arange(len(numbers))
            else:
                source = self.data.source(state.coding)
            self._measured = state.coding, Variance(*source.variance(numbers))
        return self._measured[1]

    def _learns_noise(self, state: State) -> bool:
        return isinstance(state.coding, GaussianCoding) and self.noise_floor < 1

    def _tempered(self, state: State) -> State:
        """Sweeps the ladders, whose cold rung is the persistent chains."""
        betas, hot = state.betas, state.hot_chains
        if betas is None or hot is None or hot.shape != (self.n_rungs - 1, *state.chains.shape):
            betas = np.linspace(1, 0, self.n_rungs)
            hot = np.tile(state.chains, (self.n_rungs - 1, 1, 1))
        base = state.machine.fields_near(state.visible_mean, state.hidden_mean)
        ladders = Ladders(
            state.machine, base, betas, len(state.chains), self.generator(state.n_updates, 2)
        )
        put(ladders.chains.hidden, np.vstack([state.chains, *hot]))
        ladders.sweep(TEMPERED_ROUND)
        chains = ladders.by_rung(ladders.chains.hidden)
        betas = betas + (ladders.even_betas() - betas) / 10
        return state._replace(
            chains=chains[0].astype(np.float32), hot_chains=chains[1:], betas=betas
        )

    def some_rows(self, n_rows: int) -> np.ndarray:
        """The numbers of all rows that count, or of so many drawn from them. Always the same."""
        rows = self.batches.rows
        return rows if len(rows) <= n_rows else self.generator(0, 5).choice(rows, n_rows, False)

    def generator(self, update: int, purpose: int) -> np.random.Generator:
        """Drawn anew from the number of the update, so that a resumed fit draws the same."""
        return as_generator(self.key ^ int(update) << 64 ^ purpose << 96)


def _with_noise(
    state: State, sample: Source, weights: np.ndarray | None, pace: float, floor: float
) -> State:
    """A step of expectation-maximisation on the standard deviations of Gaussian units.

    They only scale the states u, so Z does not depend on them. With the fields f that the hidden
    means give, the best new states s u solve s^2 E[u^2] - s E[u f] = 1.
    """
    machine, coding, u = state.machine, state.coding, take(sample)
    assert isinstance(coding, GaussianCoding)
    fields = machine.mirrored.hidden_means(source_of(machine.hidden_means(sample)))
    square, product = (np.average(u * x, axis=0, weights=weights) for x in (u, fields))
    growth = (np.sqrt(product**2 + 4 * square) - product) / 2  # 1 / s
    std = coding.std * np.clip(growth, 1 / 2, 2) ** (pace * min(1, len(u) / SAMPLE_ROWS))
    std = np.maximum(std, floor * coding.spread)
    visible_mean = (state.visible_mean * coding.std / std).astype(np.float32)
    return state._replace(coding=replace(coding, std=std), visible_mean=visible_mean)


def _is_sound(state: State) -> bool:
    arrays = state.machine.visible_bias, state.machine.hidden_bias, state.chains
    return state.machine.fits_fixed_point and all(largest_magnitude(each) < 1e6 for each in arrays)
