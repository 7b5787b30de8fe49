"""Estimates from the user's own simulation, and a test of its distribution."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import stats

from fastrbm._core.estimate import Estimate
from fastrbm._core.parameters import check_int, check_real, check_shaped
from fastrbm._core.seeds import Seed, as_generator
from fastrbm._core.threads import map_blocks
from fastrbm.montecarlo._averages import Average, check_stderr, next_size
from fastrbm.montecarlo._partial import keeping
from fastrbm.montecarlo._sources import BLOCK, quantile_function

MIN_EXPECTED = 5  # draws in a bin, for the chi-square distribution to hold


@dataclass(frozen=True)
class SimulationEstimate(Estimate):
    """An `Estimate` with the statistic of each sample that went into it.

    Attributes
    ----------
    sampling_distribution : ndarray of shape (n_samples,) or (n_samples, k)
    n_draws : int
    """

    sampling_distribution: Any = field(default=None, repr=False, compare=False)
    n_draws: int = 0

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """Student's confidence interval at `level`."""
        check_real("level", level, 0, 1, "()")
        reach = stats.t.ppf((1 + level) / 2, len(self.sampling_distribution) - 1) * self.stderr
        return self.value - reach, self.value + reach


def estimate(
    simulate: Callable[[int, np.random.Generator], Any],
    n_samples: int = 100,
    sample_size: int = 1000,
    *,
    statistic: Callable[[np.ndarray], Any] | None = None,
    stderr: Any = None,
    max_draws: int = 10**8,
    rng: Seed = None,
) -> SimulationEstimate:
    """The mean, or another statistic, of a simulation, from independent samples of it.

    The value is the statistic of all draws together. Its standard error is that of the samples'
    statistics over sqrt(n_samples), which suits means, variances, quantiles and correlations, but
    not extremes.

    Parameters
    ----------
    simulate : callable
        ``simulate(n, rng)`` returns n independent draws, as (n,) or (n, k).
    n_samples, sample_size : int
    statistic : callable, optional
        From an array of draws to a number or a vector. All draws are then kept in memory.
    stderr : float or array, optional
        Take more samples until the standard error is this small, or `max_draws` is reached.
    max_draws : int
    rng : int or Generator, optional

    Warns
    -----
    AccuracyWarning
        If `stderr` was not reached, or one sample makes much of the variance.

    Examples
    --------
    >>> die = estimate(lambda n, rng: rng.integers(1, 7, n), stderr=0.002, rng=0)
    >>> print(round(die.value, 1), die.stderr <= 0.002)
    3.5 True
    """
    n_samples, size = check_int("n_samples", n_samples, 2), check_int("sample_size", sample_size)
    limit = check_int("max_draws", max_draws, high=2**62) // size
    wanted, generator, average = check_stderr(stderr), as_generator(rng), Average()
    blocks: list[np.ndarray] = []
    per_sample: list[np.ndarray] = []

    def result() -> Any:
        if not average.n:
            return None
        value = average.mean
        if statistic is not None:
            value = np.asarray(statistic(np.concatenate(blocks)), float)[()]
        return SimulationEstimate(
            value, average.stderr, np.concatenate(per_sample), average.n * size
        )

    with keeping(result):
        while average.n < n_samples:
            count = min(n_samples - average.n, max(1, BLOCK // size))
            draws = _simulated(simulate, count * size, generator)
            samples = draws.reshape(count, size, *draws.shape[1:])
            if statistic is None:
                values = samples.mean(axis=1)
            else:
                values = np.array([statistic(sample.copy()) for sample in samples], float)
                blocks.append(draws.copy())
            if not np.isfinite(values).all():
                raise ValueError(f"The statistic of a sample of {size} draws is NaN or infinite.")
            per_sample.append(values)
            average.add(values)
            if average.n == n_samples:
                n_samples = next_size(n_samples, average.stderr, wanted, limit)
    average.warn_if_lopsided()
    return result()


def _simulated(simulate: Callable, n: int, generator: np.random.Generator) -> np.ndarray:
    draws = np.asarray(simulate(n, generator))
    return check_shaped(f"What simulate({n}, rng) returns", draws, (n, *draws.shape[1:2]))


def chi_square(
    draws: Any, distribution: Any, *, n_bins: int | None = None, n_fitted: int = 0
) -> Any:
    """Pearson's test of whether independent draws follow a distribution.

    Parameters
    ----------
    draws : array of shape (n,)
    distribution : SciPy distribution or dict
        Continuous or discrete; or a dict from each value to its probability.
    n_bins : int, optional
        Bins of equal probability, 2 n^0.4 by default. Bins that expect under 5 draws are merged.
    n_fitted : int
        How many of the distribution's parameters were estimated from these draws.

    Returns
    -------
    SciPy's result, with ``statistic`` and ``pvalue``. A draw that is impossible gives p-value 0.

    Examples
    --------
    >>> rolls = np.random.default_rng(0).integers(1, 7, 600)
    >>> print(chi_square(rolls, stats.randint(1, 7)).pvalue > 0.01)
    True
    """
    if isinstance(distribution, Mapping):
        values, frequencies = np.unique(draws, return_counts=True)
        seen = dict(zip(values.tolist(), frequencies, strict=True))
        counts = np.array([seen.get(value, 0) for value in distribution])
        shares = check_shaped("The probabilities", list(distribution.values()), (None,))
        if shares.min() < 0 or abs(shares.sum() - 1) > 1e-6:
            raise ValueError("The probabilities must not be negative, and must add up to 1.")
        possible = counts[shares > 0].sum() == np.size(draws)
    else:
        draws = check_shaped("draws", draws, (None,))
        n_bins = int(2 * len(draws) ** 0.4) if n_bins is None else check_int("n_bins", n_bins, 2)
        edges = np.unique(quantile_function(distribution)(np.arange(1, n_bins) / n_bins))
        shares = np.diff(distribution.cdf(edges), prepend=0, append=1)
        low, high = distribution.support()
        counts = _counts(draws, np.concatenate([[np.nextafter(low, -np.inf)], edges, [high]]))
        possible = counts.sum() == len(draws)
        if not hasattr(distribution, "pdf"):
            possible = np.isfinite(distribution.logpmf(np.unique(draws))).all()

    n_draws = np.size(draws)
    starts = _merged(n_draws * shares)
    if len(starts) < 2 + check_int("n_fitted", n_fitted, 0):
        raise ValueError(f"{n_draws} draws fill too few bins for a chi-square test.")
    observed, expected = np.add.reduceat(counts, starts), np.add.reduceat(shares, starts)
    if not possible:
        observed = np.full(len(starts), np.inf)
    return stats.chisquare(observed, n_draws * expected, ddof=n_fitted, sum_check=False)


def _counts(draws: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many draws lie above each edge and at or below the next. Sorting beats searching."""

    def up_to_edges(start: int) -> np.ndarray:
        return np.searchsorted(np.sort(draws[start : start + BLOCK]), edges, side="right")

    return np.diff(sum(map_blocks(up_to_edges, range(0, len(draws), BLOCK), 10 * len(draws))))


def _merged(expected: np.ndarray) -> list[int]:
    """Where runs of bins start, such that each run expects at least MIN_EXPECTED draws."""
    starts, total = [0], 0.0
    for index, amount in enumerate(expected):
        total += amount
        if total >= MIN_EXPECTED - 1e-9:
            starts.append(index + 1)
            total = 0.0
    return starts[:-1]
