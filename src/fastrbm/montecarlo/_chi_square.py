"""Pearson's test of whether draws follow a distribution."""

import math
import sys
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.special import chdtrc

from fastrbm._core.parameters import check_int, check_shaped
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.runtime import has_layout
from fastrbm._native.variates import Bins
from fastrbm.montecarlo._named import Named
from fastrbm.montecarlo._sources import quantile_function

MIN_EXPECTED = 5  # draws in a bin, for the chi-square distribution to hold


class ChiSquareResult(NamedTuple):
    statistic: float
    pvalue: float


def chi_square(
    draws: Any, distribution: Any, *, n_bins: int | None = None, n_fitted: int = 0
) -> ChiSquareResult:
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
    ``statistic`` and ``pvalue``, as in SciPy. A draw that is impossible gives p-value 0.

    Examples
    --------
    >>> from scipy import stats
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
        if not has_layout(draws, (None,), np.float64):
            draws = check_shaped("draws", draws, (None,))
        n_bins = int(2 * len(draws) ** 0.4) if n_bins is None else check_int("n_bins", n_bins, 2)
        law = Named.of(distribution) or distribution
        edges = np.unique(quantile_function(law)(np.arange(1, n_bins) / n_bins))
        below = np.concatenate([[0], law.cdf(edges), [1]])
        shares, (low, high) = below[1:] - below[:-1], law.support()
        low, high = math.nextafter(low, -math.inf), min(high, sys.float_info.max)
        counts = _counts(draws, np.concatenate([[low], edges, [high]]))
        if not (possible := counts.sum() == len(draws)):
            check_shaped("draws", draws, (None,))  # what is not finite is in no bin
        if not hasattr(distribution, "pdf"):
            possible = np.isfinite(distribution.logpmf(np.unique(draws))).all()

    n_draws = np.size(draws)
    starts = _merged(n_draws * shares)
    if len(starts) < 2 + check_int("n_fitted", n_fitted, 0):
        raise ValueError(f"{n_draws} draws fill too few bins for a chi-square test.")
    if not possible:
        return ChiSquareResult(math.inf, 0.0)
    observed, expected = np.add.reduceat(counts, starts), n_draws * np.add.reduceat(shares, starts)
    statistic = float(((observed - expected) ** 2 / expected).sum())
    return ChiSquareResult(statistic, float(chdtrc(len(starts) - 1 - n_fitted, statistic)))


def _counts(draws: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many draws lie above each edge and at or below the next."""
    bins, counts = Bins(edges, len(draws)), np.zeros(len(edges) - 1, np.int64)
    for start, stop in slices(len(draws), 4):
        counts += bins.count(draws[start:stop], n_threads(4 * (stop - start)))[1:-1]
    return counts


def _merged(expected: np.ndarray) -> list[int]:
    """Where runs of bins start, such that each run expects at least MIN_EXPECTED draws."""
    starts, total = [0], 0.0
    for index, amount in enumerate(expected.tolist()):
        total += amount
        if total >= MIN_EXPECTED - 1e-9:
            starts.append(index + 1)
            total = 0.0
    return starts[:-1]
