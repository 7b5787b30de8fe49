"""The two training rules."""

import time
from typing import NamedTuple

import numpy as np

from fastrbm._core.epochs import decay
from fastrbm._core.rows import Rows
from fastrbm._core.slices import Advance, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.online import OnlineTrainer
from fastrbm.som._grid import Grid
from fastrbm.som._search import UnitSums
from fastrbm.som._smoothing import smoothed_means

# From these sizes on, it pays that steps share a trip through the codebook.
FEATURES_TO_SHARE, ROWS_TO_SHARE = 32, 16


class Schedule(NamedTuple):
    kind: str
    start: float
    end: float

    def at_end(self) -> Schedule:
        return self if self.kind == "constant" else Schedule("constant", self.end, self.end)

    def over(self, steps: range, n_steps: int) -> np.ndarray:
        """The value at each of these steps, of so many in all."""
        if self.kind != "constant" and steps.start < n_steps:
            return decay(*self, np.arange(steps.start, steps.stop) / n_steps)
        values = np.empty(len(steps))
        values.fill(self.at_end().start)
        return values


class Plan(NamedTuple):
    """The checked settings of a training run."""

    grid: Grid
    metric: str
    neighborhood: str
    n_epochs: int
    radius: Schedule
    rate: Schedule


def batch_update(codebook: np.ndarray, sums: UnitSums, plan: Plan, epoch: int) -> np.ndarray:
    """The codebook after an epoch."""
    done = epoch / (plan.n_epochs - 1) if plan.n_epochs > 1 else 1.0
    radius = float(decay(*plan.radius, done))
    return smoothed_means(plan.grid, plan.neighborhood, radius, sums, codebook)


class OnlineRun:
    """Kohonen's rule on a float32 copy of a codebook."""

    def __init__(
        self, rows: Rows, weights: np.ndarray | None, codebook: np.ndarray, plan: Plan
    ) -> None:
        if weights is not None:  # to a mean of 1 over the rows that count
            weights = weights * (np.count_nonzero(weights) / weights.sum())
        self.weights, self.plan, self.size = weights, plan, codebook.size
        self.threads = self.team = n_threads(2 * self.size)
        self.next_try = 0.0
        shares_trips = rows.n_columns >= FEATURES_TO_SHARE and rows.n_rows >= ROWS_TO_SHARE
        self.trainer = OnlineTrainer(
            rows, codebook, plan.metric, plan.neighborhood, plan.grid, shares_trips, self.threads
        )

    def run_epochs(self, orders: np.ndarray, first_epoch: int, advance: Advance) -> None:
        """Take the steps of an epoch for each line of `orders`."""
        plan, order = self.plan, orders.ravel()
        past, n_steps = first_epoch * orders.shape[1], max(plan.n_epochs, 1) * orders.shape[1]
        together = self.trainer.together
        for first, last in slices(-(-len(order) // together), together * (self.size / 4 + 100)):
            start = first * together
            some = order[start : last * together]
            steps = range(past + start, past + start + len(some))
            rates = plan.rate.over(steps, n_steps)
            if self.weights is not None:  # a row of weight k pulls its winner as k copies would
                rates = 1 - (1 - rates) ** self.weights[some]
            self._run(some, rates, plan.radius.over(steps, n_steps))
            advance(len(some))

    def _run(self, order: np.ndarray, rates: np.ndarray, radii: np.ndarray) -> None:
        """Threads meet at each step, so one that must share its core holds up all the others. The
        team then shrinks, for a second, to the cores that it really had. The result is the same."""
        if self.threads == 1:
            self.trainer.run(order, rates, radii, 1)
            return
        began, used = time.perf_counter(), time.process_time()
        self.team = self.threads if began > self.next_try else self.team
        self.trainer.run(order, rates, radii, self.team)
        seconds, used = time.perf_counter() - began, time.process_time() - used
        if seconds > 0.01 and used < (self.team - 0.3) * seconds:
            self.team, self.next_try = max(1, int(used / seconds)), began + seconds + 1

    def codebook(self) -> np.ndarray:
        return self.trainer.trained_units(self.threads)
