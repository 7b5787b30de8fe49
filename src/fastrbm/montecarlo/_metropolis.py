"""The Metropolis-Hastings sampler."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_int
from fastrbm._core.seeds import Keys, Seed, as_generator
from fastrbm._core.tempering import check_temperatures
from fastrbm._native.runtime import all_finite
from fastrbm.montecarlo import _warmup
from fastrbm.montecarlo._chains import Chains, checked, collect, warming_up
from fastrbm.montecarlo._checks import check_starts, check_width
from fastrbm.montecarlo._proposals import HastingsProposal, IndependenceProposal
from fastrbm.montecarlo._sampler import Record
from fastrbm.montecarlo._sources import Distribution, is_distribution
from fastrbm.montecarlo._target import Target, describe
from fastrbm.montecarlo._walkers import Proposal, Walkers


def metropolis(
    log_density: Any,
    x0: Any,
    n_draws: int,
    *,
    n_warmup: int | None = None,
    thin: int = 1,
    bounds: Any = None,
    width: Any = None,
    proposal: Any = None,
    temperatures: Any = None,
    rng: Seed = None,
    client: Any = None,
    verbose: int = 0,
) -> Chains:
    """Draw from a density that is known up to a factor.

    Parameters
    ----------
    log_density : callable
        A Python function from (n, dim) points to (n,) values, called once a step for all chains.
        Or a compiled function of one point, which runs on all cores: a Numba function of a vector,
        or ``double f(int n, const double *x, void *data)`` from ctypes or `LowLevelCallable`.
        -inf rejects a point; NaN and +inf are errors.
    x0 : array of shape (chains, dim)
        Where the chains start. A vector starts one chain.
    n_draws : int
        Draws of each chain, after the warm-up.
    n_warmup : int, optional
        Steps that are discarded, in which the default proposal learns its scale and covariance.
        The default grows with the dimension, and goes on while that covariance is changing.
    thin : int
        Steps from one draw to the next.
    bounds : sequence of (low, high), optional
        The density is 0 outside, and is never evaluated there. None leaves a side open.
    width : float, array of shape (dim,) or (dim, dim), optional
        A fixed normal random walk: its standard deviations or, as a matrix, its covariance.
    proposal : callable or SciPy distribution, optional
        ``proposal(x, rng)`` returns ``(y, log q(x | y) - log q(y | x))`` for (n, dim) points.
        A distribution makes an independence sampler.
    temperatures : int or sequence, optional
        Parallel tempering, for several modes: the number of rungs, or a ladder that rises from 1.
    rng : int or Generator, optional
    client : dask.distributed.Client, optional
        Spreads the chains over its workers, warm-up included, with the very same draws. It takes a
        Python or `numba.njit` function, and no `proposal`.
    verbose : int
        Show progress.

    Returns
    -------
    Chains
        If an exception or Ctrl-C ends the run, its ``partial_result`` holds the draws so far.

    Warns
    -----
    MixingWarning
        If the chains disagree, hardly accept, or are worth under 100 independent draws.

    Examples
    --------
    >>> chains = metropolis(lambda x: -0.5 * (x[:, 0] - 3) ** 2, np.zeros((16, 1)), 2000, rng=0)
    >>> chains.draws.shape, chains.mean.value.round(1)
    ((16, 2000, 1), array([3.]))
    """
    n_draws, thin = check_int("n_draws", n_draws, high=2**40), check_int("thin", thin)
    keys = Keys(rng)
    walkers = start(log_density, x0, bounds, width, proposal, keys)
    if temperatures is not None:
        walkers.add_rungs(_betas(temperatures, walkers.n_dims))
    if n_warmup is not None:
        n_warmup = check_int("n_warmup", n_warmup, 0, 2**40)
    if n_warmup != 0 or walkers.move == "two_sided":
        move_rungs = isinstance(temperatures, int | np.integer)
        warm_up(walkers, n_warmup, thin, keys, verbose, move_rungs, client)
    return checked(collect(walkers, n_draws, thin, verbose, client))


def start(log_density: Any, x0: Any, bounds: Any, width: Any, proposal: Any, keys: Keys) -> Walkers:
    """Walkers at `x0`, with the user's move or else a random walk that is yet to be tuned."""
    if width is not None and proposal is not None:
        raise ValueError("Give width or proposal, not both.")
    points, low, high = check_starts(x0, bounds)
    target = Target("log_density", log_density, len(low))
    values = target(points)
    if not all_finite(values):
        chain = np.isfinite(values).argmin()
        if values[chain] != -np.inf:
            raise target.invalid(points[chain], f", where chain {chain} starts")
        raise ValueError(
            f"Chain {chain} starts at {describe(points[chain])}, where the density is 0."
        )
    move: str | Proposal
    widths, factor = np.empty(points.shape), None
    if width is not None:
        move, (widths[:], factor) = "normal", check_width(width, len(low))
    else:
        move = "two_sided" if proposal is None else _own_move(proposal, keys)
        sizes = np.abs(points).max(axis=0)  # the only hint at the units
        widths[:] = np.minimum(np.where(sizes > 0, sizes, 1), high - low) / 4
    return Walkers(
        target=target,
        points=points,
        values=values.copy(),
        widths=widths,
        factor=factor,
        move=move,
        low=low,
        high=high,
        key=keys.draw(),
    )


def _own_move(proposal: Any, keys: Keys) -> Proposal:
    if is_distribution(proposal):
        return IndependenceProposal(Distribution(proposal), as_generator(keys.draw()))
    if callable(proposal):
        return HastingsProposal(proposal, as_generator(keys.draw()))
    raise TypeError(f"proposal must be a function or a SciPy distribution, not {proposal!r}.")


def _betas(temperatures: Any, n_dims: int) -> np.ndarray:
    if isinstance(temperatures, int | np.integer):
        # On a normal, rungs a factor exp(2 / sqrt(dim)) apart swap about a third of the time.
        ratio = min(3, math.exp(2 / math.sqrt(n_dims)))
        return ratio ** -np.arange(check_int("temperatures", temperatures, high=256), dtype=float)
    ladder = check_temperatures("temperatures", temperatures)
    if ladder[0] != 1 or (np.diff(ladder) <= 0).any():
        raise ValueError(f"temperatures must start at 1 and rise, unlike {describe(ladder)}.")
    return 1 / ladder


def warm_up(
    walkers: Walkers,
    n_warmup: int | None,
    thin: int,
    keys: Keys,
    verbose: int,
    move_rungs: bool,
    client: Any = None,
) -> None:
    """Bring the walkers to step 0 of their draws. From there, any `part` of them can run alone."""
    tuned, may_extend = walkers.move == "two_sided", n_warmup is None
    if n_warmup is None:
        n_warmup = _warmup.default_length(walkers.n_chains, walkers.n_dims, tuned)
    with warming_up(walkers, n_warmup, thin, keys, verbose) as advance:
        run = partial(walkers.run, advance=advance, client=client)
        if tuned:
            _warmup.tune(walkers, n_warmup, keys, run, move_rungs=move_rungs, may_extend=may_extend)
        else:
            run(Record(n_warmup))
