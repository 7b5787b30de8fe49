"""Independent random points: uniform in a box, or from a SciPy distribution of either style."""

import math
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_shaped
from fastrbm._core.seeds import draw_key
from fastrbm._native import chains as native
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
        self.block = max(1, BLOCK // self.n_dims)

    def draw(self, n: int, generator: np.random.Generator) -> tuple[np.ndarray, Any]:
        """Those of `n` points that are in bounds, and the distribution's density at them, or 1."""
        if self.distribution is None:
            return self.place(uniform((self.n_dims, n), generator).T), 1.0
        points = self.distribution.draw(n, self.n_dims, generator)
        points, densities = np.asfortranarray(points), np.exp(self.distribution.log_density(points))
        if self.low.max() == -FAR and self.high.min() == FAR:
            return points, densities
        inside = ((self.low <= points) & (points <= self.high)).all(axis=1)
        return points[inside], densities[inside]

    def place(self, points: np.ndarray) -> np.ndarray:
        """Move points from the unit cube into the box, in place."""
        points *= self.high - self.low
        points += self.low
        return points


def is_distribution(thing: Any) -> bool:
    return hasattr(thing, "logpdf") and (hasattr(thing, "rvs") or hasattr(thing, "sample"))


class Distribution:
    """A SciPy distribution of points. A univariate one fills each axis."""

    def __init__(self, scipys: Any) -> None:
        if not is_distribution(scipys):
            raise TypeError(f"distribution must be one of SciPy's, not {scipys!r}.")
        self.scipys, self.is_univariate = scipys, hasattr(scipys, "support")
        if self.is_univariate:
            self.shape = np.shape(scipys.support()[0])  # that of its parameters
        else:
            self.shape = (np.size(scipys.rvs(size=1, random_state=np.random.default_rng(0))),)
        self.n_dims = math.prod(self.shape)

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


def uniform(shape: int | tuple[int, ...], generator: np.random.Generator) -> np.ndarray:
    """Uniform numbers that are never 0 and never 1."""
    return native.uniform(draw_key(generator), shape)


def quantile_function(distribution: Any) -> Any:
    """The inverse of a SciPy distribution's CDF; a function stands for itself."""
    return getattr(distribution, "ppf", None) or getattr(distribution, "icdf", distribution)
