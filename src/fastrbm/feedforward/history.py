"""How a model of a series reads its rows, and joins them to the end of its training data."""

import math
from contextlib import suppress
from typing import Any, ClassVar, NamedTuple

import numpy as np
from sklearn.utils import Tags
from sklearn.utils.validation import column_or_1d
lazy import pandas as pd

from fastrbm._core.model import Model
from fastrbm._core.parameters import check_fitted
from fastrbm._core.rows import as_rows, check_rows, has_known_columns
from fastrbm._native.runtime import is_ready_for
from fastrbm._native.series import last_rows
from fastrbm.feedforward.dates import Calendar, split_dates
from fastrbm.feedforward.series import TRANSFORMS, Grid
from fastrbm.feedforward.targets import check_targets

RECENT = 1000  # last rows, in which the end of a long series is looked for


class History(NamedTuple):
    table: np.ndarray
    all_places: np.ndarray
    n_before: int  # of the rows, so many are from the training data
    y: np.ndarray
    steps: np.ndarray
    is_dated: bool

    @property
    def places(self) -> np.ndarray:
        """Those of the rows that were given."""
        return self.all_places[self.n_before :]

    def last_known(self) -> int:
        """The row of the last known value of y."""
        row = self.all_places.argmax()
        if math.isnan(self.y[row]):
            row = np.where(np.isnan(self.y), -1, self.all_places).argmax()
        if math.isnan(self.y[row]):
            raise ValueError("There is no known value of y to forecast from.")
        return int(row)


type End = tuple[np.ndarray, int, int | None]  # a table, a row of it, and that row's step if dated


