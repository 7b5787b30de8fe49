"""Chains of spins on a graph, run in slices that Ctrl-C can come between."""

from collections.abc import Iterator

import numpy as np

from fastrbm._core.slices import FIRST_SLICE, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.spins import ChainState, Graph

BATCH_WORK = 2**21  # cycles of a sweep, unless it takes more to fill the threads
SWAP_INTERVAL = 4  # sweeps between two rounds of replica exchange


def batches(graph: Graph, start: int, stop: int, n_rungs: int = 1) -> Iterator[tuple[int, int]]:
    """Cut ladders `start` to `stop` into batches that fill every thread but are quick to sweep."""
    if (stop - start) * n_rungs * max(graph.work, 128) <= BATCH_WORK:
        yield start, stop
        return
    team = {"sparse": 1, "in place": 1, "sparse lanes": 16}.get(graph.form, 32)
    if graph.form == "dense":  # a team shares each pass over the couplings
        team = min(1 + 3 * 10**8 // (1 + graph.n_units**2), 64)
    fill = team * n_threads()
    size = max(1, fill * max(1, int(BATCH_WORK / max(graph.work, 128) / fill)) // n_rungs)
    for first in range(start, stop, size):
        yield first, min(first + size, stop)


class Chains:
    """Chains number `first` onward, whose random streams are named by `key` and their numbers.

    They start from `spins`, or at random. Units are clamped to `held` where that is not 0. With
    a `ladder` of factors on the temperature, each run of `len(ladder)` chains trades them.
    """

    def __init__(
        self,
        graph: Graph,
        n_chains: int,
        key: int,
        first: int = 0,
        spins: np.ndarray | None = None,
        held: np.ndarray | None = None,
        ladder: np.ndarray | None = None,
    ) -> None:
        self.state = ChainState(graph, n_chains, first)
        self.spins = self.state.spins
        self.key, self.n_sweeps = key, 0
        self.work = 4 * graph.work * n_chains  # scalar operations of a sweep, at four a cycle
        self.n_rungs = 1 if ladder is None else len(ladder)
        self.state.begin(spins, held, key ^ 1)
        if ladder is not None:
            self.state.heats.reshape(-1, self.n_rungs)[:] = ladder

    def sweep(self, rule: str, temperatures: np.ndarray) -> None:
        """One sweep at each temperature, in one go."""
        threads = self._threads(len(temperatures))
        if self.n_rungs == 1:
            self.state.sweep(rule, self.key, self.n_sweeps, temperatures, threads)
            self.n_sweeps += len(temperatures)
            return
        while len(temperatures):
            size = SWAP_INTERVAL - self.n_sweeps % SWAP_INTERVAL
            part, temperatures = temperatures[:size], temperatures[size:]
            self.state.sweep(rule, self.key, self.n_sweeps, part, threads)
            self.n_sweeps += len(part)
            if size == len(part):
                self.state.exchange(
                    self.n_rungs, part[-1], self.key, self.n_sweeps // SWAP_INTERVAL
                )

    def run(self, rule: str, temperatures: np.ndarray) -> None:
        """`sweep`, in slices."""
        for start, stop in slices(len(temperatures), self.work):
            self.sweep(rule, temperatures[start:stop])

    def hold(self, temperature: float, n_sweeps: int) -> None:
        """Heat-bath sweeps at one temperature."""
        for start, stop in slices(n_sweeps, self.work):
            self.sweep("heat-bath", np.full(stop - start, float(temperature)))

    def draws(self, temperature: float, n_draws: int, thin: int) -> Iterator[np.ndarray]:
        """The spins at the foot of each ladder after every `thin` sweeps, some draws at a time."""
        work = self.work * thin
        if self.n_rungs > 1 or work > FIRST_SLICE:
            for _ in range(n_draws):
                self.hold(temperature, thin)
                yield np.ascontiguousarray(self.spins[None, self.state.heats == 1])
            return
        for start, stop in slices(n_draws, work, stretch=0.2):
            draws = np.empty((stop - start, *self.spins.shape), np.int8)
            temperatures = np.full(thin * len(draws), temperature)
            threads = self._threads(len(temperatures))
            self.state.sweep("heat-bath", self.key, self.n_sweeps, temperatures, threads, draws)
            self.n_sweeps += len(temperatures)
            yield draws

    def _threads(self, n_sweeps: int) -> int:
        return n_threads(self.work * min(n_sweeps, SWAP_INTERVAL if self.n_rungs > 1 else 100))

    def descend(self, max_sweeps: int) -> None:
        """Flip what lowers the energy until nothing does.

        Chains that descend take no sweeps of another rule.
        """
        for start, stop in slices(max_sweeps, self.work):
            self.sweep("threshold", np.zeros(stop - start))
            if self.state.is_settled(self.n_sweeps):
                break
