"""Whether Markov chains mixed, and how much their draws are worth.

The statistics are those of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021). Each takes
draws as (chain, draw, dim) and gives one number per dimension, or NaN with under MIN_DRAWS draws.
A dimension with one value throughout has R-hat 1, full effective size and no error.
"""

from collections.abc import Callable

import numpy as np
from scipy import fft
from scipy.special import ndtri

MIN_DRAWS = 4
MAX_R_HAT = 1.05
MIN_EFFECTIVE_SIZE = 100


class MixingWarning(UserWarning):
    """The chains did not mix, so their draws may not follow the distribution."""


def r_hat(draws: np.ndarray) -> np.ndarray:
    """Rank-normalised split R-hat: near 1 if all half chains agree in location and in spread."""

    def statistic(halves: np.ndarray) -> float:
        folded = np.abs(halves - np.median(halves))
        return max(_r_hat(_normal_scores(halves)), _r_hat(_normal_scores(folded)))

    return _by_dimension(draws, lambda chains: statistic(_halves(chains)))


def effective_size(draws: np.ndarray) -> np.ndarray:
    """The bulk effective sample size: how many independent draws would tell as much."""
    return _by_dimension(draws, lambda chains: _effective_size(_normal_scores(_halves(chains))))


def standard_error(draws: np.ndarray) -> np.ndarray:
    """The standard error of the mean over all chains, allowing for autocorrelation."""

    def statistic(chains: np.ndarray) -> float:
        span = np.ptp(chains) or 1.0  # scaled, so that squares neither overflow nor vanish
        chains = (chains - chains[0, 0]) / span
        return span * chains.std(ddof=1) / np.sqrt(_effective_size(_halves(chains)))

    return _by_dimension(draws, statistic)


def mixing_problem(draws: np.ndarray) -> str | None:
    """What shows that the chains did not mix, as a clause for a message; None if nothing does.

    Ranking every draw can take longer than making it. So a few evenly spaced draws are looked at
    first, and only the dimensions in which those fall short of a stricter test are ranked in full.
    """
    n_chains, n_draws, _ = draws.shape
    if n_draws < MIN_DRAWS:
        return f"{n_draws} draws a chain are too few to judge"
    few = draws[:, :: max(1, n_draws // max(64, 2048 // n_chains))]
    passed = (r_hat(few) < (1 + MAX_R_HAT) / 2) & (effective_size(few) > 2 * MIN_EFFECTIVE_SIZE)
    for dim in np.flatnonzero(~passed):
        column = draws[:, :, dim, None]
        if not (value := r_hat(column)[0]) <= MAX_R_HAT:
            return f"R-hat is {value:.3g} in dimension {dim}, above {MAX_R_HAT}"
        if not (value := effective_size(column)[0]) >= MIN_EFFECTIVE_SIZE:
            return f"dimension {dim} has {value:.0f} effective draws, under {MIN_EFFECTIVE_SIZE}"
    return None


def _by_dimension(draws: np.ndarray, statistic: Callable[[np.ndarray], float]) -> np.ndarray:
    _, n_draws, n_dims = draws.shape
    if n_draws < MIN_DRAWS:
        return np.full(n_dims, np.nan)
    return np.array([statistic(draws[:, :, dim].astype(float)) for dim in range(n_dims)])


def _halves(chains: np.ndarray) -> np.ndarray:
    """Each half of a chain as a chain of its own, so that a drift shows as a disagreement."""
    half = chains.shape[1] // 2
    return np.concatenate([chains[:, :half], chains[:, -half:]])


def _normal_scores(chains: np.ndarray) -> np.ndarray:
    """Each value replaced by the normal quantile of its rank; ties share their mean rank."""
    _, places, counts = np.unique(chains, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts - 1) / 2
    return ndtri((ranks - 3 / 8) / (chains.size + 1 / 4))[places].reshape(chains.shape)


def _variances(chains: np.ndarray) -> tuple[float, float]:
    """The variance within a chain, and that of the distribution, which adds the one between."""
    n_draws = chains.shape[1]
    within = (chains - chains[:, :1]).var(axis=1, ddof=1).mean()
    return within, within * (n_draws - 1) / n_draws + chains.mean(axis=1).var(ddof=1)


def _r_hat(chains: np.ndarray) -> float:
    within, total = _variances(chains)
    if within == 0:
        return np.inf if np.ptp(chains) else 1.0
    return np.sqrt(total / within)


def _effective_size(chains: np.ndarray) -> float:
    if np.ptp(chains) == 0:
        return chains.size
    n_draws = chains.shape[1]
    padded = fft.next_fast_len(2 * n_draws, real=True)
    spectra = fft.rfft(chains - chains.mean(axis=1, keepdims=True), padded)
    power = (spectra.real**2 + spectra.imag**2).mean(axis=0)
    autocovariance = fft.irfft(power, padded)[:n_draws] / n_draws
    within, total = _variances(chains)
    correlation = 1 - (within - autocovariance) / total
    correlation[0] = 1

    # Geyer's rule: the sums of neighbouring lags are positive and falling, and the rest is noise.
    n_pairs = max(1, (n_draws - 1) // 2)
    pairs = correlation[: 2 * n_pairs].reshape(n_pairs, 2).sum(axis=1)
    n_kept = np.flatnonzero(pairs <= 0).min(initial=n_pairs - 1)
    time = 2 * np.minimum.accumulate(pairs[:n_kept]).sum() - 1 + max(correlation[2 * n_kept], 0)
    return chains.size / max(time, 1 / np.log10(chains.size))
