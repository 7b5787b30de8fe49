"""Independent draws from a given distribution: inverse transform, and acceptance-rejection."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_int, check_real, check_shaped
from fastrbm._core.seeds import Seed, as_generator
from fastrbm.montecarlo._partial import keeping
from fastrbm.montecarlo._sources import BLOCK, Source, quantile_function, uniform
from fastrbm.montecarlo._target import Target, describe

MAX_FUTILE = 10**7  # proposals, none of them accepted
ROUNDING = 1 + 1e-12  # an envelope may touch the density


def inverse_transform_sample(distribution: Any, n: int, *, rng: Seed = None) -> np.ndarray:
    """`n` draws, as the quantiles of uniform numbers.

    Parameters
    ----------
    distribution : callable, SciPy distribution or (x, density)
        A vectorised quantile function; a univariate distribution; or a table of rising `x` and a
        density, up to a factor, that is linear between them.
    n : int
    rng : int or Generator, optional

    Examples
    --------
    >>> waits = inverse_transform_sample(lambda u: -2 * np.log1p(-u), 100_000, rng=0)
    >>> print(waits.mean().round(1))
    2.0
    """
    n, quantiles = check_int("n", n, 0, 2**40), quantile_function(distribution)
    if not callable(quantiles):
        quantiles = _tabulated(distribution, n)
    draws, generator = np.empty(n), as_generator(rng)
    for start in range(0, n, BLOCK):
        block = draws[start : start + BLOCK]
        levels = uniform(len(block), generator)
        block[:] = check_shaped("The quantiles", quantiles(levels), block.shape)
    return draws


def _tabulated(table: Any, n: int) -> Callable[[np.ndarray], np.ndarray]:
    if not hasattr(table, "__len__") or len(table) != 2:
        raise TypeError("Give a quantile function, a univariate distribution or (x, density).")
    x = check_shaped("x", table[0], (None,))
    density = check_shaped("density", table[1], x.shape)
    widths = np.diff(x)
    if len(x) < 2 or widths.min() <= 0:
        raise ValueError("x must have two values or more, each above the one before.")
    if density.min() < 0 or not density.any():
        raise ValueError("density must be positive somewhere, and negative nowhere.")
    density = density / density.max()
    sums = density[:-1] + density[1:]
    ends = np.cumsum(sums * widths)
    ends /= ends[-1]
    starts = np.concatenate([[0], ends[:-1]])
    lefts = 2 * density[:-1] / np.where(sums > 0, sums, 1)
    masses = ends - starts
    # Most levels lie in the same cell as the round level below them, and need no search.
    n_guides = 1 << min(16 * len(x), n // 16).bit_length()
    guides = np.searchsorted(ends, np.arange(n_guides) / n_guides)

    def quantiles(levels: np.ndarray) -> np.ndarray:
        cell = guides[(levels * n_guides).astype(np.intp)]
        beyond = np.flatnonzero(ends[cell] < levels)
        cell[beyond] = np.searchsorted(ends, levels[beyond])
        # Within a cell the CDF is left t + (1 - left) t^2. This root of it never cancels.
        share, left = (levels - starts[cell]) / masses[cell], lefts[cell]
        root = np.sqrt(np.maximum(left**2 + 4 * (1 - left) * share, 0))
        return x[cell] + widths[cell] * 2 * share / (left + root)

    return quantiles


def rejection_sample(
    density: Any,
    n: int,
    *,
    height: float,
    bounds: Any = None,
    distribution: Any = None,
    rng: Seed = None,
) -> np.ndarray:
    """`n` draws from `density`, by accepting the points under it from those under an envelope.

    Parameters
    ----------
    density : callable
        The density up to a factor, not its logarithm; vectorised or compiled as in `metropolis`.
    n : int
    height : float
        The envelope is `height` over the box, or `height` times the density of `distribution`.
        If `density` is seen to exceed it, the draws would be wrong, and an error is raised.
    bounds : sequence of (low, high), optional
    distribution : SciPy distribution, optional
    rng : int or Generator, optional

    Returns
    -------
    ndarray of shape (n, dim), or (n,) in one dimension

    Examples
    --------
    >>> draws = rejection_sample(lambda x: x[:, 0] ** 2, 10_000, height=1, bounds=(0, 1), rng=0)
    >>> print(draws.mean().round(2))
    0.75
    """
    n, height = check_int("n", n, 0, 2**40), check_real("height", height, ends="()")
    source, generator = Source(bounds, distribution), as_generator(rng)
    target = Target("density", density, source.n_dims)
    draws = np.empty((n, source.n_dims))
    result = draws[:, 0] if source.n_dims == 1 else draws
    n_accepted = n_tried = 0
    while n_accepted < n:
        if n_tried >= MAX_FUTILE and not n_accepted:
            raise ValueError(f"None of {n_tried:,} points was accepted: the envelope is too wide.")
        # Even for one draw, enough points to test the envelope.
        size = min(source.block, 1024 + int((n - n_accepted) * (n_tried + 1) / (n_accepted + 1)))
        points, densities = source.draw(size, generator)
        n_tried += size
        if not len(points):
            continue
        with keeping(lambda: result[:n_accepted]):  # noqa: B023 (called within this round)
            values, envelope = target(points), height * densities
        _check_envelope(target, points, values, envelope, height)
        under = uniform(len(points), generator) * envelope < values
        accepted = np.flatnonzero(under)[: n - n_accepted]
        draws[n_accepted : n_accepted + len(accepted)] = points.T.take(accepted, axis=1).T
        n_accepted += len(accepted)
    return result


def _check_envelope(
    target: Target, points: np.ndarray, values: np.ndarray, envelope: Any, height: float
) -> None:
    if not (values >= 0).all():
        point = points[np.argmin(values >= 0)]
        target.replay(point)
        raise ValueError(f"density is negative or NaN at {describe(point)}.")
    if (values > ROUNDING * envelope).any():
        excess = values / envelope
        raise ValueError(
            f"density exceeds the envelope at {describe(points[excess.argmax()])}: "
            f"height must be at least {height * excess.max():.6g}, not {height:g}."
        )
