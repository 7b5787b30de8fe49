"""The dynamics of a Hopfield network, on many probes at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fastrbm._core.saveable import Saveable
from fastrbm._core.slices import Advance
from fastrbm._core.threads import map_blocks
from fastrbm._native.spins import Graph
from fastrbm.spins.chains import Chains, batches
from fastrbm.spins.graph import (
    DENSE_FORMS,
    ROUNDING,
    coupling_energies,
    coupling_graph,
    field_bounds,
    float_unit,
    pattern_graph,
)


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
    def _rounded(self) -> tuple[np.ndarray, float, np.ndarray | float]:
        """The matrix as floats, the unit that they are in, and the fields that may be rounding."""
        if self.are_patterns:  # products are whole numbers, which float32 holds up to 2^24
            floats = self.matrix.astype(np.float32 if self.matrix.size < 2**24 else float)
            return floats, 1 / floats.shape[1], 0.0
        reach = field_bounds(self.matrix, np.zeros(len(self.matrix)))[1]
        unit = float_unit(reach)
        floats = np.multiply(self.matrix, 1 / unit, out=np.empty(self.matrix.shape, np.float32))
        return floats, unit, (ROUNDING * reach / unit).astype(np.float32)

    def graph(self, n_chains: int) -> Graph:
        if self.are_patterns:
            return pattern_graph(self.matrix)
        # These forms visit the units in their order.
        return coupling_graph(self.matrix, np.zeros(len(self.matrix)), n_chains, -1, DENSE_FORMS)

    def each_block(self, function: Callable[..., Any], *arrays: np.ndarray) -> Iterator[Any]:
        """`function` of runs of the arrays' rows, whose products are small and quick."""
        floats, n_rows = self._rounded[0], len(arrays[0])
        step = max(1, int(min(1e9 / floats.size, max(128, 2**17 / max(floats.shape)))))
        return map_blocks(
            lambda start: function(*(rows[start : start + step] for rows in arrays)),
            range(0, n_rows, step),
            n_rows * floats.size / 4,
        )

    def products(self, spins: np.ndarray) -> np.ndarray:
        floats = self._rounded[0]
        return spins.astype(floats.dtype) @ floats.T

    def fields(self, spins: np.ndarray) -> np.ndarray:
        """In the unit of `_rounded`."""
        fields, floats = self.products(spins), self._rounded[0]
        if self.are_patterns:
            fields = fields @ floats
            fields -= spins * floats.dtype.type(len(floats))
        return fields

    def flips(self, spins: np.ndarray, thresholds: np.ndarray | None = None) -> np.ndarray:
        """Where a spin times its field is below a threshold, or else below 0 beyond rounding."""
        _, unit, slack = self._rounded
        return self.fields(spins) * spins < (-slack if thresholds is None else thresholds / unit)

    def energies(self, spins: np.ndarray) -> np.ndarray:
        if not self.are_patterns:
            return -coupling_energies(self.matrix, np.zeros(len(self.matrix)), spins)
        n_patterns, n_units = self.matrix.shape
        blocks = self.each_block(self.products, spins)
        squares = np.concatenate([np.square(block, dtype=float).sum(axis=1) for block in blocks])
        return (n_patterns - squares / n_units) / 2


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
        guesses = couplings.each_block(lambda rows: couplings.fields(rows) > 0, spins)
        np.copyto(spins, 2 * np.concatenate(list(guesses)).view(np.int8) - 1, where=spins == 0)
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
        clamped = None if held is None else held[rows]
        chains = Chains(graph, stop - start, dynamics.key, start, spins[rows], clamped)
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
    generator, temperature = np.random.default_rng(dynamics.key), dynamics.temperature
    step = max(1, 2**22 // spins.shape[1])
    for start in range(0, len(spins), step):
        states = spins[start : start + step]
        moving, last_flips = np.arange(len(states)), np.zeros(states.shape, bool)
        n_sweeps, cycled = np.zeros(len(states), int), np.zeros(len(states), bool)
        energies = [couplings.energies(states)] if dynamics.traced else []
        for _ in range(dynamics.max_sweeps):
            now = states[moving]
            noise = [generator.logistic(0, temperature / 2, now.shape)] if temperature else []
            flips = np.concatenate(list(couplings.each_block(couplings.flips, now, *noise)))
            if held is not None:
                flips &= held[start + moving] == 0
            states[moving] = now * (1 - 2 * flips.view(np.int8))
            moved = flips.any(axis=1) | (temperature > 0)
            n_sweeps[moving] += moved
            if not temperature:
                cycled[moving] = moved & (flips == last_flips).all(axis=1)
            if dynamics.traced:
                energies.append(couplings.energies(states))
            goes_on = moved & ~cycled[moving]
            moving, last_flips = moving[goes_on], flips[goes_on]
            if not len(moving):
                break
        yield Course(n_sweeps, cycled, energies)
