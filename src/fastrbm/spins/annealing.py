"""Simulated annealing and parallel tempering of Ising models."""

import math
import time
from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from fastrbm._core.cluster import spread
from fastrbm._core.parameters import check_int, check_real
from fastrbm._core.saveable import Saveable
from fastrbm._core.seeds import Keys, Seed
from fastrbm._core.slices import Advance, progress, slices
from fastrbm._core.tempering import check_temperatures
from fastrbm._native.spins import Graph
from fastrbm.spins.chains import Chains, batches
from fastrbm.spins.coding import from_spins
from fastrbm.spins.ising import (
    Ising,
    check_model,
    minimised_energies,
    model_graph,
    read_clamp,
    read_states,
    spin_energies,
)
from fastrbm.spins.schedule import energy_gaps, find_schedule, temperatures_at

MAX_SWEEPS = 2**53
MAX_DESCENT = 10_000  # sweeps; a descent seldom takes twenty
LADDER = (0.05, 0.85)  # the part of a found schedule that parallel tempering spans


@dataclass(frozen=True, eq=False)
class Reads(Saveable):
    """What `anneal` found.

    Attributes
    ----------
    states : int8 ndarray of shape (n_reads, n_spins)
        In the model's coding, with columns in the order of `labels`.
    energies : ndarray of shape (n_reads,)
        In the model's terms: for a QUBO the objective, and for Max-Cut the cut.
    schedule : ndarray
        The temperatures, as `anneal` takes them.
    labels : list or None
    maximize : bool
    """

    states: np.ndarray
    energies: np.ndarray
    schedule: np.ndarray
    labels: list[Hashable] | None
    maximize: bool

    @property
    def best_read(self) -> int:
        return int(self.energies.argmax() if self.maximize else self.energies.argmin())

    @property
    def best_energy(self) -> float:
        return float(self.energies[self.best_read])

    @property
    def best_state(self) -> np.ndarray:
        return self.states[self.best_read]

    def __repr__(self) -> str:
        return f"<{len(self.states)} reads, best energy {self.best_energy:.10g}>"


def anneal(
    model: Ising,
    n_reads: int | None = None,
    n_sweeps: int | None = None,
    rng: Seed = None,
    *,
    schedule: Any = None,
    time_limit: float | None = None,
    initial_states: Any = None,
    clamp: Any = None,
    n_replicas: int = 1,
    keep_best: bool = True,
    descend: bool = True,
    client: Any = None,
    verbose: int = 0,
) -> Reads:
    """Look for the best states of a model, by Metropolis sweeps at falling temperatures.

    Parameters
    ----------
    model : Ising
    n_reads : int, optional
        Independent runs. By default 64, or one for each of several `initial_states`.
    n_sweeps : int, optional
        Visits to every spin in a read. By default 1,000, or as many as `time_limit` allows.
    rng : int or Generator, optional
    schedule : array-like, optional
        Temperatures in units of energy, spread evenly over the sweeps and joined geometrically:
        ``(hot, cold)``, or one a sweep, or any number between. By default found from the model.
    time_limit : float, optional
        Seconds. Cooling speeds up as needed to end in time, so a seed no longer fixes the result.
        Reads for which no time is left are not returned.
    initial_states : array-like, dict or list of dicts, optional
        One state for all reads, or one for each. By default random.
    clamp : dict or array-like, optional
        Spins to hold fixed: ``{label: value}``, or a state with NaN where a spin is free.
    n_replicas : int, default=1
        Above 1, each read is parallel tempering on this many temperatures from the schedule.
    keep_best : bool, default=True
        Take the best state that a read had at the end of any sweep, in place of its last.
    descend : bool, default=True
        End by flipping spins until no single flip improves the energy.
    client : dask.distributed.Client, optional
        Share the reads among its workers. The result is the same as without.
    verbose : int, default=0
        Show a progress bar.

    Returns
    -------
    Reads

    Raises
    ------
    KeyboardInterrupt
        On Ctrl-C. Its attribute `result` holds the reads so far, if any had begun here.

    Examples
    --------
    >>> ring = Ising.from_maxcut({(i, (i + 1) % 5): 1 for i in range(5)})
    >>> anneal(ring, rng=0).best_energy
    4.0
    """
    deadline = math.inf
    if time_limit is not None:
        deadline = time.perf_counter() + check_real("time_limit", time_limit, ends="()")
    if n_sweeps is None:
        n_sweeps = 1000 if time_limit is None else MAX_SWEEPS
    job = Annealing(
        model,
        n_reads,
        n_sweeps,
        rng,
        schedule=schedule,
        initial_states=initial_states,
        clamp=clamp,
        n_replicas=n_replicas,
        keep_best=keep_best,
        descend=descend,
    )
    with progress(job.n_reads, "Annealing", "read", verbose) as advance:
        seconds = deadline - time.perf_counter()
        if client is None:
            return job.run(0, job.n_reads, seconds, advance)
        parts = spread(client, partial(job.run, seconds=seconds), job.n_reads, advance)
    return replace(
        parts[0],
        states=np.concatenate([part.states for part in parts]),
        energies=np.concatenate([part.energies for part in parts]),
    )


