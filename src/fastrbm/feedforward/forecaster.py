"""From a grid of known steps to forecasts, directly or in closed loop."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fastrbm._core.saveable import Saveable
from fastrbm._core.slices import slices
from fastrbm._native.series import simulate
from fastrbm.feedforward.ensemble import Ensemble, Pooled
from fastrbm.feedforward.series import Window

BLOCK = 1024  # origins whose windows stay in the second-level cache


@dataclass(eq=False)
class Forecaster(Saveable):
    """An ensemble for each lead or, in closed loop, one that is fed its own forecasts."""

    window_shape: tuple[int, int, bool]
    ensembles: list[Ensemble]
    closed_loop: bool
    means: np.ndarray  # of each column
    memories: np.ndarray  # the correlation of each column with its previous step

    @property
    def window(self) -> Window:
        return Window._make(self.window_shape)

    def at_leads(
        self, table: np.ndarray, origins: np.ndarray, leads: Sequence[int]
    ) -> list[Pooled]:
        """The forecasts made at the origins, for each of the rising `leads`."""
        way = self._in_closed_loop if self.closed_loop else self._directly
        if len(origins) <= BLOCK:
            return way(table, origins, leads)
        blocks = [
            way(table, origins[start : start + BLOCK], leads)
            for start in range(0, len(origins), BLOCK)
        ]
        return [
            (np.concatenate([mean for mean, _ in parts]), np.vstack([rest for _, rest in parts]))
            for parts in zip(*blocks, strict=True)
        ]

    def _directly(
        self, table: np.ndarray, origins: np.ndarray, leads: Sequence[int]
    ) -> list[Pooled]:
        window, ensembles = self.window, self.ensembles
        return [ensembles[lead - 1].forecast(window.inputs(table, origins, lead)) for lead in leads]

    def _in_closed_loop(
        self, table: np.ndarray, origins: np.ndarray, leads: Sequence[int]
    ) -> list[Pooled]:
        """Drivers that are not known ahead fade from their latest value to their mean."""
        window, latest, width = self.window, table[:, 0][origins], table.shape[1] - 1
        drivers, past = np.hsplit(window.inputs(table, origins, 1), [-window.lags])
        wanted = []
        for lead in range(1, leads[-1] + 1):
            pooled = self.ensembles[0].forecast(np.hstack([drivers, past]), latest)
            if lead in leads:
                wanted.append(pooled)
            past = np.column_stack([past[:, 1:], pooled[0]])
            departure = drivers[:, drivers.shape[1] - width :] - self.means[1:]
            coming = self.means[1:] + self.memories[1:] * departure
            coming = table[origins + lead + 1, 1:] if window.known_ahead else coming
            drivers = np.hstack([drivers[:, width:], coming])
        return wanted

    def simulate(self, table: np.ndarray, places: np.ndarray, floor: float) -> np.ndarray:
        """The series at these places, with each step forecast from those before."""
        (lags, first, stop), is_missing = self.window.reach(1), np.isnan(table)
        n_gaps = np.cumsum(is_missing[:, 1:].any(axis=1))  # up to each step
        has_gap = n_gaps[places + stop - 2] > n_gaps[places + first - 2]
        table, start = np.where(is_missing, self.means, table), places.min()
        inputs = self.window.inputs(table, places[:1] - 1, 1)
        job = self.ensembles[0].job(inputs)
        for begin, end in slices(places.max() + 1 - start, 1000 + job.work):
            steps = range(start + begin, start + end)
            simulate(job, inputs, table, lags, first, stop, steps, floor)
        return np.where(has_gap, np.nan, table[places, 0])


def means_and_memories(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = np.nanmean(table, axis=0)
    anomalies = np.nan_to_num(table - means)
    squares = np.maximum(np.square(anomalies).sum(axis=0), 1e-300)
    return means, (anomalies[1:] * anomalies[:-1]).sum(axis=0) / squares
