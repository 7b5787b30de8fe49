"""The dates of a pandas table, as whole numbers of equal steps."""

from dataclasses import dataclass
from typing import Any

import numpy as np
lazy import pandas as pd

from fastrbm._core.saveable import Saveable

TICKS = {unit: np.dtype(f"datetime64[{unit}]") for unit in ("M", "D", "us")}


def split_dates(X: Any, y: Any) -> tuple[Any, Any]:
    """X without its column of dates, and a DatetimeIndex from that column or an index, or None."""
    indexed = [part for part in (X, y) if hasattr(part, "iloc")]
    if not indexed:
        return X, None
    if not indexed[0].index.equals(indexed[-1].index):
        raise ValueError("X and y have different indexes: join them on their dates first.")
    X, dates = X.to_frame() if isinstance(X, pd.Series) else X, indexed[0].index
    if isinstance(X, pd.DataFrame):
        names = [name for name, dtype in X.dtypes.items() if dtype.kind == "M"]
        if len(names) > 1:
            raise ValueError(f"X has more than one column of dates: {names}.")
        X, dates = (X.drop(columns=names), pd.DatetimeIndex(X[names[0]])) if names else (X, dates)
        X = X if X.shape[1] else None
    dates = dates.to_timestamp() if isinstance(dates, pd.PeriodIndex) else dates
    if not isinstance(dates, pd.DatetimeIndex):
        return X, None
    if dates.hasnans:
        raise ValueError(f"The date of row {dates.isna().argmax()} is missing.")
    if dates.has_duplicates:
        raise ValueError(f"The date {dates[dates.duplicated()][0]} is in more than one row.")
    return X, dates


@dataclass(eq=False)
class Calendar(Saveable):
    """Steps of `size` months ("M"), days ("D") or microseconds ("us"), through the tick `origin`.

    Months and days follow the local clock, so that summer time makes no gap.
    """

    unit: str
    size: int
    origin: int

    @classmethod
    def of(cls, dates: Any) -> Calendar:
        """The calendar whose step is the commonest between these dates."""
        local = dates.tz_localize(None)
        unit = "D" if (local - local.normalize()).nunique() == 1 else "us"
        if unit == "D" and (local.day.nunique() == 1 or local.is_month_end.all()):
            unit = "M"
        ticks = np.sort(_ticks(dates, unit))
        sizes, counts = np.unique(np.diff(ticks), return_counts=True)
        size = int(sizes[counts.argmax()]) if len(sizes) else 1
        phases, counts = np.unique(ticks % size, return_counts=True)
        return cls(unit, size, int(phases[counts.argmax()]))

    def steps(self, dates: Any) -> np.ndarray:
        ticks = _ticks(dates, self.unit) - self.origin
        steps = ticks // self.size  # many times quicker than divmod
        stray = steps * self.size != ticks
        if not (steps[1:] > steps[:-1]).all():
            order = np.argsort(steps, kind="stable")
            stray[order[1:]] |= np.diff(steps[order]) == 0
        if stray.any():
            step = np.timedelta64(self.size, self.unit).item()  # type: ignore[call-overload]
            raise ValueError(
                f"The date {dates[stray][0]} falls between the steps of the series, which are "
                f"{step}{' months' * (self.unit == 'M')} apart. Resample the table."
            )
        return steps

    def last_step(self, index: Any, n: int) -> int | None:
        """That of an index of rising dates whose last n are a step apart. None for any other."""
        is_dated = type(index) is pd.DatetimeIndex and len(index) >= n
        if not (is_dated and index.is_monotonic_increasing and index.is_unique):
            return None
        ticks = _ticks(index, self.unit, slice(-n, None)).tolist()
        step, stray = divmod(ticks[-1] - self.origin, self.size)
        is_even = ticks == list(range(ticks[-1] - (n - 1) * self.size, ticks[-1] + 1, self.size))
        return step if is_even and not stray else None

    def dates(self, steps: np.ndarray) -> np.ndarray:
        """As datetime64. Times in a zone are given in UTC."""
        return (self.origin + self.size * steps).astype(TICKS[self.unit])


def _ticks(dates: Any, unit: str, part: slice = slice(None)) -> np.ndarray:
    """An array is sliced in a fraction of the time of an index."""
    if dates.tz is None or unit == "us":
        values = dates.values[part]  # in UTC
    else:
        values = dates[part].tz_localize(None).values
    return values.astype(TICKS[unit], copy=False).view(np.int64)