class Annealing:
    """The checked settings of `anneal`, which can be pickled and can run any range of the reads.

    A read's result depends on its number, and not on which reads run with it.
    """

    def __init__(
        self,
        model: Ising,
        n_reads: int | None,
        n_sweeps: int,
        rng: Seed,
        *,
        schedule: Any = None,
        initial_states: Any = None,
        clamp: Any = None,
        n_replicas: int = 1,
        keep_best: bool = True,
        descend: bool = True,
    ) -> None:
        self.model, self.keep_best, self.descend = check_model(model), keep_best, descend
        self.n_sweeps = check_int("n_sweeps", n_sweeps, 0, MAX_SWEEPS)
        self.n_replicas = check_int("n_replicas", n_replicas, 1, 4096)
        self.starts = None
        if initial_states is not None:
            self.starts = read_states(model, initial_states, "initial_states")
        n_starts = 1 if self.starts is None else len(self.starts)
        if n_reads is None:
            n_reads = 64 if n_starts == 1 else n_starts
        self.n_reads = check_int("n_reads", n_reads, 1, (2**31 - 1) // self.n_replicas)
        if n_starts not in (1, self.n_reads):
            raise ValueError(f"There are {n_starts} initial_states for {n_reads} reads.")
        self.held = read_clamp(model, clamp)
        self.key = Keys(rng).draw()
        if schedule is not None:
            self.schedule = check_temperatures("schedule", schedule).copy()
            return
        self.schedule = find_schedule(energy_gaps(model, self.graph, self.key))
        if self.n_replicas > 1:
            self.schedule = temperatures_at(self.schedule, np.linspace(*LADDER, self.n_replicas))

    @cached_property
    def graph(self) -> Graph:
        return model_graph(self.model, self.n_reads * self.n_replicas)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "graph"}

    def run(
        self, start: int, stop: int, seconds: float = math.inf, advance: Advance | None = None
    ) -> Reads:
        """Reads `start` to `stop`, within so many seconds."""
        deadline = time.perf_counter() + seconds
        spins = np.empty((stop - start, self.model.n_spins), np.int8)
        n_done, chains = 0, None
        try:
            for first, last in batches(self.graph, start, stop, self.n_replicas):
                now = time.perf_counter()
                if n_done and now > deadline:
                    break
                chains = self._begin(first, last)
                n_shown, share = 0, (last - first) / (stop - first)
                for done in self._cool(chains, now + share * (deadline - now)):
                    if advance:
                        advance(int(done * (last - first)) - n_shown)
                        n_shown = int(done * (last - first))
                spins[n_done : last - start] = self._finish(chains, first)
                n_done, chains = last - start, None
        except KeyboardInterrupt as interrupt:
            found = [spins[:n_done], *([self._chosen(chains, True)] if chains else [])]
            if sum(map(len, found)):
                interrupt.result = self._reads(np.concatenate(found))  # type: ignore[attr-defined]
            raise
        return self._reads(spins[:n_done])

    def _begin(self, first: int, last: int) -> Chains:
        n_rungs, spins, ladder = self.n_replicas, None, None
        if self.starts is not None:
            spins = np.broadcast_to(self.starts, (self.n_reads, self.model.n_spins))[first:last]
            spins = np.repeat(spins, n_rungs, axis=0)
        if n_rungs > 1:
            ladder = np.sort(temperatures_at(self.schedule, np.linspace(0, 1, n_rungs)))
        n_chains = (last - first) * n_rungs
        chains = Chains(self.graph, n_chains, self.key, first * n_rungs, spins, self.held, ladder)
        if n_rungs > 1:
            chains.state.energies[:] = minimised_energies(self.model, chains.spins)
        chains.state.track_best()
        return chains

    def _cool(self, chains: Chains, deadline: float) -> Iterator[float]:
        """Run through the schedule, faster if the deadline asks for it; yield the share done."""
        n_sweeps, began = self.n_sweeps, time.perf_counter()
        done, pace = 0.0, 2.5e-10 * chains.work  # seconds a sweep, until one is timed
        for start, stop in slices(n_sweeps, chains.work):
            now = time.perf_counter()
            if start:
                pace = (now - began) / start
            if deadline == math.inf:
                shares = np.arange(start, stop) / (n_sweeps - 1) if n_sweeps > 1 else np.ones(1)
            else:
                n_left = max(1, int(min(n_sweeps - start, (deadline - now) / pace)))
                steps = np.arange(1, min(stop - start, n_left) + 1)
                shares = 1 - (1 - done) * (1 - steps / n_left)
            if self.n_replicas > 1:  # the ladder holds the temperatures
                chains.sweep("metropolis", np.ones(len(shares)))
            else:
                chains.sweep("metropolis", temperatures_at(self.schedule, shares))
            done = shares[-1]
            yield done
            if done == 1:
                return

    def _chosen(self, chains: Chains, best: bool) -> np.ndarray:
        """Of each read, the best state so far, or else the present state of the coldest replica."""
        state = chains.state
        spins, ranks = (state.best, state.best_energies) if best else (state.spins, state.heats)
        if self.n_replicas == 1:
            return spins
        winners = ranks.reshape(-1, self.n_replicas).argmin(axis=1)
        return spins[np.arange(0, len(spins), self.n_replicas) + winners]

    def _finish(self, chains: Chains, first: int) -> np.ndarray:
        spins = self._chosen(chains, self.keep_best)
        if not self.descend:
            return spins
        descent = Chains(self.graph, len(spins), self.key, first, spins, self.held)
        descent.descend(MAX_DESCENT)
        return descent.spins

    def _reads(self, spins: np.ndarray) -> Reads:
        model = self.model
        states, energies = from_spins(spins, model.off_value), spin_energies(model, spins)
        return Reads(states, energies, self.schedule, model.labels, model.maximize)
