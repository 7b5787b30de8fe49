"""Means of independent values in constant memory, and how many values a given error takes."""

import math
import warnings
from typing import Any

import numpy as np

from fastrbm._core.estimate import Estimate
from fastrbm._native.variates import add_to_spreads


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
        """Fold in (n,) or (n, k) values."""
        columns = np.ascontiguousarray(values.reshape(len(values), -1).T)
        earlier = self._spreads if self.n else np.zeros((len(columns), 3))
        self._spreads: np.ndarray = add_to_spreads(earlier, self.n, columns)
        spreads = self._spreads.T if values.ndim > 1 else self._spreads[0]
        self.mean, self._norm, self.largest = spreads[0], spreads[1], spreads[2]
        self.n += len(values)

    @property
    def stderr(self) -> Any:
        return self._norm / math.sqrt(self.n * (self.n - 1)) if self.n > 1 else self.mean * np.nan

    def estimate(self) -> Estimate:
        return Estimate(self.mean, self.stderr)

    def warn_if_lopsided(self) -> None:
        """The spread of a heavy tail, or of a rare event, rests on the few values that met it."""
        share = math.sqrt(max(0.25, 30 / self.n))
        if any(largest > share * norm for _, norm, largest in self._spreads.tolist()):
            message = (
                f"One of {self.n:,} values makes over a quarter of their variance, so the error "
                "bar is unreliable: the tail is heavy, or what matters is too rarely drawn."
            )
            warnings.warn(message, AccuracyWarning, stacklevel=3)


def check_stderr(stderr: Any) -> np.ndarray | None:
    """The standard error to stop at, if one was asked for."""
    wanted = None if stderr is None else np.asarray(stderr, float)
    if wanted is not None and not (wanted > 0).all():
        raise ValueError(f"stderr must be positive, not {stderr!r}.")
    return wanted


def next_size(n: int, stderr: Any, wanted: np.ndarray | None, limit: int) -> int:
    """How many values to have in all, given the error of `n`. That is `n` when it is time to stop.

    Few large rounds leave a lucky run little chance to stop early with too small an error bar.
    """
    shortfall = 0 if wanted is None else float(np.max(stderr / wanted))
    if shortfall <= 1:
        return n
    if n >= limit:
        message = f"At the limit of draws, the error is {shortfall:.3g} times the one asked for."
        warnings.warn(message, AccuracyWarning, stacklevel=3)
        return n
    return min(limit, math.ceil(n * 1.1 * min(shortfall, 4) ** 2))
