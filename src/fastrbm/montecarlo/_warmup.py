"""Tuning the random walk. It ends before the first draw, so the draws are a true Markov chain."""

import itertools
import math
from collections.abc import Callable

import numpy as np
from scipy.linalg import solve_triangular

from fastrbm._core.seeds import Keys
from fastrbm._core.tempering import respace
from fastrbm._core.threads import single_thread_blas
from fastrbm.montecarlo._sampler import Record
from fastrbm.montecarlo._walkers import FIXED, Walkers

MAX_CORRELATED_DIMS = 200  # past this, learning correlations would take longer than they save
WINDOW_GROWTH = 1.3
MAX_EXTENSIONS = 20
CLIMB = 1000  # a chain whose log-density rose by this much a dimension may not have arrived yet
SETTLED = 2.5  # a proposal this far from the right shape loses little
MAX_WINDOW_DRAWS = 2**22  # numbers


def default_length(n_chains: int, n_dims: int, tuned: bool) -> int:
    """A random walk forgets in about 3 dim steps, and a covariance needs some 30 dim such spans."""
    learning = 100 * n_dims * min(n_dims, MAX_CORRELATED_DIMS) // n_chains
    return 500 + 150 * n_dims + (learning if tuned else 0)


def tune(
    walkers: Walkers,
    n_steps: int,
    keys: Keys,
    run: Callable[[Record], None],
    *,
    move_rungs: bool,
    may_extend: bool,
) -> None:
    """Fit one proposal to all chains: each coordinate's scale, the covariance, then the size.

    With `may_extend`, the first stage is repeated while chains climb, and the last window for as
    long as it changes the shape much.
    """
    n_dims = walkers.n_dims
    best_rate = 0.234 + 0.07 / n_dims

    def stage(record: Record, gain: float, rate: float = best_rate, scan: str = "all") -> None:
        walkers.restart(keys.draw())
        try:
            # The widths settle where rate * log(grow) + (1 - rate) * log(shrink) = 0.
            walkers.adaptation = math.exp(gain * (1 - rate)), math.exp(-gain * rate)
            walkers.scan = scan
            run(record)
        finally:
            walkers.adaptation, walkers.scan = FIXED, "all"
        widths = walkers.by_rung(walkers.widths)
        widths[:] = np.median(widths, axis=0)

    # One coordinate at a time, each width can double or halve at every turn: any units will do.
    n_first, n_last = min(60 * n_dims, n_steps // 3), n_steps // 10
    for _ in range(1 + MAX_EXTENSIONS * may_extend):
        before = walkers.by_rung(walkers.values)[:, 0].copy()
        stage(Record(n_first), gain=1.5, rate=0.44, scan="one")
        if (walkers.by_rung(walkers.values)[:, 0] - before).max() < CLIMB * n_dims:
            break
    walkers.widths /= math.sqrt(n_dims)

    lengths = _windows(n_steps - n_first - n_last, n_dims)
    n_planned = len(lengths)
    for index, length in enumerate(lengths + lengths[-1:] * (MAX_EXTENSIONS * may_extend)):
        thin = max(1 + n_dims // 2, length * walkers.n_chains * n_dims // MAX_WINDOW_DRAWS)
        thin = max(1, min(thin, length // 8))
        draws = np.empty((walkers.n_chains, length // thin, n_dims))
        stage(Record(length // thin, thin, draws), gain=min(0.5, 30 / length))
        n_last += length % thin
        if move_rungs:
            walkers.betas = respace(walkers.betas, walkers.swap_rate)
        change = _fit_covariance(walkers, draws) if n_dims > 1 else 1
        if index + 1 >= n_planned and change < SETTLED:
            break

    stage(Record(n_last), gain=min(0.5, 15 / max(n_last, 1)))


def _windows(n_steps: int, n_dims: int) -> list[int]:
    """Growing lengths: the first windows are for getting the rough shape, the last for accuracy."""
    ends, shortest = [n_steps], 20 + 2 * n_dims
    while ends[-1] >= 2 * shortest:
        ends.append(min(ends[-1] - shortest, int(ends[-1] / WINDOW_GROWTH)))
    return [stop - start for stop, start in itertools.pairwise([*ends, 0]) if stop > start][::-1]


def _fit_covariance(walkers: Walkers, draws: np.ndarray) -> float:
    """Give the proposal the shape of the spread of each chain about its own mean.

    The spread is measured in units of the present proposal, and drawn toward a sphere (that is,
    toward no change) as far as it is uncertain. Chains in different modes do not stretch it.
    Returns how much more the proposal grew in one direction than in another.
    """
    n_chains, n_draws, n_dims = draws.shape
    widths = walkers.by_rung(walkers.widths)
    # A chain that only diffuses is worth 2.5 independent draws; each n_dims / 3 moves add one.
    n_moves = walkers.by_rung(walkers.n_accepted)[:, 0]
    n_effective = np.minimum(n_moves, 2.5 + 3 * n_moves / n_dims).clip(max=n_draws - 1).sum()
    spread = ((draws - draws.mean(axis=1, keepdims=True)) / widths[0, 0]).reshape(-1, n_dims)
    if n_effective < 2 or not spread.any(axis=0).all():
        return math.inf

    if n_dims > MAX_CORRELATED_DIMS:
        variances = np.mean(spread**2, axis=0)
        trust = n_effective / (n_effective + 20)
        stretch = np.sqrt(trust * variances + (1 - trust) * np.median(variances))
        change = stretch.max() / stretch.min()
    else:
        factor = np.eye(n_dims) if walkers.factor is None else walkers.factor
        with single_thread_blas():
            spread = solve_triangular(factor, spread.T, lower=True, check_finite=False)
            covariance = spread @ spread.T / (n_chains * (n_draws - 1))
            trust = n_effective / (n_effective + 2 * n_dims)
            sphere = np.median(np.diag(covariance)) * np.eye(n_dims)
            reshaping = np.linalg.cholesky(trust * covariance + (1 - trust) * sphere)
            factor, change = factor @ reshaping, np.linalg.cond(reshaping)
        stretch = np.linalg.norm(factor, axis=1)
        walkers.factor = factor / stretch[:, None]
    widths *= stretch * 2.38 / math.sqrt(n_dims)  # the best size on a normal (Gelman et al. 1996)
    return change
