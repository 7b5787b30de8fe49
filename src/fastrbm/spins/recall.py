"""The dynamics of a Hopfield network, on many probes at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import NamedTuple

import numpy as np

from fastrbm._core.saveable import Saveable
from fastrbm._core.slices import Advance
from fastrbm._core.threads import map_blocks
from fastrbm.spins.chains import Chains, batches
from fastrbm.spins.synapses import Synapses


@dataclass(frozen=True, eq=False)
class Recall(Saveable):
    """The course of a recall, with a row for each probe.

    Attributes
    ----------
    states : ndarray of shape (n_probes, n_units)
    n_sweeps : ndarray of int
        The sweeps that changed the state.
    converged, cycled : ndarray of bool
        Whether the state is a fixed point, or one of a 2-cycle. Neither at a temperature above 0.
    energies : ndarray of shape (n_probes, longest run + 1)
        At the start and after each sweep. A probe that has stopped repeats its last energy.
    """

    states: np.ndarray
    n_sweeps: np.ndarray
    converged: np.ndarray
    cycled: np.ndarray
    energies: np.ndarray


class Dynamics(NamedTuple):
    update: str
    temperature: float
    max_sweeps: int
    key: int
    traced: bool


class Course(NamedTuple):
    """How a batch of probes settled."""

    n_sweeps: np.ndarray
    cycled: np.ndarray
    energies: list[np.ndarray]


def settle(
    synapses: Synapses, spins: np.ndarray, clamp: bool, dynamics: Dynamics, advance: Advance
) -> Recall:
    """Run the dynamics on `spins`, in place."""
    held = spins.copy() if clamp else None
    if np.count_nonzero(spins) < spins.size:
        guesses = synapses.each_block(lambda rows: synapses.fields(rows) > 0, spins)
        np.copyto(spins, 2 * np.concatenate(list(guesses)).view(np.int8) - 1, where=spins == 0)
    run = _in_turn if dynamics.update == "asynchronous" else _all_at_once
    courses = []
    for course in run(synapses, spins, held, dynamics):
        courses.append(course)
        advance(len(course.n_sweeps))
    n_sweeps = np.concatenate([course.n_sweeps for course in courses])
    cycled = np.concatenate([course.cycled for course in courses])
    energies = np.empty((len(spins), n_sweeps.max() + 1 if dynamics.traced else 0))
    for sweep in range(energies.shape[1]):
        energies[:, sweep] = np.concatenate(
            [course.energies[min(sweep, len(course.energies) - 1)] for course in courses]
        )
    return Recall(spins, n_sweeps, (n_sweeps < dynamics.max_sweeps) & ~cycled, cycled, energies)


def _in_turn(
    synapses: Synapses, spins: np.ndarray, held: np.ndarray | None, dynamics: Dynamics
) -> Iterator[Course]:
    graph = synapses.graph(len(spins))
    step = 1 if dynamics.traced else dynamics.max_sweeps
    for start, stop in batches(graph, 0, len(spins)):
        rows = slice(start, stop)
        clamped = None if held is None else held[rows]
        chains = Chains(graph, stop - start, dynamics.key, start, spins[rows], clamped)
        energies = [synapses.energies(chains.spins)] if dynamics.traced else []
        for n_done in range(step, dynamics.max_sweeps + 1, step):
            if dynamics.temperature:
                chains.hold(dynamics.temperature, step)
                n_sweeps = np.full(stop - start, n_done)
            else:
                n_sweeps = chains.descend(step)
            if n_sweeps.max() < n_done:
                break
            if dynamics.traced:
                energies.append(synapses.energies(chains.spins))
        spins[rows] = chains.spins
        yield Course(n_sweeps.copy(), np.zeros(stop - start, bool), energies)


def _all_at_once(
    synapses: Synapses, spins: np.ndarray, held: np.ndarray | None, dynamics: Dynamics
) -> Iterator[Course]:
    step = synapses.block_size
    blocks = [slice(start, start + step) for start in range(0, len(spins), step)]
    for first in range(0, len(blocks), 16):
        going = runs = [
            _Lockstep(
                synapses, spins[rows], None if held is None else held[rows], dynamics, rows.start
            )
            for rows in blocks[first : first + 16]
        ]
        while going:
            work = sum(len(run.moving) for run in going) * synapses.floats.size
            going = list(compress(going, list(map_blocks(_Lockstep.go_on, going, work))))
        for run in runs:
            yield run.course


class _Lockstep:
    """Synchronous sweeps of some states, in place.

    With symmetric weights and no noise, they end in a fixed point or a 2-cycle (Goles 1980).
    """

    def __init__(
        self,
        synapses: Synapses,
        states: np.ndarray,
        held: np.ndarray | None,
        dynamics: Dynamics,
        first: int,
    ) -> None:
        self.synapses, self.states, self.held, self.dynamics = synapses, states, held, dynamics
        self.moving, self.last_flips = np.arange(len(states)), np.zeros(states.shape, bool)
        self.course = Course(np.zeros(len(states), int), np.zeros(len(states), bool), [])
        self.n_left = dynamics.max_sweeps
        if dynamics.temperature:
            self.generator = np.random.default_rng([dynamics.key, first])
        self._trace()

    def go_on(self) -> bool:
        """Take a few sweeps, and say whether there are more to take."""
        for _ in range(min(4, self.n_left)):
            self._sweep()
            self._trace()
            if not len(self.moving):
                return False
        return self.n_left > 0

    def _sweep(self) -> None:
        moving, temperature = self.moving, self.dynamics.temperature
        now = self.states[moving]
        noise = self.generator.logistic(0, temperature / 2, now.shape) if temperature else None
        flips = self.synapses.flips(now, noise)
        if self.held is not None:
            flips &= self.held[moving] == 0
        self.states[moving] = now * (1 - 2 * flips.view(np.int8))
        moved = flips.any(axis=1) | (temperature > 0)
        self.course.n_sweeps[moving] += moved
        if not temperature:
            self.course.cycled[moving] = moved & (flips == self.last_flips).all(axis=1)
        goes_on = moved & ~self.course.cycled[moving]
        self.moving, self.last_flips, self.n_left = moving[goes_on], flips[goes_on], self.n_left - 1

    def _trace(self) -> None:
        if self.dynamics.traced:
            self.course.energies.append(self.synapses.energies(self.states))
