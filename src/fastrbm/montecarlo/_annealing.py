"""Simulated annealing: Metropolis chains on exp(-energy / T), while T falls."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from fastrbm._core.parameters import check_choice, check_int, check_real
from fastrbm._core.seeds import Seed, as_generator, draw_key
from fastrbm._core.slices import progress
from fastrbm._core.tempering import check_temperatures
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.box import check_bounds
from fastrbm.montecarlo._checks import check_starts, check_width
from fastrbm.montecarlo._partial import keep
from fastrbm.montecarlo._proposals import SymmetricMove
from fastrbm.montecarlo._sampler import Record
from fastrbm.montecarlo._target import Target
from fastrbm.montecarlo._walkers import Walkers

N_PROBES = 256  # random points, whose energies set the temperatures
MAX_STAGES = 10**7


def minimize(
    energy: Any,
    bounds: Any = None,
    *,
    x0: Any = None,
    move: Callable[[np.ndarray, np.random.Generator], np.ndarray] | None = None,
    proposal: str = "walk",
    width: Any = None,
    n_chains: int | None = None,
    n_steps: int | None = None,
    temperatures: Any = None,
    start_temperature: float | None = None,
    end_temperature: float | None = None,
    cooling: float = 0.9,
    polish: bool = True,
    rng: Seed = None,
    client: Any = None,
    verbose: int = 0,
) -> optimize.OptimizeResult:
    """Seek the global minimum of a function by simulated annealing.

    Parameters
    ----------
    energy : callable
        Vectorised or compiled, like the `log_density` of `metropolis`. +inf forbids a point.
    bounds : sequence of (low, high)
        The box to search. Not needed with `move`.
    x0 : array of shape (dim,) or (chains, dim), optional
        Starts; by default the best of some random points.
    move : callable, optional
        For discrete problems: ``move(states, rng)`` returns a neighbour of each row of `states`.
        It and `energy` get states of the type of `x0`.
    proposal : {"walk", "uniform"}
        Steps of all sizes from the present point, or draws from the whole box. Three steps in four
        change one coordinate, and the fourth changes all.
    width : float or array, optional
        Makes the walk a normal one of all coordinates, as in `metropolis`.
    n_chains : int, optional
        Independent chains: 8, or as many as `x0` has rows.
    n_steps : int, optional
        Steps at each temperature: by default 50 for each dimension.
    temperatures : sequence, optional
        Your own schedule, in place of the geometric one.
    start_temperature, end_temperature, cooling : float, optional
        Each temperature is `cooling` times the last. The default ends suit the spread of energies
        at random points.
    polish : bool
        Finish with L-BFGS-B from the best point. It does not apply with `move`.
    rng : int or Generator, optional
    client : dask.distributed.Client, optional
        Spreads the chains over its workers, as in `metropolis`. It does not go with `move`.
    verbose : int

    Returns
    -------
    scipy.optimize.OptimizeResult
        Besides ``x``, ``fun``, ``nfev`` and ``nit``: each chain's best, ``chain_x`` and
        ``chain_fun``; ``temperatures``; and ``history``, each chain's energy after each of them.
        If an exception or Ctrl-C ends the run, its ``partial_result`` holds the best so far.

    Examples
    --------
    >>> rastrigin = lambda x: (x**2 + 10 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)
    >>> minimize(rastrigin, [(-5, 5)] * 2, rng=0).fun < 1e-9
    True
    """
    generator = as_generator(rng)
    check_choice("proposal", proposal, ("walk", "uniform"))
    if (width is not None) + (proposal != "walk") + (move is not None) > 1:
        raise ValueError("Give at most one of move, width and proposal.")
    if n_chains is None:
        n_chains = len(x0) if np.ndim(x0) == 2 else 8
    n_chains = check_int("n_chains", n_chains)
    if move is None:
        walkers, probes = _in_box(energy, bounds, x0, n_chains, generator)
        if width is not None:
            walkers.widths[:], walkers.factor = check_width(width, walkers.n_dims)
            walkers.move, walkers.scan = "normal", "all"
        elif proposal == "uniform":
            walkers.move = "uniform"
    else:
        walkers, probes = _with_move(energy, bounds, x0, n_chains, move, generator)

    if temperatures is None:
        temperatures = _geometric(start_temperature, end_temperature, cooling, probes)
    elif start_temperature is not None or end_temperature is not None:
        raise ValueError("Give temperatures, or start_temperature and end_temperature, not both.")
    temperatures = check_temperatures("temperatures", temperatures)
    n_steps = 50 * walkers.n_dims if n_steps is None else check_int("n_steps", n_steps)
    record = Record(len(temperatures), n_steps, trace=np.empty((n_chains, len(temperatures))))
    best_points = walkers.best_points = walkers.points.copy()
    best_values = walkers.best_values = walkers.values.copy()
    walkers.schedule = 1 / temperatures
    walkers.restart(draw_key(generator))

    def result(finished: bool = False) -> optimize.OptimizeResult:
        assert record.trace is not None
        states = best_points.astype(float if move is None else np.asarray(x0).dtype)
        chain, n_stages = np.argmax(best_values), walkers.step // n_steps
        found = bool(np.isfinite(best_values[chain]))
        ending = "The schedule is complete." if found else "No point had a finite energy."
        return optimize.OptimizeResult(
            x=states[chain].copy(),
            fun=-float(best_values[chain]),
            success=finished and found,
            message=ending if finished else "The run was cut short.",
            nfev=len(probes) + n_chains * (1 + walkers.step),
            nit=n_stages,
            chain_x=states,
            chain_fun=-best_values,
            temperatures=temperatures[:n_stages],
            history=-record.trace[:, :n_stages],
        )

    try:
        with progress(len(temperatures) * n_steps, "Cooling", "step", verbose) as advance:
            walkers.run(record, advance, client)
        annealed = result(finished=True)
        if polish and move is None and annealed.success:
            _polish(annealed, walkers, _spread(probes))
    except BaseException as error:
        keep(error, result())
        raise
    return annealed


def _in_box(
    energy: Any, bounds: Any, x0: Any, n_chains: int, generator: np.random.Generator
) -> tuple[Walkers, np.ndarray]:
    """Walkers in a box, and minus the energies at random points of it."""
    if bounds is None:
        raise ValueError("Give the bounds of a box to search, or x0 and a move.")
    low, high = check_bounds(
        bounds, None if x0 is None else np.atleast_2d(x0).shape[1], finite=True
    )
    target = Target("energy", energy, len(low), sign=-1)
    points = generator.uniform(low, high, (max(N_PROBES, n_chains), len(low)))
    probes = _evaluate(target, points)
    if x0 is None:
        x0 = points[np.argsort(-probes, kind="stable")[:n_chains]]
    walkers = _walkers(target, x0, np.column_stack([low, high]), n_chains, "scale_free")
    walkers.widths[:], walkers.scan = high - low, "mixed"
    return walkers, probes


def _with_move(
    energy: Any, bounds: Any, x0: Any, n_chains: int, move: Any, generator: np.random.Generator
) -> tuple[Walkers, np.ndarray]:
    """Walkers that the user moves, and minus the energies along a walk that accepts every move."""
    if x0 is None:
        raise ValueError("A move needs x0, the state to start from.")
    x0 = np.asarray(x0)
    if x0.dtype.kind not in "biuf" or (x0.dtype.kind in "iu" and np.abs(x0).max(initial=0) > 2**53):
        raise ValueError(f"x0 must hold numbers that a float64 holds exactly, not {x0.dtype} ones.")
    target = Target("energy", energy, np.atleast_2d(x0).shape[1], sign=-1, dtype=x0.dtype)
    proposal = SymmetricMove(move, as_generator(draw_key(generator)), x0.dtype)
    walkers = _walkers(target, x0, bounds, n_chains, proposal)
    points, probes = walkers.points, []
    for _ in range(max(16, N_PROBES // n_chains)):
        moved = proposal(points.copy())[0]
        inside = ((walkers.low <= moved) & (moved <= walkers.high)).all(axis=1, keepdims=True)
        points = np.where(inside, moved, points)
        probes.append(_evaluate(target, points))
    return walkers, np.concatenate(probes)


def _walkers(target: Target, x0: Any, bounds: Any, n_chains: int, move: Any) -> Walkers:
    points, low, high = check_starts(x0, bounds)
    if len(points) not in (1, n_chains):
        raise ValueError(f"x0 has {len(points)} rows, but n_chains is {n_chains}.")
    points = points.repeat(n_chains // len(points), axis=0)
    return Walkers(
        target=target,
        points=points,
        values=_evaluate(target, points),
        widths=np.zeros_like(points),
        move=move,
        low=low,
        high=high,
    )


def _evaluate(target: Target, points: np.ndarray) -> np.ndarray:
    values = target(points)
    if not (values < np.inf).all():
        raise target.invalid(points[np.argmin(values < np.inf)])
    return values


def _spread(probes: np.ndarray) -> float:
    """How far energies vary, judged by the better half: the worse may be penalties."""
    levels = np.unique(probes[np.isfinite(probes)])
    return float(levels[-1] - levels[(len(levels) - 1) // 2]) if len(levels) > 1 else 1.0


def _geometric(
    start: float | None, end: float | None, cooling: float, probes: np.ndarray
) -> np.ndarray:
    cooling = check_real("cooling", cooling, 0, 1, "()")
    if end is not None:
        end = check_real("end_temperature", end, ends="()")
    if start is None:
        start = max(0.2 * _spread(probes), end or 0)
    start = check_real("start_temperature", start, end or 0, ends="[)" if end else "()")
    n_stages = 1 + int(math.log((end or 1e-4 * start) / start) / math.log(cooling) + 1e-9)
    return start * cooling ** np.arange(
        check_int("The number of temperatures", n_stages, 1, MAX_STAGES)
    )


def _polish(result: optimize.OptimizeResult, walkers: Walkers, unit: float) -> None:
    """L-BFGS-B, scaled to the box and to the energies. A gradient is one call of the function."""
    low, high, n_dims = walkers.low, walkers.high, walkers.n_dims
    annealed, shifts = (
        result.fun,
        1e-7 * np.vstack([np.zeros(n_dims), np.eye(n_dims), -np.eye(n_dims)]),
    )

    def value_and_slope(place: np.ndarray) -> tuple[float, np.ndarray]:
        points = (low + (high - low) * (place + shifts)).clip(low, high)
        energies = -_evaluate(walkers.target, points)
        result.nfev += len(points)
        if energies.min() < result.fun:
            result.x, result.fun = points[energies.argmin()], float(energies.min())
        if not np.isfinite(energies).all():  # against a wall: report a rise, to turn it back
            return 1.0, np.zeros(n_dims)
        spans = np.diagonal(points[1 : n_dims + 1] - points[n_dims + 1 :]) / (high - low)
        rises = energies[1 : n_dims + 1] - energies[n_dims + 1 :]
        return (energies[0] - annealed) / unit, rises / np.maximum(spans, 1e-8) / unit

    with single_thread_blas():
        optimize.minimize(
            value_and_slope,
            (result.x - low) / (high - low),
            jac=True,
            method="L-BFGS-B",
            bounds=optimize.Bounds(0, 1),
            options={"ftol": 1e-17, "gtol": 1e-12, "maxfun": 200 + 20 * n_dims},
        )
