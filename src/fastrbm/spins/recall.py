"""The dynamics of a Hopfield network, on many probes at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from fastrbm._core.saveable import Saveable
from fastrbm._core.slices import Advance
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.spins import Graph
from fastrbm.spins.chains import Chains, batches
from fastrbm.spins.graph import DENSE_FORMS, coupling_graph, field_bounds, pattern_graph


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


class Couplings:
    """The weights of a network, or the -1/+1 patterns that stand for them under Hebb's rule."""

    def __init__(self, matrix: np.ndarray, are_patterns: bool) -> None:
        self.matrix, self.are_patterns = matrix, are_patterns

    @cached_property
    def _floats(self) -> np.ndarray:
        """Products of patterns are whole numbers, which float32 holds exactly up to 2^24."""
        is_exact = self.are_patterns and self.matrix.size < 2**24
        return self.matrix.astype(np.float32 if is_exact else float, copy=False)

    @cached_property
    def slack(self) -> np.ndarray | float:
        """The largest field that may be rounding error."""
        if self.are_patterns:
            return 0.0
        return 1e-13 * field_bounds(self.matrix, np.zeros(len(self.matrix)))[1]

    def graph(self, n_chains: int) -> Graph:
        if self.are_patterns:
            return pattern_graph(self.matrix)
        # These forms visit the units in their order.
        return coupling_graph(self.matrix, np.zeros(len(self.matrix)), n_chains, -1, DENSE_FORMS)

    def blocks(self, n_rows: int) -> list[slice]:
        """Runs of rows whose products are small and quick."""
        step = int(np.clip(min(2e9 / self.matrix.size, 2**20 / max(self.matrix.shape)), 1, 512))
        return [slice(start, start + step) for start in range(0, n_rows, step)]

    def products(self, spins: np.ndarray) -> np.ndarray:
        with single_thread_blas():
            return spins.astype(self._floats.dtype) @ self._floats.T

    def fields(self, spins: np.ndarray) -> np.ndarray:
        if not self.are_patterns:
            return self.products(spins)
        n_patterns, n_units = self.matrix.shape
        with single_thread_blas():
            fields = self.products(spins) @ self._floats
        fields -= spins * fields.dtype.type(n_patterns)
        return fields / n_units

    def energies(self, spins: np.ndarray) -> np.ndarray:
        energies, (n_patterns, n_units) = np.empty(len(spins)), self.matrix.shape
        for rows in self.blocks(len(spins)):
            products = self.products(spins[rows]).astype(float, copy=False)
            if self.are_patterns:
                energies[rows] = (n_patterns - np.square(products).sum(axis=1) / n_units) / 2
            else:
                energies[rows] = -(products * spins[rows]).sum(axis=1) / 2
        return energies


class Course(NamedTuple):
    """How a batch of probes settled."""

    n_sweeps: np.ndarray
    cycled: np.ndarray
    energies: list[np.ndarray]


def settle(
    couplings: Couplings, spins: np.ndarray, clamp: bool, dynamics: Dynamics, advance: Advance
) -> Recall:
    """Run the dynamics on `spins`, in place."""
    held = spins.copy() if clamp else None
    if np.count_nonzero(spins) < spins.size:
        for rows in couplings.blocks(len(spins)):
            guess = np.where(couplings.fields(spins[rows]) > 0, np.int8(1), np.int8(-1))
            np.copyto(spins[rows], guess, where=spins[rows] == 0)
    run = _in_turn if dynamics.update == "asynchronous" else _all_at_once
    courses = []
    for course in run(couplings, spins, held, dynamics):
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
    couplings: Couplings, spins: np.ndarray, held: np.ndarray | None, dynamics: Dynamics
) -> Iterator[Course]:
    graph = couplings.graph(len(spins))
    step = 1 if dynamics.traced else dynamics.max_sweeps
    for start, stop in batches(graph, 0, len(spins)):
        rows = slice(start, stop)
        chains = Chains(
            graph,
            stop - start,
            dynamics.key,
            start,
            spins[rows],
            None if held is None else held[rows],
        )
        energies = [couplings.energies(chains.spins)] if dynamics.traced else []
        for n_done in range(step, dynamics.max_sweeps + 1, step):
            if dynamics.temperature:
                chains.hold(dynamics.temperature, step)
                n_sweeps = np.full(stop - start, n_done)
            else:
                n_sweeps = chains.descend(step)
            if n_sweeps.max() < n_done:
                break
            if dynamics.traced:
                energies.append(couplings.energies(chains.spins))
        spins[rows] = chains.spins
        yield Course(n_sweeps.copy(), np.zeros(stop - start, bool), energies)


def _all_at_once(
    couplings: Couplings, spins: np.ndarray, held: np.ndarray | None, dynamics: Dynamics
) -> Iterator[Course]:
    """With symmetric weights and no noise, these end in a fixed point or a 2-cycle (Goles 1980)."""
    generator = np.random.default_rng(dynamics.key)
    for rows in couplings.blocks(len(spins)):
        states = spins[rows]
        moving, last_flips = np.arange(len(states)), np.zeros(states.shape, bool)
        n_sweeps, cycled = np.zeros(len(states), int), np.zeros(len(states), bool)
        energies = [couplings.energies(states)] if dynamics.traced else []
        for _ in range(dynamics.max_sweeps):
            now, limit = states[moving], -couplings.slack
            if dynamics.temperature:
                limit = generator.logistic(0, dynamics.temperature / 2, now.shape)
            flips = couplings.fields(now) * now < limit
            if held is not None:
                flips &= held[rows][moving] == 0
            states[moving] = now * (1 - 2 * flips.view(np.int8))
            moved = flips.any(axis=1) | (dynamics.temperature > 0)
            n_sweeps[moving] += moved
            if not dynamics.temperature:
                cycled[moving] = moved & (flips == last_flips).all(axis=1)
            if dynamics.traced:
                energies.append(couplings.energies(states))
            goes_on = moved & ~cycled[moving]
            moving, last_flips = moving[goes_on], flips[goes_on]
            if not len(moving):
                break
        yield Course(n_sweeps, cycled, energies)
