"""Whether Markov chains mixed, and how much their draws are worth.

The statistics are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Each takes
draws as (chain, draw, dim) and gives one number per dimension, or NaN with under MIN_DRAWS draws.
A dimension with one value throughout has R-hat 1, full effective size and no error.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
from scipy import fft
from scipy.special import ndtri

from fastrbm._native.chains import look_up_ranks

MIN_DRAWS = 4
MAX_R_HAT = 1.05
MIN_EFFECTIVE_SIZE = 100
BLOCK = 2**14  # values: short dimensions are handled together


class MixingWarning(UserWarning):
    """The chains did not mix, so their draws may not follow the distribution."""


def r_hat(draws: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat: near 1 if all half chains agree in location and in spread."""
    return _by_dimension(draws, lambda chains: _Ranked(chains).r_hat())


def effective_size(draws: np.ndarray) -> np.ndarray:
    """The bulk effective sample size: how many independent draws would tell as much."""
    return _by_dimension(draws, lambda chains: _Ranked(chains).effective_size())


def standard_error(draws: np.ndarray) -> np.ndarray:
    """The standard error of the mean over all chains, allowing for autocorrelation."""

    def statistic(chains: np.ndarray) -> np.ndarray:
        spans = np.ptp(chains, axis=(1, 2))  # scaled, so that squares neither overflow nor vanish
        chains = (chains - chains[:, :1, :1]) / np.where(spans, spans, 1)[:, None, None]
        return spans * chains.std(axis=(1, 2), ddof=1) / np.sqrt(_effective_size(_halves(chains)))

    return _by_dimension(draws, statistic)


def mixing_problem(draws: np.ndarray) -> str | None:
    """What shows that the chains did not mix, as a clause for a message; None if nothing does.

    Ranking every draw can take longer than making it. So some evenly spaced draws, enough to give
    R-hat to about 0.005, are looked at first. Only a dimension near a limit is ranked in full.
    """
    n_chains, n_draws, _ = draws.shape
    if n_draws < MIN_DRAWS:
        return f"{n_draws} draws a chain are too few to judge"
    stride = max(1, n_draws // max(8, 256 // math.isqrt(n_chains), 1024 // n_chains))
    for first, few in _blocks(draws[:, ::stride]):
        ranked = _Ranked(few)
        verdicts = zip(ranked.r_hat(), ranked.effective_size(), strict=True)
        for dim, (ratio, size) in enumerate(verdicts, first):
            if ratio < (1 + MAX_R_HAT) / 2 and size > 2 * MIN_EFFECTIVE_SIZE:
                continue
            if stride > 1 and not 2 * MAX_R_HAT - 1 < ratio < np.inf:
                whole = _Ranked(draws[None, :, :, dim].astype(float))
                ratio, size = whole.r_hat()[0], whole.effective_size()[0]
            if not ratio <= MAX_R_HAT:
                return f"R-hat is about {ratio:.3g} in dimension {dim}, above {MAX_R_HAT}"
            if not size >= MIN_EFFECTIVE_SIZE:
                return f"dimension {dim} has {size:.0f} effective draws, under {MIN_EFFECTIVE_SIZE}"
    return None


def _blocks(draws: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
    """The first of some dimensions, and their draws as (dim, chain, draw), as all below take."""
    n_chains, n_draws, n_dims = draws.shape
    size = max(1, BLOCK // (n_chains * n_draws))
    for first in range(0, n_dims, size):
        yield first, draws[:, :, first : first + size].transpose(2, 0, 1).astype(float, order="C")


def _by_dimension(draws: np.ndarray, statistic: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    values = np.full(draws.shape[2], np.nan)
    for first, chains in _blocks(draws) if draws.shape[1] >= MIN_DRAWS else ():
        values[first : first + len(chains)] = statistic(chains)
    return values


class _Ranked:
    """Half chains, with each value replaced by the normal quantile of its rank in its dimension."""

    def __init__(self, chains: np.ndarray) -> None:
        halves = _halves(chains)
        self.shape, self.values = halves.shape, halves.reshape(len(halves), -1)
        n = self.values.shape[1]
        # Ties share their mean rank, so there is a quantile for each of 1, 1.5, 2, ..., n.
        lower = ndtri((np.arange(n) / 2 + 5 / 8) / (n + 1 / 4))
        self.quantiles = np.concatenate([lower, -lower[-2::-1]])
        self.order = self.values.argsort()
        self.scores = self._scores(self.values, self.order)

    def _scores(self, values: np.ndarray, order: np.ndarray) -> np.ndarray:
        return look_up_ranks(values, order, self.quantiles).reshape(self.shape)

    def r_hat(self) -> np.ndarray:
        middle = self.values.shape[1] // 2
        pairs = np.take_along_axis(self.values, self.order[:, middle - 1 : middle + 1], axis=1)
        folded = np.abs(self.values - (pairs[:, :1] + pairs[:, 1:]) / 2)
        return np.maximum(_r_hat(self.scores), _r_hat(self._scores(folded, folded.argsort())))

    def effective_size(self) -> np.ndarray:
        return _effective_size(self.scores)


def _halves(chains: np.ndarray) -> np.ndarray:
    """Each half of a chain as a chain of its own, so that a drift shows as a disagreement."""
    half = chains.shape[2] // 2
    return np.concatenate([chains[:, :, :half], chains[:, :, -half:]], axis=1)


def _variances(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Centred chains; their variance; and the distribution's, which adds that of their means."""
    _, n_chains, n_draws = chains.shape
    centred = chains - chains[:, :, :1]  # a chain that never moves has no variance at all
    means = np.einsum("dcn->dc", centred) / n_draws
    centred -= means[:, :, None]
    means += chains[:, :, 0] - chains[:, :1, 0]
    means -= means.sum(axis=1, keepdims=True) / n_chains
    within = np.einsum("dcn,dcn->d", centred, centred) / (n_chains * (n_draws - 1))
    between = np.einsum("dc,dc->d", means, means) / (n_chains - 1)
    return centred, within, within * ((n_draws - 1) / n_draws) + between


def _r_hat(chains: np.ndarray) -> np.ndarray:
    _, within, total = _variances(chains)
    return np.sqrt(np.divide(total, within, out=np.where(total, np.inf, 1), where=within > 0))


def _effective_size(chains: np.ndarray) -> np.ndarray:
    n_dims, n_chains, n_draws = chains.shape
    centred, within, total = _variances(chains)
    padded, size = fft.next_fast_len(2 * n_draws, real=True), n_chains * n_draws
    spectra = fft.rfft(centred, padded).view(float)
    squares = np.einsum("dcf,dcf->df", spectra, spectra)
    autocovariance = fft.irfft(squares[:, ::2] + squares[:, 1::2], padded)[:, :n_draws] / size
    correlation = 1 - (within[:, None] - autocovariance) / np.where(total, total, 1)[:, None]
    correlation[:, 0] = 1

    # Geyer's rule: the sums of neighbouring lags are positive and falling, and the rest is noise.
    end = 2 * max(1, (n_draws - 1) // 2)
    pairs = correlation[:, :end:2] + correlation[:, 1:end:2]
    pairs[:, -1] = 0
    kept = np.minimum.accumulate(np.maximum(pairs, 0), axis=1)
    after = correlation[np.arange(n_dims), 2 * kept.argmin(axis=1)]
    time = 2 * kept.sum(axis=1) - 1 + np.maximum(after, 0)
    return size / np.where(total, np.maximum(time, 1 / math.log10(size)), 1)
