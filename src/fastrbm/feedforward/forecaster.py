"""From a grid of known steps to forecasts, directly or in closed loop."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fastrbm._core.saveable import Saveable
from fastrbm.feedforward.ensemble import Ensemble, pool
from fastrbm.feedforward.series import Window

BLOCK = 4096  # origins whose windows are in memory at once

Pooled = tuple[np.ndarray, np.ndarray]  # forecasts, and their doubts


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
        return Window(*self.window_shape)

    def at_leads(
        self, table: np.ndarray, origins: np.ndarray, leads: Sequence[int]
    ) -> list[Pooled]:
        """The forecasts made at the origins, for each of the rising `leads`."""
        way = self._in_closed_loop if self.closed_loop else self._directly
        blocks = [
            [pool(members, table[block, 0]) for members in way(table, block, leads)]
            for block in np.array_split(origins, -(-len(origins) // BLOCK))
        ]
        return [
            (np.concatenate([mean for mean, _ in parts]), np.vstack([rest for _, rest in parts]))
            for parts in zip(*blocks, strict=True)
        ]

    def _directly(
        self, table: np.ndarray, origins: np.ndarray, leads: Sequence[int]
    ) -> Iterator[np.ndarray]:
        for lead in leads:
            yield self.ensembles[lead - 1].forecaster()(self.window.inputs(table, origins, lead))

    def _in_closed_loop(
        self, table: np.ndarray, origins: np.ndarray, leads: Sequence[int]
    ) -> Iterator[np.ndarray]:
        """Drivers that are not known ahead fade from their latest value to their mean."""
        window, forecast = self.window, self.ensembles[0].forecaster()
        past, drivers = window.past(table, origins), window.drivers(table, origins, 0)
        for lead in range(1, leads[-1] + 1):
            members = forecast(np.hstack([drivers.reshape(len(origins), -1), past]))
            if lead in leads:
                yield members
            past = np.column_stack([past[:, 1:], members.mean(axis=1)])
            coming = self.means[1:] + self.memories[1:] * (drivers[:, -1] - self.means[1:])
            coming = table[origins + lead + 1, 1:] if window.known_ahead else coming
            drivers = np.concatenate([drivers[:, 1:], coming[:, None]], axis=1)

    def simulate(self, table: np.ndarray, places: np.ndarray, floor: float) -> np.ndarray:
        """The series at these places, with each step forecast from those before."""
        (lags, exog_lags, known_ahead), forecast = self.window, self.ensembles[0].forecaster()
        has_gap = np.isnan(self.window.drivers(table, places - 1, 0)).any(axis=(1, 2))
        table = np.where(np.isnan(table), self.means, table)
        series, drivers, width = table[:, 0].copy(), table[:, 1:].ravel(), table.shape[1] - 1
        inputs = np.empty((1, exog_lags * width + lags))
        for step in range(places.min(), places.max() + 1):
            end = step + known_ahead
            inputs[0, :-lags] = drivers[(end - exog_lags) * width : end * width]
            inputs[0, -lags:] = series[step - lags : step]
            members = forecast(inputs)
            series[step] = max(floor, members.sum() / members.size)
        return np.where(has_gap, np.nan, series[places])


def means_and_memories(table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    means = np.nanmean(table, axis=0)
    anomalies = np.nan_to_num(table - means)
    squares = np.maximum(np.square(anomalies).sum(axis=0), 1e-300)
    return means, (anomalies[1:] * anomalies[:-1]).sum(axis=0) / squares
