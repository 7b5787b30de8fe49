"""Checks of the arguments that several methods take: bounds, starts, widths and covariances."""

from typing import Any

import numpy as np
from scipy.optimize import Bounds

from fastrbm._core.parameters import check_shaped
from fastrbm._core.threads import single_thread_blas
from fastrbm.montecarlo._target import describe

FAR = 1e300  # the edge of an open side: a chain that runs away stays finite


def check_bounds(
    bounds: Any, n_dims: int | None = None, *, finite: bool = False
) -> tuple[np.ndarray, np.ndarray]:
    """The corners of a box, from (low, high) pairs or SciPy's `Bounds`. One pair serves for all."""
    if isinstance(bounds, Bounds):
        bounds = np.column_stack(np.broadcast_arrays(bounds.lb, bounds.ub))
    pairs = np.array((None, None) if bounds is None else bounds, object, ndmin=2)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or len(pairs) not in (1, n_dims or len(pairs) or 1):
        count = f"each of {n_dims} dimensions" if n_dims else "each dimension"
        raise ValueError(f"bounds must be a (low, high) pair for {count}, not {bounds!r}.")
    lows, highs = [], []
    for low, high in pairs.tolist():
        lows.append(low := -FAR if low is None else max(float(low), -FAR))
        highs.append(high := FAR if high is None else min(float(high), FAR))
        if not low < high:
            raise ValueError(f"bounds must have low < high, unlike dimension {len(lows) - 1}.")
        if finite and (low == -FAR or high == FAR):
            raise ValueError(f"bounds must be finite here, not {bounds!r}.")
    corners = np.array([lows, highs]).repeat((n_dims or len(pairs)) // len(pairs), 1)
    return corners[0], corners[1]


def check_starts(x0: Any, bounds: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A copy of `x0` as (chains, dim), and the box it lies in. A vector starts one chain."""
    points = check_shaped("x0", np.atleast_2d(x0), (None, None)).copy()
    low, high = check_bounds(bounds, points.shape[1])
    if bounds is not None and (outside := ((points < low) | (points > high)).any(axis=1)).any():
        chain = np.argmax(outside)
        raise ValueError(f"Chain {chain} starts at {describe(points[chain])}, outside the bounds.")
    return points, low, high


def check_width(width: Any, n_dims: int) -> tuple[np.ndarray, np.ndarray | None]:
    """The standard deviations of a normal move and, for a covariance, its correlations' factor."""
    widths = np.asarray(width)
    if widths.ndim < 2:
        deviations = check_shaped(
            "width", widths if widths.ndim else widths.repeat(n_dims), (n_dims,)
        )
        if deviations.min() <= 0:
            raise ValueError(f"width must be positive, not {width!r}.")
        return deviations, None
    factor = cholesky("width", width, n_dims)
    deviations = np.linalg.norm(factor, axis=1)
    return deviations, factor / deviations[:, None]


def cholesky(name: str, covariance: Any, n_dims: int) -> np.ndarray:
    """The lower triangular factor of a covariance matrix that the user gave."""
    covariance = check_shaped(name, covariance, (n_dims, n_dims))
    scales = np.sqrt(np.abs(np.diag(covariance)))
    if (np.abs(covariance - covariance.T) > 1e-6 * np.outer(scales, scales)).any():
        raise ValueError(f"{name} must be symmetric, as a covariance matrix is.")
    try:
        with single_thread_blas():
            return np.linalg.cholesky(covariance)
    except np.linalg.LinAlgError as error:
        raise ValueError(f"{name} must be positive definite.") from error
