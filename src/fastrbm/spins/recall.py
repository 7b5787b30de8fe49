"""The dynamics of a Hopfield network, on many probes at once."""

from collections import deque
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fastrbm._core.saveable import Saveable
from fastrbm._core.slices import Advance
from fastrbm._core.threads import map_blocks
from fastrbm.spins.chains import Chains, batches
from fastrbm.spins.graph import DENSE_FORMS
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
        _guess(synapses, spins)
    graph, courses = synapses.graph(_forms(spins.shape[1], dynamics), len(spins)), []
    for start, stop in batches(graph, 0, len(spins)):
        rows = slice(start, stop)
        clamped = None if held is None else held[rows]
        chains = Chains(graph, stop - start, dynamics.key, start, spins[rows], clamped)
        courses.append(_run(synapses, chains, dynamics))
        spins[rows] = chains.spins
        advance(stop - start)
    n_sweeps = np.concatenate([course.n_sweeps for course in courses])
    cycled = np.concatenate([course.cycled for course in courses])
    energies = np.empty((len(spins), n_sweeps.max() + 1 if dynamics.traced else 0))
    for sweep in range(energies.shape[1]):
        energies[:, sweep] = np.concatenate(
            [course.energies[min(sweep, len(course.energies) - 1)] for course in courses]
        )
    return Recall(spins, n_sweeps, (n_sweeps < dynamics.max_sweeps) & ~cycled, cycled, energies)


def _guess(synapses: Synapses, spins: np.ndarray) -> None:
    """Give each unknown spin the sign of its field from the known ones."""

    def fill(rows: np.ndarray) -> None:
        np.copyto(rows, 2 * (synapses.fields(rows) > 0).view(np.int8) - 1, where=rows == 0)

    step = max(1, min(10**9 // synapses.size, max(128, 2**17 // spins.shape[1])))
    blocks = [spins[start : start + step] for start in range(0, len(spins), step)]
    list(map_blocks(fill, blocks, len(spins) * synapses.size / 4))


def _forms(n_units: int, dynamics: Dynamics) -> tuple[str, ...]:
    """Cached fields suit a descent, in which few units flip, unless there are few units."""
    in_lanes = dynamics.update == "asynchronous" and (dynamics.temperature or n_units < 40)
    return DENSE_FORMS if in_lanes else ("dense",)


def _run(synapses: Synapses, chains: Chains, dynamics: Dynamics) -> Course:
    """Without noise, synchronous updates end in a fixed point or a 2-cycle (Goles 1980)."""
    spins, n_moves = chains.spins, chains.state.n_moves
    if dynamics.update == "synchronous":
        chains.state.synchronize()
    may_cycle = dynamics.update == "synchronous" and not dynamics.temperature
    step = 1 if dynamics.traced or may_cycle else dynamics.max_sweeps
    cycled, earlier = np.zeros(len(spins), bool), deque([spins.copy()] if may_cycle else [], 2)
    energies = [synapses.energies(spins)] if dynamics.traced else []
    for n_done in range(step, dynamics.max_sweeps + 1, step):
        if dynamics.temperature:
            chains.hold(dynamics.temperature, step)
            n_moves[:] = n_done
        else:
            chains.descend(step)
        if n_moves.max() < n_done:
            break
        if dynamics.traced:
            energies.append(synapses.energies(spins))
        if may_cycle:
            is_back = (n_moves == n_done) & (spins == earlier[0]).all(axis=1)
            cycled |= is_back
            n_moves -= is_back  # as if this sweep had flipped nothing, which stops the chain
            earlier.append(spins.copy())
    return Course(n_moves + cycled, cycled, energies)