class SeriesModel(Model):
    """`NARX` describes the parameters."""

    ROW_METHODS: ClassVar[tuple[str, ...]] = ()

    max_gap: int
    target_transform: str | None
    horizon_: int
    _reach: int  # the most steps in a window

    def _training_grid(self, X: Any, y: Any, reset: bool) -> tuple[np.ndarray, np.ndarray]:
        """The table of the grid, and its series without the gaps that were filled."""
        if y is None:
            check_targets(self, y, 0)
        values, steps, _ = self._read(X, y, reset)
        if reset:
            self.target_transform_ = self._choose_transform(values[:, 0])
        (table, places), known = self._grid(values, steps), ~np.isnan(values[:, 0])
        seen = np.full(len(table), np.nan)
        seen[places[known]] = table[places[known], 0]
        latest = steps[known].max(initial=steps.min())
        tail = steps > latest - self._reach - self.horizon_ - self.max_gap
        self._tail = values[tail], steps[tail]
        return table, seen

    def _choose_transform(self, y: np.ndarray) -> str | None:
        if self.target_transform != "auto":
            return self.target_transform
        y = y[~np.isnan(y)]
        if not len(y) or y.min() < 0 or not np.ptp(y):
            return None
        anomalies = (y - y.mean()) / np.ptp(y)
        return "sqrt" if np.mean(anomalies**3) > anomalies.std() ** 3 else None

    def _read(
        self, X: Any, y: Any, reset: bool, recent: bool = False
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        """The columns [y, X], the step of each row, and whether those come from dates.

        If only the `recent` rows matter, up to the last known value of y, others may be left out.
        """
        X, dates = split_dates(X, y)
        y = None if y is None else _as_column(y)
        if recent and y is not None and (first := self._first_recent(X, y, dates)):
            with suppress(ValueError):  # which the whole names by its right row
                cut = [None if each is None else each[first:] for each in (X, dates)]
                return self._columns(cut[0], y[first:], cut[1], reset)
        return self._columns(X, y, dates, reset)

    def _first_recent(self, X: Any, y: np.ndarray, dates: Any) -> int:
        """The first row that the next forecast can see, or 0 where that is not easy to tell."""
        if len(y) <= RECENT or not (
            dates is None or (self._calendar and dates.is_monotonic_increasing)
        ):
            return 0
        is_table = type(X) is np.ndarray or hasattr(X, "iloc")
        known = np.flatnonzero(~np.isnan(y[-RECENT:]))
        if not len(known) or not (X is None or (is_table and X.shape[:1] == y.shape[:1])):
            return 0
        return max(0, len(y) - RECENT + known[-1] - self._reach - self.max_gap)

    def _columns(
        self, X: Any, y: Any, dates: Any, reset: bool
    ) -> tuple[np.ndarray, np.ndarray, bool]:
        if X is not None:
            X = check_rows(self, X, reset=reset, allow_nan=True, accept_sparse=False).data
        elif reset:
            self.n_features_in_ = 0
            self.__dict__.pop("feature_names_in_", None)
        elif self.n_features_in_:
            raise ValueError(
                f"X is missing, but NARX was fitted on {self.n_features_in_} features."
            )
        if X is None and y is None and dates is None:
            raise ValueError("X and y are both missing.")
        X = np.empty((len(dates if y is None else y), 0)) if X is None else X
        y = np.full((len(X), 1), np.nan) if y is None else y
        if len(y) != len(X):
            check_targets(self, y, len(X))
        if reset:
            self._calendar = None if dates is None else Calendar.of(dates)
        calendar = None if dates is None else self._calendar or Calendar.of(dates)
        steps = calendar.steps(dates) if calendar else np.arange(len(X))
        values = np.empty((len(X), 1 + X.shape[1]))
        values[:, :1], values[:, 1:] = y, X
        return values, steps, bool(calendar and self._calendar)

    def _grid(self, values: np.ndarray, steps: np.ndarray) -> Grid:
        grid = Grid.of(values, steps, self._reach + self.horizon_ + 1, self.max_gap)
        if self.target_transform_:
            self._transform(grid.table)
        return grid

    def _transform(self, table: np.ndarray) -> None:
        if self.target_transform_ == "log" and (table[:, 0] <= 0).any():
            raise ValueError("y has a value that is not positive: use target_transform='sqrt'.")
        table[:, 0] = TRANSFORMS[self.target_transform_][0](table[:, 0])

    def _end(self, X: Any, y: Any) -> End:
        """Where the last known value of y lies on a grid."""
        history = self._history(X, y, recent=True)
        last = history.last_known()
        step = history.steps[last] if self._calendar and history.is_dated else None
        return history.table, history.all_places[last], step

    def _whole_end(self, X: Any, y: Any) -> End | None:
        """The same without a grid, if the rows are in order and their last window has no gap."""
        n, width, step = self._reach, self.n_features_in_, None
        if not (is_ready_for(self, X) or (has_known_columns(self, X) if width else X is None)):
            return None
        if type(y) is not np.ndarray:
            if not (hasattr(y, "iloc") and y.ndim == 1):
                return None
            if not (X is None or (isinstance(X, pd.DataFrame) and X.index.equals(y.index))):
                return None
            if type(y.index) is not pd.RangeIndex:
                # Two dates more show rows that come at a finer step, even around midnight.
                step = self._calendar.last_step(y.index, n + 2) if self._calendar else None
                if step is None:
                    return None
            X, y = None if X is None else X.to_numpy(), y.to_numpy()
        table = last_rows(X, y, n)
        if table is not None and self.target_transform_:
            self._transform(table)
        return None if table is None else (table, n - 1, step)

    def _history(self, X: Any, y: Any, recent: bool = False) -> History:
        """The rows on a grid, after the end of the training data if they follow it."""
        check_fitted(self, "_forecaster")
        if X is None and y is None:
            (values, steps), is_dated, n_before = self._tail, True, 0
        else:
            (tail, tail_steps), n_before = self._tail, 0
            values, steps, is_dated = self._read(X, y, reset=False, recent=recent)
            if y is None and not is_dated:
                steps, is_dated = steps - steps.min() + tail_steps.max() + 1, True
            if is_dated and steps.min() == tail_steps.max() + 1:
                values, steps, n_before = (
                    np.vstack([tail, values]),
                    np.r_[tail_steps, steps],
                    len(tail),
                )
        return History(*self._grid(values, steps), n_before, values[:, 0], steps, is_dated)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _as_column(y: Any) -> np.ndarray:
    y = np.ma.filled(y.astype(float), np.nan) if np.ma.is_masked(y) else y
    values = y.to_numpy() if hasattr(y, "to_numpy") else y
    if not (type(values) is np.ndarray and values.ndim == 1 and values.dtype.kind == "f"):
        values = column_or_1d(y, warn=True)
    return as_rows(values[:, None], "y", allow_nan=True).data
