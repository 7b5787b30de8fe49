"""Hydrologists' scores of a forecast. Steps where either series is NaN are left out."""

from typing import Any, NamedTuple

import numpy as np

from fastrbm._core.parameters import check_real


class Alarms(NamedTuple):
    """Steps, counted by whether a threshold was reached, and whether that was forecast."""

    hits: int
    misses: int
    false_alarms: int
    quiet: int


def nash_sutcliffe(observed: Any, predicted: Any) -> float:
    """1 for a perfect forecast, and 0 for one no better than the observed mean.

    Examples
    --------
    >>> nash_sutcliffe([1, 2, 3], [1, 2, 4])
    0.5
    """
    observed, predicted = _pairs(observed, predicted)
    return float(1 - np.mean((predicted - observed) ** 2) / _spread(observed) ** 2)


def kling_gupta(observed: Any, predicted: Any) -> float:
    """1 less the distance of (correlation, ratio of deviations, ratio of means) from (1, 1, 1).

    A constant forecast counts as uncorrelated.

    Examples
    --------
    >>> round(kling_gupta([1, 2, 3], [2, 3, 4]), 9)
    0.5
    """
    observed, predicted = _pairs(observed, predicted)
    if observed.mean() == 0:
        raise ValueError("The Kling-Gupta efficiency is not defined for an observed mean of 0.")
    spread = predicted.std() / _spread(observed)
    correlation = np.corrcoef(observed, predicted)[0, 1] if np.ptp(predicted) else 0
    bias = predicted.mean() / observed.mean()
    return float(1 - np.linalg.norm([correlation - 1, spread - 1, bias - 1]))


def count_alarms(observed: Any, predicted: Any, threshold: float) -> Alarms:
    """Hits, misses and false alarms, for values at or over `threshold`.

    Examples
    --------
    >>> count_alarms([5, 1, 7, 2], [6, 5, 3, 1], threshold=5)
    Alarms(hits=1, misses=1, false_alarms=1, quiet=1)
    """
    event, alarm = np.array(_pairs(observed, predicted)) >= check_real(
        "threshold", threshold, -np.inf
    )
    return Alarms(*np.bincount(2 * ~event + ~alarm, minlength=4).tolist())


def _series(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values, float), np.nan).squeeze()


def _pairs(observed: Any, predicted: Any) -> tuple[np.ndarray, np.ndarray]:
    a, b = _series(observed), _series(predicted)
    if a.shape != b.shape or a.ndim > 1:
        raise ValueError(f"Expected two series of one length, not shapes {a.shape} and {b.shape}.")
    if np.isinf(a).any() or np.isinf(b).any():
        raise ValueError("A series contains infinity.")
    known = ~np.isnan(a) & ~np.isnan(b)
    if not known.any():
        raise ValueError("No step has both an observation and a forecast.")
    return a[known], b[known]


def _spread(observed: np.ndarray) -> float:
    if not np.ptp(observed):
        raise ValueError("An efficiency is not defined where the observed series is constant.")
    return observed.std()
