"""A series and its drivers on a regular grid of steps, and the windows that a network sees."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

Map = Callable[[np.ndarray], np.ndarray]

TRANSFORMS: dict[str | None, tuple[Map, Map]] = {  # there and back
    None: (np.asarray, np.asarray),
    "sqrt": (lambda y: np.sign(y) * np.sqrt(np.abs(y)), lambda z: z * np.abs(z)),
    "log": (np.log, np.exp),
}


class Grid(NamedTuple):
    """Rows one step apart, NaN where nothing is known. Column 0 is the series itself."""

    table: np.ndarray
    places: np.ndarray  # the row of the table for each of the rows that were given

    @classmethod
    def of(cls, values: np.ndarray, steps: np.ndarray, margin: int, max_gap: int) -> "Grid":
        """With `margin` empty rows at each end. No window spans more, so longer gaps are cut.

        The first `max_gap` missing values after a known one repeat it, which needs no future.
        """
        order, places = np.argsort(steps), np.empty(len(steps), np.intp)
        strides = np.minimum(np.diff(steps[order]), margin + max_gap + 1)
        places[order] = margin + np.r_[0, np.cumsum(strides)]
        table = np.full((places.max() + margin + 1, values.shape[1]), np.nan)
        table[places] = values
        if max_gap:
            numbers = np.arange(len(table))[:, None]
            latest = np.maximum.accumulate(np.where(np.isnan(table), 0, numbers))
            table = np.take_along_axis(table, np.where(numbers - latest > max_gap, 0, latest), 0)
        return cls(table, places)


class Window(NamedTuple):
    """What a forecast made at step t sees: the drivers' steps, oldest first, then the series'."""

    lags: int
    exog_lags: int
    known_ahead: bool  # the drivers are known up to the step that is forecast

    def inputs(self, table: np.ndarray, origins: np.ndarray, lead: int) -> np.ndarray:
        drivers = self.drivers(table, origins, lead - 1 if self.known_ahead else 0)
        return np.hstack([drivers.reshape(len(origins), -1), self.past(table, origins)])

    def past(self, table: np.ndarray, origins: np.ndarray) -> np.ndarray:
        return sliding_window_view(table[:, 0], self.lags)[origins - self.lags + 1]

    def drivers(self, table: np.ndarray, origins: np.ndarray, extra: int) -> np.ndarray:
        """Origins by steps by drivers, with `extra` steps more than a forecast of one step sees."""
        runs = sliding_window_view(table[:, 1:], self.exog_lags + extra, axis=0)
        return runs.transpose(0, 2, 1)[origins - self.exog_lags + 1 + self.known_ahead]
