"""The Metropolis-Hastings sampler."""

import math
from functools import partial
from typing import Any

import numpy as np

from fastrbm._core.parameters import check_int
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._core.tempering import check_temperatures
from fastrbm.montecarlo import _warmup
from fastrbm.montecarlo._chains import Chains, checked, collect, warming_up
from fastrbm.montecarlo._checks import check_starts, check_width
from fastrbm.montecarlo._proposals import HastingsProposal, IndependenceProposal
from fastrbm.montecarlo._sampler import Record
from fastrbm.montecarlo._sources import Distribution, is_distribution
from fastrbm.montecarlo._target import Target, describe
from fastrbm.montecarlo._walkers import Walkers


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
    generator = as_generator(rng)
    walkers = start(log_density, x0, bounds, temperatures)
    set_proposal(walkers, width, proposal, generator)
    warm_up(
        walkers,
        n_warmup,
        thin,
        generator,
        verbose,
        isinstance(temperatures, int | np.integer),
        client,
    )
    return checked(collect(walkers, n_draws, thin, verbose, client))


def start(log_density: Any, x0: Any, bounds: Any, temperatures: Any) -> Walkers:
    """Walkers at `x0`, with a random walk that is yet to be tuned."""
    points, low, high = check_starts(x0, bounds)
    betas = _betas(temperatures, points.shape[1])
    target = Target("log_density", log_density, points.shape[1])
    values = target(points)
    for chain in (~np.isfinite(values)).nonzero()[0]:
        if values[chain] != -np.inf:
            raise target.invalid(points[chain], f", where chain {chain} starts")
        raise ValueError(
            f"Chain {chain} starts at {describe(points[chain])}, where the density is 0."
        )
    # The size of the starts is the only hint at the units.
    sizes = np.abs(points).max(axis=0)
    widths = np.minimum(np.where(sizes > 0, sizes, 1), high - low) / 4
    return Walkers(
        target=target,
        points=points.repeat(len(betas), axis=0),
        values=values.repeat(len(betas)),
        widths=(widths / np.sqrt(betas)[None, :, None])
        .repeat(len(points), 0)
        .reshape(-1, len(low)),
        move="two_sided",
        betas=betas,
        low=low,
        high=high,
    )


def _betas(temperatures: Any, n_dims: int) -> np.ndarray:
    if temperatures is None:
        return np.ones(1)
    if isinstance(temperatures, int | np.integer):
        # On a normal, rungs a factor exp(2 / sqrt(dim)) apart swap about a third of the time.
        ratio = min(3, math.exp(2 / math.sqrt(n_dims)))
        return ratio ** -np.arange(check_int("temperatures", temperatures, high=256), dtype=float)
    ladder = check_temperatures("temperatures", temperatures)
    if ladder[0] != 1 or (np.diff(ladder) <= 0).any():
        raise ValueError(f"temperatures must start at 1 and rise, unlike {describe(ladder)}.")
    return 1 / ladder


def set_proposal(
    walkers: Walkers, width: Any, proposal: Any, generator: np.random.Generator
) -> None:
    """Put the user's choice, if any, in place of the tuned random walk."""
    if width is not None and proposal is not None:
        raise ValueError("Give width or proposal, not both.")
    if width is not None:
        deviations, walkers.factor = check_width(width, walkers.n_dims)
        walkers.move = "normal"
        walkers.by_rung(walkers.widths)[:] = deviations / np.sqrt(walkers.betas)[:, None]
    elif is_distribution(proposal):
        walkers.move = IndependenceProposal(
            Distribution(proposal), as_generator(draw_key(generator))
        )
    elif callable(proposal):
        walkers.move = HastingsProposal(proposal, as_generator(draw_key(generator)))
    elif proposal is not None:
        raise TypeError(f"proposal must be a function or a SciPy distribution, not {proposal!r}.")


def warm_up(
    walkers: Walkers,
    n_warmup: int | None,
    thin: int,
    generator: np.random.Generator,
    verbose: int,
    move_rungs: bool,
    client: Any = None,
) -> None:
    """Bring the walkers to step 0 of their draws. From there, any `part` of them can run alone."""
    tuned, may_extend = walkers.move == "two_sided", n_warmup is None
    if n_warmup is None:
        n_warmup = _warmup.default_length(walkers.n_chains, walkers.n_dims, tuned)
    n_warmup = check_int("n_warmup", n_warmup, 0, 2**40)
    with warming_up(walkers, n_warmup, thin, generator, verbose) as advance:
        run = partial(walkers.run, advance=advance, client=client)
        if tuned:
            _warmup.tune(
                walkers, n_warmup, generator, run, move_rungs=move_rungs, may_extend=may_extend
            )
        else:
            run(Record(n_warmup))
