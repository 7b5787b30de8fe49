"""Checks of the arguments that several methods take: starts, widths and covariances."""

from typing import Any

import numpy as np
from scipy.linalg import lapack

from fastrbm._core.parameters import check_real, check_shaped
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.box import FAR, check_bounds
from fastrbm._native.runtime import all_finite
from fastrbm.montecarlo._target import describe


def check_starts(x0: Any, bounds: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A copy of `x0` as (chains, dim), and the box it lies in. A vector starts one chain."""
    points = check_shaped("x0", np.array(x0, order="C", ndmin=2), (None, None))
    low, high = check_bounds(bounds, points.shape[1])
    if bounds is not None and (outside := ((points < low) | (points > high)).any(axis=1)).any():
        chain = np.argmax(outside)
        raise ValueError(f"Chain {chain} starts at {describe(points[chain])}, outside the bounds.")
    return points, low, high


def is_bounded(low: np.ndarray, high: np.ndarray) -> bool:
    """Whether the box has any side that is not open."""
    return max(low.tolist()) > -FAR or min(high.tolist()) < FAR


def check_width(width: Any, n_dims: int) -> tuple[Any, np.ndarray | None]:
    """The standard deviations of a normal move and, for a covariance, its correlations' factor."""
    if type(width) is float or np.ndim(width) == 0:
        return check_real("width", float(width), ends="()"), None
    if np.ndim(width) == 1:
        deviations = check_shaped("width", width, (n_dims,))
        if deviations.min() <= 0:
            raise ValueError(f"width must be positive, not {width!r}.")
        return deviations, None
    factor = cholesky("width", width, n_dims)
    deviations = np.linalg.norm(factor, axis=1)
    return deviations, factor / deviations[:, None]


def cholesky(name: str, covariance: Any, n_dims: int) -> np.ndarray:
    """The lower triangular factor of a covariance matrix that the user gave."""
    covariance = check_shaped(name, covariance, (n_dims, n_dims))
    if (covariance != covariance.T).any():
        scales = np.sqrt(np.abs(np.diag(covariance)))
        if (np.abs(covariance - covariance.T) > 1e-6 * np.outer(scales, scales)).any():
            raise ValueError(f"{name} must be symmetric, as a covariance matrix is.")
    with single_thread_blas():
        factor, failed = lapack.dpotrf(covariance, lower=True)
    if failed or not all_finite(factor.T):
        raise ValueError(f"{name} must be positive definite.")
    return factor
