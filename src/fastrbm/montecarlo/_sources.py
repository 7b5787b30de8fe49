"""Independent random points: uniform in a box, or from a SciPy distribution of either style."""

import math
from typing import Any

import numpy as np
from scipy import stats

from fastrbm._core.parameters import check_real, check_shaped
from fastrbm._core.seeds import draw_key
from fastrbm._native import variates as native
from fastrbm.montecarlo._checks import FAR, check_bounds

BLOCK = 2**15  # numbers handled at a time: enough to hide a call's cost, few enough for the cache


class Source:
    """Points from `distribution`, of which those in `bounds` count; or uniform in `bounds`.

    Points lie coordinate by coordinate in memory. The user's `x[:, 0]` and `x.sum(axis=1)` then
    run over long contiguous stretches, which makes them several times faster.
    """

    def __init__(self, bounds: Any, distribution: Any) -> None:
        if distribution is None and bounds is None:
            raise ValueError("Give the bounds of a box, or a distribution to draw points from.")
        self.distribution = None if distribution is None else Distribution(distribution)
        n_dims = self.distribution.n_dims if self.distribution else 1
        self.low, self.high = check_bounds(
            bounds, n_dims if n_dims > 1 else None, finite=distribution is None
        )
        self.n_dims = len(self.low)
        self.is_bounded = (
            distribution is None or max(self.low.tolist()) > -FAR or min(self.high.tolist()) < FAR
        )
        self.block = max(1, BLOCK // self.n_dims)

    def draw(self, n: int, generator: np.random.Generator) -> tuple[np.ndarray, Any]:
        """Those of `n` points that are in bounds, and any distribution's density at them."""
        if self.distribution is None:
            return native.in_box(draw_key(generator), n, self.low, self.high), None
        points, densities = self.distribution.draw_with_densities(n, self.n_dims, generator)
        if not self.is_bounded:
            return points, densities
        inside = ((self.low <= points) & (points <= self.high)).all(axis=1)
        return points.T.compress(inside, axis=1).T, densities[inside]


def is_distribution(thing: Any) -> bool:
    return hasattr(thing, "logpdf") and (hasattr(thing, "rvs") or hasattr(thing, "sample"))


def is_scipys(thing: Any) -> bool:
    """Whether this is one of SciPy's named distributions, with no code of the user's in it."""
    return type(getattr(thing, "dist", None)).__module__.startswith("scipy.stats._continuous")


class Distribution:
    """A SciPy distribution of points. A univariate one fills each axis."""

    def __init__(self, scipys: Any) -> None:
        if not is_distribution(scipys):
            raise TypeError(f"distribution must be one of SciPy's, not {scipys!r}.")
        self.scipys, self.is_univariate = scipys, hasattr(scipys, "support")
        self.normal = _normal_parameters(scipys)
        if self.normal:
            self.shape: tuple[int, ...] = np.broadcast(*self.normal).shape
        elif self.is_univariate:
            self.shape = np.shape(scipys.support()[0])  # that of its parameters
        else:
            self.shape = (np.size(scipys.rvs(size=1, random_state=np.random.default_rng(0))),)
        self.n_dims = math.prod(self.shape)

    def draw_with_densities(
        self, n: int, n_dims: int, generator: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Points that lie coordinate by coordinate. A normal is drawn in C, ten times faster."""
        if self.normal:
            means, deviations = np.empty((2, n_dims))
            means[:], deviations[:] = self.normal
            return native.normal(draw_key(generator), n, means, deviations)
        points = self.draw(n, n_dims, generator)
        return np.asfortranarray(points), np.exp(self.log_density(points))

    def draw(self, n: int, n_dims: int, generator: np.random.Generator) -> np.ndarray:
        if not self.is_univariate:
            points = np.reshape(self.scipys.rvs(size=n, random_state=generator), (n, -1))
        elif hasattr(self.scipys, "rvs"):
            points = self.scipys.rvs(size=(n, n_dims), random_state=generator)
        else:
            points = self.scipys.sample((n, n_dims)[: 2 - len(self.shape)], rng=generator)
        return check_shaped("The draws of the distribution", points, (n, n_dims))

    def log_density(self, points: np.ndarray) -> np.ndarray:
        return np.einsum("ij->i", np.reshape(self.scipys.logpdf(points), (len(points), -1)))


def _normal_parameters(scipys: Any) -> tuple[Any, Any] | None:
    """The means and the deviations, if this is a univariate normal."""
    if type(getattr(scipys, "dist", None)) is type(stats.norm):
        given = dict(zip(("loc", "scale"), scipys.args, strict=False), **scipys.kwds)
        means, deviations = given.get("loc", 0), given.get("scale", 1)
    elif type(scipys) is stats.Normal:
        means, deviations = scipys.mu, scipys.sigma
    else:
        return None
    for mean, deviation in np.broadcast(means, deviations):
        check_real("The mean of the normal", mean, -math.inf)
        check_real("The deviation of the normal", deviation, ends="()")
    return means, deviations


def uniform(n: int, generator: np.random.Generator) -> np.ndarray:
    """Uniform numbers that are never 0 and never 1."""
    numbers = np.empty(n)
    native.fill_uniform(draw_key(generator), numbers)
    return numbers


def quantile_function(distribution: Any) -> Any:
    """The inverse of a SciPy distribution's CDF; a function stands for itself."""
    return getattr(distribution, "ppf", None) or getattr(distribution, "icdf", distribution)
