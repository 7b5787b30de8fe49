"""The two training rules."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastrbm._core.epochs import decay
from fastrbm._core.rows import Rows
from fastrbm._core.slices import Advance, slices
from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.winner import PANEL, OnlineTrainer
from fastrbm.som._frame import aligned_zeros, centre_of, in_frame, scale_for
from fastrbm.som._grid import Grid
from fastrbm.som._search import UnitSums


class Schedule(NamedTuple):
    kind: str
    start: float
    end: float

    def at_end(self) -> "Schedule":
        return self if self.kind == "constant" else Schedule("constant", self.end, self.end)


@dataclass(frozen=True)
class Plan:
    """The checked settings of a training run."""

    grid: Grid
    metric: str
    neighborhood: str
    n_epochs: int
    radius: Schedule
    rate: Schedule


def batch_update(codebook: np.ndarray, sums: UnitSums, plan: Plan, epoch: int) -> np.ndarray:
    """Each unit's mean of the rows, weighted by h between it and their winners."""
    done = epoch / (plan.n_epochs - 1) if plan.n_epochs > 1 else 1.0
    radius = float(decay(*plan.radius, done))
    with single_thread_blas():
        totals = plan.grid.smooth(sums.totals, plan.neighborhood, radius)
        counts = plan.grid.smooth(sums.counts, plan.neighborhood, radius)
    reached = counts > 1e-150
    totals /= np.where(reached, counts, 1)
    if not reached.all():  # a unit out of reach stays
        np.copyto(totals, codebook, where=~reached)
    return totals


class OnlineRun:
    """Kohonen's rule on a float32 copy of a codebook, centred, scaled and cut into panels."""

    def __init__(
        self, rows: Rows, weights: np.ndarray | None, codebook: np.ndarray, plan: Plan
    ) -> None:
        if weights is not None:  # to a mean of 1 over the rows that count
            weights = weights * (np.count_nonzero(weights) / weights.sum())
        self.weights, self.plan = weights, plan
        n_units, n_features = self.shape = codebook.shape
        self.centre = np.zeros(n_features) if plan.metric == "cosine" else centre_of(codebook)
        low, high = min(rows.low, codebook.min()), max(rows.high, codebook.max())
        self.scale = scale_for(max(high - self.centre.min(), self.centre.max() - low)) * 2**30

        n_slots, depth = n_units + -n_units % PANEL, n_features + -n_features % 4
        padded = np.zeros((n_slots, depth), np.float32)
        padded[:n_units, :n_features] = in_frame(codebook, self.centre, self.scale)
        self.panels = aligned_zeros((n_slots // PANEL, depth, PANEL))
        self.panels[:] = padded.reshape(-1, PANEL, depth).transpose(0, 2, 1)
        self.trainer = OnlineTrainer(
            rows, self.panels, self.centre, self.scale, plan.metric, plan.neighborhood, plan.grid
        )

    def run_epoch(self, order: np.ndarray, epoch: int, advance: Advance) -> None:
        plan, size = self.plan, self.panels.size
        for start, stop in slices(len(order), size / 4 + 100, advance):
            done = (epoch + np.arange(start, stop) / len(order)) / max(plan.n_epochs, 1)
            rates = decay(*plan.rate, done)
            if self.weights is not None:  # a row of weight k pulls its winner as k copies would
                rates = 1 - (1 - rates) ** self.weights[order[start:stop]]
            self.trainer.run(order[start:stop], rates, decay(*plan.radius, done), n_threads(size))

    def codebook(self) -> np.ndarray:
        n_units, n_features = self.shape
        units = self.panels[:, :n_features].transpose(0, 2, 1).reshape(-1, n_features)[:n_units]
        return units.astype(float) / self.scale + self.centre
