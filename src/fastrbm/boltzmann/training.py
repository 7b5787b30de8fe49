"""The epoch loop of an RBM."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from fastrbm._core.epochs import Batches, Epoch, decay
from fastrbm._core.parameters import DivergenceError
from fastrbm._core.slices import Advance, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.layer import Source
from fastrbm._native.rbm import Trainer
from fastrbm.boltzmann.machine import Machine

STREAM_UPDATES = 1000  # under partial_fit, the rate has fallen by sqrt(2) after this many


class TrainingState(NamedTuple):
    """All that lasts from one update to the next. The trainer writes into these arrays."""

    parameters: Machine
    pending: Machine | None  # what momentum has yet to add
    visible_mean: np.ndarray
    hidden_mean: np.ndarray
    chains: np.ndarray  # their hidden states
    n_updates: int


def learning_rates(kind: str, start: float, updates: np.ndarray, total: int | None) -> np.ndarray:
    """The rate of each update in a fit of `total` updates, or in a stream with no known end."""
    if total is None and kind != "constant":
        return start / np.sqrt(1 + updates / STREAM_UPDATES)
    return decay(kind, start, start / 100 if kind == "exponential" else 0, updates / (total or 1))


class Run:
    """One call of fit or partial_fit."""

    def __init__(
        self,
        state: TrainingState,
        recipe: dict[str, Any],
        data: Source,
        batches: Batches,
        rates: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        self.state, self.batches, self.rates = state, batches, rates
        self.n_updates = state.n_updates
        size = state.parameters.weights.size
        self.work = recipe["k"] * size * (1 + (batches.largest + len(state.chains)) / 8)
        self.trainer = Trainer(state, recipe, data, batches.largest, n_threads(self.work))

    def train(self, epochs: Iterable[Epoch], advance: Advance) -> None:
        for order, bounds in epochs:
            rates = self.rates(self.n_updates + np.arange(len(bounds) - 1))
            for start, stop in slices(len(rates), self.work / 4, advance):
                self.trainer.train(
                    order, bounds[start : stop + 1], rates[start:stop], self.batches.weights
                )
            self.n_updates += len(rates)

    def export(self) -> TrainingState:
        """The state so far, in the arrays that the run began with."""
        state = self.state._replace(n_updates=self.trainer.export())
        machine = state.parameters
        if not (machine.fits_fixed_point and all(np.isfinite(bias).all() for bias in machine[1:])):
            raise DivergenceError.at_rate("learning_rate", self.rates(np.zeros(1))[0])
        return state
