"""Independent draws from a given distribution: inverse transform, and acceptance-rejection."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_int, check_real, check_shaped
from fastrbm._core.seeds import Keys, Seed
from fastrbm._core.slices import SLICE_SECONDS
from fastrbm._core.threads import map_blocks, n_threads
from fastrbm._native import variates as native
from fastrbm._native.variates import BLOCK
from fastrbm.montecarlo._named import is_scipys
from fastrbm.montecarlo._partial import keep
from fastrbm.montecarlo._sources import as_source, quantile_function
from fastrbm.montecarlo._target import Target, describe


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
    draws, keys = np.empty(n), Keys(rng)

    def fill(job: tuple[int, int]) -> None:
        start, key = job
        block = draws[start : start + BLOCK]
        native.fill_uniform(key, block)
        block[:] = check_shaped("The quantiles", quantiles(block), block.shape)

    jobs = [(start, keys.draw()) for start in range(0, n, BLOCK)]
    began = time.perf_counter()
    for job in jobs[:1]:
        fill(job)
    # The user's own code stays on the user's thread, and so does what would keep Ctrl-C waiting.
    seconds = time.perf_counter() - began
    if len(jobs) > 2 and is_scipys(distribution) and seconds < SLICE_SECONDS:
        list(map_blocks(fill, jobs[1:], 5e9 * seconds * len(jobs)))
    else:
        list(map(fill, jobs[1:]))
    return draws


def _tabulated(table: Any, n: int) -> Callable[[np.ndarray], np.ndarray]:
    if not hasattr(table, "__len__") or len(table) != 2:
        raise TypeError("Give a quantile function, a univariate distribution or (x, density).")
    x = check_shaped("x", table[0], (None,))
    density = check_shaped("density", table[1], x.shape)
    quantiles = native.Quantiles(x, density, n)
    return lambda levels: quantiles(levels, n_threads(10 * len(levels)))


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
    source = as_source(bounds, distribution)
    target, rejection = Target("density", density, source.n_dims), native.Rejection(n, source)
    keys = Keys(rng)
    try:
        failure = rejection.run(target, height, keys)
    except BaseException as error:
        keep(error, rejection.draws[: rejection.n_accepted])
        raise
    if failure:
        raise _not_under(target, height, *failure)
    return rejection.draws


def _not_under(
    target: Target, height: float, points: np.ndarray, values: np.ndarray, densities: Any
) -> ValueError:
    if not (values >= 0).all():
        point = points[np.argmin(values >= 0)]
        target.replay(point)
        return ValueError(f"density is negative or NaN at {describe(point)}.")
    heights = values if densities is None else values / densities
    return ValueError(
        f"density exceeds the envelope at {describe(points[heights.argmax()])}: "
        f"height must be at least {heights.max():.6g}, not {height:g}."
    )
