"""Means of independent values in constant memory, and how many values a given error takes."""

import math
import warnings
from typing import Any

import numpy as np

from fastrbm._core.estimate import Estimate
from fastrbm._native.chains import measure_spread


class AccuracyWarning(UserWarning):
    """The error bar is wider than was asked for, or cannot be trusted."""


class Average:
    """The running mean of each column. No value is squared unscaled, so any size will do."""

    def __init__(self) -> None:
        self.n = 0
        self.mean: Any = 0.0
        self._norm: Any = 0.0  # the root of the sum of squared deviations
        self.largest: Any = 0.0  # the largest of those deviations

    def add(self, values: np.ndarray) -> None:
        """Fold in (n,) or (n, k) values (Chan, Golub and LeVeque 1979)."""
        columns = np.ascontiguousarray(values.reshape(len(values), -1).T)
        mean, norm, largest = measure_spread(columns).reshape(3, *values.shape[1:])
        step, share = mean - self.mean, len(values) / (self.n + len(values))
        self._norm = np.hypot(np.hypot(self._norm, norm), step * math.sqrt(self.n * share))
        self.largest = np.maximum(self.largest, largest)
        self.mean, self.n = self.mean + step * share, self.n + len(values)

    @property
    def stderr(self) -> Any:
        return self._norm / math.sqrt(self.n * (self.n - 1)) if self.n > 1 else self.mean * np.nan

    def estimate(self) -> Estimate:
        return Estimate(self.mean, self.stderr)

    def warn_if_lopsided(self) -> None:
        """The spread of a heavy tail, or of a rare event, rests on the few values that met it."""
        if np.any(self.largest > math.sqrt(max(0.25, 30 / self.n)) * self._norm):
            message = (
                f"One of {self.n:,} values makes over a quarter of their variance, so the error "
                "bar is unreliable: the tail is heavy, or what matters is too rarely drawn."
            )
            warnings.warn(message, AccuracyWarning, stacklevel=3)


def check_stderr(stderr: Any) -> np.ndarray:
    """The standard error to stop at, which is infinite if none was asked for."""
    wanted = np.asarray(np.inf if stderr is None else stderr, float)
    if not (wanted > 0).all():
        raise ValueError(f"stderr must be positive, not {stderr!r}.")
    return wanted


def next_size(n: int, stderr: Any, wanted: np.ndarray, limit: int) -> int:
    """How many values to have in all, given the error of `n`. That is `n` when it is time to stop.

    Few large rounds leave a lucky run little chance to stop early with too small an error bar.
    """
    shortfall = float(np.max(stderr / wanted))
    if shortfall <= 1:
        return n
    if n >= limit:
        message = f"At the limit of draws, the error is {shortfall:.3g} times the one asked for."
        warnings.warn(message, AccuracyWarning, stacklevel=3)
        return n
    return min(limit, math.ceil(n * 1.1 * min(shortfall, 4) ** 2))
