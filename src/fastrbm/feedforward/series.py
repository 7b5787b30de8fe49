"""A series and its drivers on a regular grid of steps, and the windows that a network sees."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fastrbm._native.series import spread_rows, windows_at

type Map = Callable[[np.ndarray], np.ndarray]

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
    def of(cls, values: np.ndarray, steps: np.ndarray, margin: int, max_gap: int) -> Grid:
        """With `margin` empty rows at each end. No window spans more, so longer gaps are cut.

        The first `max_gap` missing values after a known one repeat it, which needs no future.
        """
        return cls(*spread_rows(np.ascontiguousarray(values), steps, margin, max_gap))


class Window(NamedTuple):
    """What a forecast made at step t sees: the drivers' steps, oldest first, then the series'."""

    lags: int
    exog_lags: int
    known_ahead: bool  # the drivers are known up to the step that is forecast

    def reach(self, lead: int) -> tuple[int, int, int]:
        """The lags, and the drivers' first step and the one after their last, counted from t."""
        stop = 1 + (lead if self.known_ahead else 0)
        return self.lags, 1 + self.known_ahead - self.exog_lags, stop

    def inputs(self, table: np.ndarray, origins: np.ndarray, lead: int) -> np.ndarray:
        return windows_at(table, origins, *self.reach(lead))
