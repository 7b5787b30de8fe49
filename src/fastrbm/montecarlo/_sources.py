"""Independent random points: uniform in a box, or from a SciPy distribution of either style."""

from typing import Any

import numpy as np

from fastrbm._core.parameters import check_shaped
from fastrbm.montecarlo._checks import check_bounds

BLOCK = 2**15  # numbers handled at a time: enough to hide a call's cost, few enough for the cache


class Source:
    """Points from `distribution`, of which those in `bounds` count; or uniform in `bounds`."""

    def __init__(self, bounds: Any, distribution: Any) -> None:
        if distribution is None and bounds is None:
            raise ValueError("Give the bounds of a box, or a distribution to draw points from.")
        n_dims = None
        if distribution is not None:
            if not is_distribution(distribution):
                raise TypeError(f"distribution must be one of SciPy's, not {distribution!r}.")
            n_dims = draw_points(distribution, 2, None, np.random.default_rng(0)).shape[1]
        self.distribution = distribution
        self.low, self.high = check_bounds(
            bounds, None if n_dims == 1 else n_dims, finite=distribution is None
        )
        self.n_dims = len(self.low)
        self.block = max(1, BLOCK // self.n_dims)

    def draw(self, n: int, generator: np.random.Generator) -> tuple[np.ndarray, Any]:
        """Those of `n` points that are in bounds, and the distribution's density at them, or 1."""
        if self.distribution is None:
            return self.place(generator.random((n, self.n_dims))), 1.0
        points = draw_points(self.distribution, n, self.n_dims, generator)
        densities = np.exp(log_density(self.distribution, points))
        inside = ((self.low <= points) & (points <= self.high)).all(axis=1)
        return points[inside], densities[inside]

    def place(self, points: np.ndarray) -> np.ndarray:
        """Move points from the unit cube into the box, in place."""
        points *= self.high - self.low
        points += self.low
        return points


def is_distribution(thing: Any) -> bool:
    return hasattr(thing, "logpdf") and (hasattr(thing, "rvs") or hasattr(thing, "sample"))


def draw_points(
    distribution: Any, n: int, n_dims: int | None, generator: np.random.Generator
) -> np.ndarray:
    """(n, dim) draws. A univariate distribution fills each axis; None leaves dim to its shape."""
    if not hasattr(distribution, "median"):  # multivariate
        points = np.reshape(distribution.rvs(size=n, random_state=generator), (n, -1))
    else:
        own = np.shape(distribution.median())  # the shape of its parameters
        shape = (n, n_dims or int(np.prod(own)))
        if hasattr(distribution, "rvs"):
            points = distribution.rvs(size=shape, random_state=generator)
        else:
            points = distribution.sample(shape[: 2 - len(own)], rng=generator)
    return check_shaped("The draws of the distribution", points, (n, n_dims))


def log_density(distribution: Any, points: np.ndarray) -> np.ndarray:
    """The log-density of what `draw_points` draws."""
    return np.reshape(distribution.logpdf(points), (len(points), -1)).sum(axis=1)


def quantile_function(distribution: Any) -> Any:
    """The inverse of a SciPy distribution's CDF; a function stands for itself."""
    return getattr(distribution, "ppf", None) or getattr(distribution, "icdf", distribution)
