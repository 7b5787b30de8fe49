"""Whether Markov chains mixed, and how much their draws are worth.

The statistics are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Each takes
draws as (chain, draw, dim) and gives one number per dimension, or NaN with under MIN_DRAWS draws.
A dimension with one value throughout has R-hat 1, full effective size and no error.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import scipy  # which loads its packages on first use

from fastrbm._core.threads import n_threads
from fastrbm._native.mixing import diagnose
from fastrbm._native.variates import add_to_spreads

MIN_DRAWS = 4
MAX_R_HAT = 1.05
MIN_EFFECTIVE_SIZE = 100
FIRST_BLOCK, LARGEST_BLOCK = 2**9, 2**19  # values: short dimensions are handled together
WORK = 20  # scalar operations to rank a value


class MixingWarning(UserWarning):
    """The chains did not mix, so their draws may not follow the distribution."""


def r_hat(draws: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat: near 1 if all half chains agree in location and in spread."""

    def statistic(block: np.ndarray, ranks: np.ndarray) -> list[float]:
        threads = n_threads(WORK * block.size)
        return [ratio for ratio, _ in diagnose(block, ranks, True, None, threads)]

    return _by_dimension(draws, statistic)


def effective_size(draws: np.ndarray) -> np.ndarray:
    """The bulk effective sample size: how many independent draws would tell as much."""
    return _by_dimension(draws, _sizes)


def standard_error(draws: np.ndarray) -> np.ndarray:
    """The standard error of the mean over all chains, allowing for autocorrelation."""

    def statistic(block: np.ndarray, _: None) -> np.ndarray:
        rows = np.subtract(block.transpose(2, 0, 1), block[0, 0, :, None, None], order="C")
        flat = rows.reshape(len(rows), -1)
        spreads = add_to_spreads(np.zeros((len(rows), 3)), 0, flat)  # mean, norm, largest deviation
        flat /= np.where(spreads[:, 2:], spreads[:, 2:], 1)  # squares neither overflow nor vanish
        sizes = np.array(_sizes(rows.transpose(1, 2, 0), None))
        return spreads[:, 1] / np.sqrt((flat.shape[1] - 1) * sizes)

    return _by_dimension(draws, statistic, ranked=False)


def mixing_problem(draws: np.ndarray) -> str | None:
    """What shows that the chains did not mix, as a clause for a message; None if nothing does.

    Ranking every draw can take longer than making it. So some evenly spaced draws, enough to give
    R-hat to about 0.005, are looked at first. Only a dimension near a limit is ranked in full.
    """
    n_chains, n_draws, n_dims = draws.shape
    if n_draws < MIN_DRAWS:
        return f"{n_draws} draws a chain are too few to judge"
    stride = n_draws // max(8, 256 // math.isqrt(n_chains), 1024 // n_chains) or 1
    n_kept = -(-n_draws // stride)
    ranks, all_ranks, first, n_values = _quantiles(n_chains, n_kept), None, 0, FIRST_BLOCK
    while first < n_dims:
        stop = first + _block_width(n_chains * n_kept, n_values)
        verdicts = _verdicts(draws[:, ::stride, first:stop], ranks)
        for dim, (ratio, size) in enumerate(verdicts, first):
            if ratio < (1 + MAX_R_HAT) / 2 and size > 2 * MIN_EFFECTIVE_SIZE:
                continue
            if stride > 1 and not 2 * MAX_R_HAT - 1 < ratio < np.inf:
                all_ranks = _quantiles(n_chains, n_draws) if all_ranks is None else all_ranks
                [(ratio, size)] = _verdicts(draws[:, :, dim : dim + 1], all_ranks)
            if not ratio <= MAX_R_HAT:
                return f"R-hat is about {ratio:.3g} in dimension {dim}, above {MAX_R_HAT}"
            if not size >= MIN_EFFECTIVE_SIZE:
                return f"dimension {dim} has {size:.0f} effective draws, under {MIN_EFFECTIVE_SIZE}"
        first, n_values = stop, min(8 * n_values, LARGEST_BLOCK)  # the first may have been enough
    return None


def _verdicts(block: np.ndarray, ranks: np.ndarray) -> list[tuple[float, float]]:
    threads = n_threads(WORK * block.size)
    return diagnose(np.asarray(block, float), ranks, True, _lagged_sums, threads)


def _sizes(block: np.ndarray, ranks: np.ndarray | None) -> list[float]:
    threads = n_threads(WORK * block.size)
    return [size for _, size in diagnose(block, ranks, False, _lagged_sums, threads)]


def _block_width(per_dimension: int, n_values: int) -> int:
    """How many dimensions make about `n_values`, with one for each thread."""
    return max(n_threads(WORK * per_dimension), n_values // per_dimension)


def _by_dimension(
    draws: np.ndarray, statistic: Callable[[np.ndarray, Any], Any], ranked: bool = True
) -> np.ndarray:
    n_chains, n_draws, n_dims = draws.shape
    values = np.full(n_dims, np.nan)
    if n_draws >= MIN_DRAWS:
        ranks = _quantiles(n_chains, n_draws) if ranked else None
        width = _block_width(n_chains * n_draws, LARGEST_BLOCK)
        for first in range(0, n_dims, width):
            block = np.asarray(draws[:, :, first : first + width], float)
            values[first : first + width] = statistic(block, ranks)
    return values


def _lagged_sums(halves: np.ndarray) -> np.ndarray:
    """The sums of x[t] x[t + lag] over (dim, draw, chain) values, as (dim, lag)."""
    n_draws = halves.shape[1]
    padded = scipy.fft.next_fast_len(2 * n_draws, real=True)
    spectra = scipy.fft.rfft(halves, padded, axis=1).view(float)
    squares = np.einsum("dfc,dfc->df", spectra, spectra)
    return scipy.fft.irfft(squares, padded)[:, :n_draws].copy()


def _quantiles(n_chains: int, n_draws: int) -> np.ndarray:
    """The normal quantile of each rank in the half chains: 1, 1.5, 2, ..., as ties share theirs."""
    n = n_chains * (n_draws // 2 * 2)
    return (_quantiles_of if n <= LARGEST_BLOCK else _quantiles_of.__wrapped__)(n)


@lru_cache(maxsize=2)
def _quantiles_of(n: int) -> np.ndarray:
    lower = scipy.special.ndtri((np.arange(n) / 2 + 5 / 8) / (n + 1 / 4))
    return np.concatenate([lower, -lower[-2::-1]])
