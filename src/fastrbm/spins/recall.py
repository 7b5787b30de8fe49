"""The dynamics of a Hopfield network, on many probes at once."""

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

    @property
    def may_cycle(self) -> bool:
        """Without noise, synchronous updates end in a fixed point or a 2-cycle (Goles 1980)."""
        return self.update == "synchronous" and not self.temperature


class Course(NamedTuple):
    """How a batch of probes settled."""

    n_sweeps: np.ndarray
    cycled: np.ndarray
    energies: list[np.ndarray]


def settle(
    synapses: Synapses, spins: np.ndarray, clamp: bool, dynamics: Dynamics, advance: Advance
) -> list[Course]:
    """Run the dynamics on `spins`, in place. The courses are kept only if they are traced."""
    held = spins.copy() if clamp else None
    if not is_known(spins):
        _guess(synapses, spins)
    graph, landmarks = synapses.prepared(
        spins, _forms(spins.shape[1], dynamics), dynamics.temperature
    )
    courses = []
    for start, stop in batches(graph, 0, len(spins)):
        rows = slice(start, stop)
        clamped = None if held is None else held[rows]
        chains = Chains(graph, stop - start, dynamics.key, start, spins[rows], clamped)
        if landmarks:
            chains.state.head_for(landmarks)
        if dynamics.update == "synchronous":
            chains.state.synchronize()
        if dynamics.traced:
            courses.append(_step_by_step(synapses, chains, dynamics))
        elif dynamics.may_cycle:
            _step_by_step(synapses, chains, dynamics)
        else:
            _sweep(chains, dynamics.temperature, dynamics.max_sweeps)
        spins[rows] = chains.spins
        advance(stop - start)
    return courses


def joined(states: np.ndarray, courses: list[Course], max_sweeps: int) -> Recall:
    n_sweeps = np.concatenate([course.n_sweeps for course in courses])
    cycled = np.concatenate([course.cycled for course in courses])
    energies = np.empty((len(states), n_sweeps.max() + 1))
    for sweep in range(energies.shape[1]):
        energies[:, sweep] = np.concatenate(
            [course.energies[min(sweep, len(course.energies) - 1)] for course in courses]
        )
    return Recall(states, n_sweeps, (n_sweeps < max_sweeps) & ~cycled, cycled, energies)


def is_known(spins: np.ndarray) -> bool:
    return bool(np.count_nonzero(spins) == spins.size)


def _guess(synapses: Synapses, spins: np.ndarray) -> None:
    """Give each unknown spin the sign of its field from the known ones."""

    def fill(rows: np.ndarray) -> None:
        rows += (2 * (synapses.fields(rows) > 0).view(np.int8) - 1) * (rows == 0).view(np.int8)

    step = max(1, min(10**9 // synapses.size, max(128, 2**17 // spins.shape[1])))
    blocks = [spins[start : start + step] for start in range(0, len(spins), step)]
    list(map_blocks(fill, blocks, len(spins) * synapses.size / 4))


def _forms(n_units: int, dynamics: Dynamics) -> tuple[str, ...]:
    """Cached fields suit a descent, in which few units flip, unless there are few units."""
    in_lanes = dynamics.update == "asynchronous" and (dynamics.temperature or n_units < 40)
    return DENSE_FORMS if in_lanes else ("dense",)


def _sweep(chains: Chains, temperature: float, n_sweeps: int) -> None:
    if temperature:
        chains.hold(temperature, n_sweeps)
        chains.state.n_moves[:] = chains.n_sweeps
    else:
        chains.descend(n_sweeps)


def _step_by_step(synapses: Synapses, chains: Chains, dynamics: Dynamics) -> Course:
    spins, n_moves = chains.spins, chains.state.n_moves
    cycled, earlier = np.zeros(len(spins), bool), np.zeros((2, *spins.shape), np.int8)
    earlier[0] = spins  # row k % 2 holds the moving chains after sweep k
    energies = [synapses.energies(spins)] if dynamics.traced else []
    for n_done in range(1, dynamics.max_sweeps + 1):
        _sweep(chains, dynamics.temperature, 1)
        if chains.state.is_settled(n_done):
            break
        if dynamics.traced:
            energies.append(synapses.energies(spins))
        if dynamics.may_cycle:
            chains.state.stop_cycles(earlier[n_done % 2], n_done, cycled.view(np.uint8))
    return Course(n_moves + cycled, cycled, energies)
