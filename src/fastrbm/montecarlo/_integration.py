"""Integrals in any dimension, as means over random points."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastrbm._core.estimate import Estimate
from fastrbm._core.parameters import check_choice, check_int, check_real
from fastrbm._core.seeds import Keys, Seed
from fastrbm._native.runtime import all_finite
from fastrbm._native.variates import N_COPIES, Box, sobol_copies, sum_copies
from fastrbm.montecarlo._averages import Average, check_stderr, next_size
from fastrbm.montecarlo._partial import keep
from fastrbm.montecarlo._sobol import Sobol
from fastrbm.montecarlo._sources import Source, as_source, uniform
from fastrbm.montecarlo._target import Target, describe, is_compiled

METHODS = ("mean", "hit_or_miss", "importance", "qmc")


def integrate(
    f: Any,
    bounds: Any = None,
    n_points: int = 2**17,
    *,
    method: str | None = None,
    height: float | None = None,
    distribution: Any = None,
    stderr: Any = None,
    max_points: int = 10**8,
    rng: Seed = None,
) -> Estimate:
    """The integral of `f`, with its standard error, in constant memory.

    Parameters
    ----------
    f : callable
        From (n, dim) points to (n,) values, or to (n, k) for several integrands. Or a compiled
        function of one point, as in `metropolis`.
    bounds : sequence of (low, high)
        The box. With `distribution` its sides may be open, and the default is all space.
    n_points : int
    method : {"mean", "hit_or_miss", "importance", "qmc"}, optional
        The mean of `f` at uniform points, which is the default; the share of points under its
        graph; the mean of `f` over the density of `distribution`; or the mean over 32 random
        copies of a Sobol' sequence, a power of two long, which is far more accurate for smooth `f`.
    height : float, optional
        For "hit_or_miss", which it implies: a bound on abs(f), by default 1.
    distribution : SciPy distribution, optional
        For "importance", which it implies. It must be positive wherever `f` is not 0.
    stderr : float or array, optional
        Take more points until the standard error is this small, or `max_points` is reached.
    max_points : int
    rng : int or Generator, optional

    Warns
    -----
    AccuracyWarning
        If `stderr` was not reached, or one point makes much of the variance.

    Examples
    --------
    >>> area = integrate(lambda x: (x**2).sum(axis=1) < 1, [(-1, 1), (-1, 1)], method="qmc", rng=0)
    >>> print(round(area.value, 2))
    3.14
    """
    if method is None:
        implied = "mean" if height is None else "hit_or_miss"
        method = implied if distribution is None else "importance"
    check_choice("method", method, METHODS)
    if (method == "importance") != (distribution is not None):
        raise ValueError('A distribution and method="importance" go together.')
    if height is not None and method != "hit_or_miss":
        raise ValueError('height is for method="hit_or_miss".')
    n_points = check_int("n_points", n_points, 2, 2**50)
    max_points = check_int("max_points", max_points, high=2**50)
    wanted, keys, source = check_stderr(stderr), Keys(rng), as_source(bounds, distribution)

    integrand = _checked(f, source.n_dims)
    if method == "hit_or_miss":
        height = check_real("height", 1.0 if height is None else height, ends="()")
        integrand = _hits(integrand, height, keys)
    rule = (SobolRule if method == "qmc" else RandomRule)(integrand, source, keys)
    try:
        while rule.values.n < n_points:
            rule.extend(n_points)
            estimate = rule.estimate()
            n_points = next_size(rule.values.n, estimate.stderr, wanted, max_points)
    except BaseException as error:
        keep(error, rule.estimate())
        raise
    rule.values.warn_if_lopsided()
    return estimate


type Integrand = Callable[[np.ndarray], np.ndarray]


class RandomRule:
    """The mean of f / q at independent points of density q."""

    def __init__(self, f: Integrand, source: Source, keys: Keys) -> None:
        self.f, self.source, self.keys, self.values = f, source, keys, Average()
        self.volume = 1.0
        if isinstance(source, Box):
            self.volume = check_real("The volume of the box", source.volume, ends="()")

    def extend(self, n_points: int) -> None:
        while n := min(self.source.block, n_points - self.values.n):
            points, densities = self.source.draw(n, self.keys)
            self.values.add(
                self.f(points) if densities is None else self._ratios(n, points, densities)
            )

    def _ratios(self, n: int, points: np.ndarray, densities: np.ndarray) -> np.ndarray:
        """f / q, and 0 for those of `n` points that were out of bounds."""
        if not len(points):
            if not self.values.n:
                raise ValueError(f"None of {n} draws of the distribution lies within the bounds.")
            return np.zeros((n, *np.shape(self.values.mean)))
        if not (densities.min() > 0 and all_finite(densities)):
            raise ValueError(
                "The density of the distribution under- or overflows at its own draws."
            )
        values = self.f(points)
        ratios = values / (densities if values.ndim == 1 else densities[:, None])
        if len(points) == n:
            return ratios
        return np.concatenate([ratios, np.zeros((n - len(points), *ratios.shape[1:]))])

    def estimate(self) -> Estimate:
        return Estimate(self.volume * self.values.mean, self.volume * self.values.stderr)


class SobolRule(RandomRule):
    """Copies of one scrambled sequence, each with random bits flipped in all its points.

    Each point is then uniform, and the means of the copies are independent. They are also closer
    to normal than those of separate scrambles, a few of which are far worse than the rest.
    """

    def __init__(self, f: Integrand, source: Source, keys: Keys) -> None:
        super().__init__(f, source, keys)
        self.sequence, self.key = Sobol(source.n_dims), keys.draw()
        self.origin: Any = 0.0  # measured from its first value, a constant has no error
        self.sums: Any = 0.0
        self.has_steps: Any = False

    def extend(self, n_points: int) -> None:
        """Double the sequence, or start it: only a power of two of its points is balanced."""
        length, low, high = self.values.n // N_COPIES, self.source.low, self.source.high
        goal = 2 * length or 1 << ((n_points - 1) // N_COPIES).bit_length()
        n = min(goal - length, 1 << ((self.source.block - 1) // N_COPIES).bit_length())
        for start in range(length, goal, n):
            plain = self.sequence.points(start, start + n)
            values = self.f(sobol_copies(self.key, plain, low, high))
            if not self.values.n:
                self.origin = values[0].copy()
            sums, has_steps = sum_copies(values, self.origin)
            self.sums, self.has_steps = self.sums + sums, self.has_steps | has_steps
            self.values.add(values)

    def estimate(self) -> Estimate:
        copies, n, largest = Average(), self.values.n, self.values.largest
        if not n:
            return copies.estimate()
        copies.add(self.sums * (N_COPIES / n))
        mean = self.origin + copies.mean
        # The copies of a smooth f can agree to the last digit, and those of a step function can
        # agree by chance. The error is then that of rounding, or of one point across the step.
        rounding = 2.0**-51 * (np.abs(mean) + largest) * (largest > 0)
        by_chance = self.has_steps & (copies.stderr == 0)
        stderr = np.hypot(copies.stderr, rounding) + by_chance * 2 * largest / n
        return Estimate(self.volume * mean, self.volume * stderr)


def _checked(f: Any, n_dims: int) -> Integrand:
    function = Target("f", f, n_dims) if is_compiled(f) else f

    def integrand(points: np.ndarray) -> np.ndarray:
        values = np.asarray(function(points))
        if values.shape[:1] != (len(points),) or values.ndim > 2 or values.dtype.kind not in "biuf":
            raise ValueError(
                f"f must give real values as ({len(points)},) or ({len(points)}, k) for "
                f"{len(points)} points, not {values.dtype} values as {values.shape}."
            )
        values = np.ascontiguousarray(values[:, 0] if values.shape[1:] == (1,) else values, float)
        if not all_finite(values):
            point = points[np.argwhere(~np.isfinite(values))[0, 0]]
            if isinstance(function, Target):
                function.replay(point)
            raise ValueError(f"f is NaN or infinite at {describe(point)}.")
        return values

    return integrand


def _hits(f: Integrand, height: float, keys: Keys) -> Integrand:
    """`height`, with the sign of f, where a random level lies under the graph; elsewhere 0."""

    def integrand(points: np.ndarray) -> np.ndarray:
        values = f(points)
        sizes = np.abs(values)
        if sizes.max() > height:
            point = describe(points[np.argwhere(sizes == sizes.max())[0, 0]])
            raise ValueError(f"abs(f) is {sizes.max():g} at {point}, above height={height:g}.")
        levels = height * uniform(len(values), keys)
        return np.copysign(height, values) * (levels < sizes.T).T

    return integrand
