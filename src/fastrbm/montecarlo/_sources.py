"""Independent random points: uniform in a box, or from a SciPy distribution of either style."""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy import stats

from fastrbm._core.parameters import check_real, check_shaped
from fastrbm._core.seeds import Keys
from fastrbm._core.threads import n_threads
from fastrbm._native import variates as native
from fastrbm._native.box import check_bounds
from fastrbm._native.variates import BLOCK, Box
from fastrbm.montecarlo._checks import is_bounded
from fastrbm.montecarlo._named import NUMBERS, Named, parameters

FREEDOMS = 0.5, 300  # of Student's t, between which the kernel's powers and factorials stay finite


class Truncated:
    """Points from `distribution`, of which those in `bounds` count. It is used like a `Box`."""

    def __init__(self, bounds: Any, distribution: Any) -> None:
        self.distribution = Distribution(distribution)
        n_dims = self.distribution.n_dims
        self.low, self.high = check_bounds(bounds, n_dims if n_dims > 1 else None)
        self.n_dims = len(self.low)
        self.is_bounded = is_bounded(self.low, self.high)
        self.block = max(1, BLOCK // self.n_dims)

    def draw(self, n: int, keys: Keys) -> tuple[np.ndarray, Any]:
        """Those of `n` points that are in bounds, and the distribution's density at them."""
        points, densities = self.distribution.draw_with_densities(n, self.n_dims, keys)
        if not self.is_bounded:
            return points, densities
        inside = ((self.low <= points) & (points <= self.high)).all(axis=1)
        return points.T.compress(inside, axis=1).T, densities[inside]


type Source = Box | Truncated


def as_source(bounds: Any, distribution: Any) -> Source:
    """Its points lie coordinate by coordinate in memory.

    The user's `x[:, 0]` and `x.sum(axis=1)` then run over long stretches, several times faster.
    """
    if distribution is not None:
        return Truncated(bounds, distribution)
    if bounds is None:
        raise ValueError("Give the bounds of a box, or a distribution to draw points from.")
    return Box(bounds)


def is_distribution(thing: Any) -> bool:
    return hasattr(thing, "logpdf") and (hasattr(thing, "rvs") or hasattr(thing, "sample"))


class Distribution:
    """A SciPy distribution of points. A univariate one fills each axis."""

    def __init__(self, scipys: Any) -> None:
        if not is_distribution(scipys):
            raise TypeError(f"distribution must be one of SciPy's, not {scipys!r}.")
        self.scipys, self.is_univariate = scipys, hasattr(scipys, "support")
        self.bell = _bell(scipys)
        self.named = None if self.bell else Named.of(scipys)
        if self.named:
            self.shape: tuple[int, ...] = ()
        elif self.bell:
            self.shape = self.bell.shape
        elif self.is_univariate:
            self.shape = np.shape(scipys.support()[0])  # that of its parameters
        else:
            self.shape = (np.size(scipys.rvs(size=1, random_state=np.random.default_rng(0))),)
        self.n_dims = math.prod(self.shape)

    def draw_with_densities(self, n: int, n_dims: int, keys: Keys) -> tuple[np.ndarray, np.ndarray]:
        """Points that lie coordinate by coordinate. A `Bell` is drawn in C, ten times faster."""
        if self.bell:
            centres, scales = np.empty(n_dims), np.empty(n_dims)
            centres[:], scales[:] = self.bell.centres, self.bell.scales
            threads = n_threads(n * n_dims * (4 if self.bell.freedom == math.inf else 8))
            return native.student(keys.draw(), n, self.bell.freedom, centres, scales, threads)
        if self.named:
            draws, logs = self.named.draw(n * n_dims, keys.generator)
            columns = check_shaped("The draws of the distribution", draws, (n * n_dims,))
            return columns.reshape(n_dims, n).T, np.exp(np.add.reduce(logs.reshape(n_dims, n)))
        points = self.draw(n, n_dims, keys.generator)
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


class Bell(NamedTuple):
    """Student's t or, with infinite `freedom`, a normal. `shape` is that of the parameters."""

    freedom: float
    centres: Any
    scales: Any
    shape: tuple[int, ...]


def _bell(scipys: Any) -> Bell | None:
    family, freedom = type(getattr(scipys, "dist", None)), math.inf
    if family is type(stats.norm):
        centres, scales = parameters(scipys)
    elif family is type(stats.t):
        freedom, centres, scales = parameters(scipys)
        if not (isinstance(freedom, NUMBERS) and FREEDOMS[0] <= freedom <= FREEDOMS[1]):
            return None
    elif type(scipys) is stats.Normal:
        centres, scales = scipys.mu, scipys.sigma
    else:
        return None
    pairs: Any = [(centres, scales)]
    if not (isinstance(centres, NUMBERS) and isinstance(scales, NUMBERS)):
        pairs = np.broadcast(centres, scales)
    for centre, scale in pairs:
        check_real("The centre of the distribution", centre, -math.inf)
        check_real("The scale, or deviation, of the distribution", scale, ends="()")
    return Bell(float(freedom), centres, scales, getattr(pairs, "shape", ()))


def uniform(n: int, keys: Keys) -> np.ndarray:
    """Uniform numbers that are never 0 and never 1."""
    numbers = np.empty(n)
    native.fill_uniform(keys.draw(), numbers)
    return numbers


def quantile_function(distribution: Any) -> Any:
    """The inverse of a SciPy distribution's CDF; a function stands for itself."""
    if named := Named.of(distribution):
        return named.ppf
    return getattr(distribution, "ppf", None) or getattr(distribution, "icdf", distribution)
