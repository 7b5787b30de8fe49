"""Parallel tempering: ladders of chains that lead from independent units to the machine."""

import numpy as np

from fastrbm._core.seeds import draw_key
from fastrbm._core.tempering import respace
from fastrbm._native.layer import Source
from fastrbm.boltzmann.machine import Fields, Machine
from fastrbm.boltzmann.sources import take
from fastrbm.boltzmann.units import variance_near

MAX_RUNGS = 32
SWEEP = np.array([[1.0, 0.0], [1.0, 1.0]])  # at each chain's own beta; measures its energy


def count_rungs(machine: Machine, visible_mean: np.ndarray, hidden_mean: np.ndarray) -> int:
    """Rungs swap well if their betas differ by about 1 / (the spread of the energy)."""
    variances = (
        variance_near(machine.visible, visible_mean),
        variance_near(machine.hidden, hidden_mean),
    )
    spread = np.einsum("i,j,ij->", *variances, np.square(machine.weights)) ** 0.5
    return int(np.clip(2 + 1.5 * spread, 4, MAX_RUNGS))


class Ladders:
    """Rung 0 has beta 1. Chains stay where they are in memory, and swap their betas.

    Attributes
    ----------
    holders : ndarray of shape (n_rungs, n_ladders)
        The chain on each rung.
    """

    def __init__(
        self,
        machine: Machine,
        base: Fields,
        betas: np.ndarray,
        n_ladders: int,
        generator: np.random.Generator,
    ) -> None:
        self.betas, self.generator = betas, generator
        self.holders = np.arange(len(betas) * n_ladders).reshape(len(betas), n_ladders)
        self.chains = machine.chains(self.holders.size, draw_key(generator), base)
        self.n_swapped, self.n_sweeps = np.zeros(len(betas) - 1), 0

    def anneal(self, n_sweeps: int) -> None:
        """Raise each chain from beta 0 to that of its rung."""
        self.chains.betas[self.holders] = self.betas[:, None]
        self.chains.anneal(n_sweeps, 0, 1)

    def sweep(self, n_sweeps: int) -> None:
        if len(self.betas) == 1:
            self.chains.anneal(n_sweeps, 1, 1)
            return
        for _ in range(n_sweeps):
            self.chains.betas[self.holders], self.chains.gains[:] = self.betas[:, None], 0
            self.chains.advance(2, SWEEP)
            self._swap(slice(self.n_sweeps % 2, -1, 2), slice(self.n_sweeps % 2 + 1, None, 2))
            self.n_sweeps += 1

    def _swap(self, colder: slice, hotter: slice) -> None:
        cold, hot, gains = self.holders[colder], self.holders[hotter], self.chains.gains
        log_ratios = (self.betas[colder] - self.betas[hotter])[:, None] * (gains[hot] - gains[cold])
        swaps = log_ratios > -self.generator.standard_exponential(cold.shape)
        cold[swaps], hot[swaps] = hot[swaps], cold[swaps]
        self.n_swapped[colder.start :: 2] += swaps.sum(axis=1)

    def even_betas(self) -> np.ndarray:
        """Betas that would have swapped equally often in the sweeps since the last call."""
        if self.n_sweeps < 2:
            return self.betas
        rates = self.n_swapped / (self.n_sweeps / 2 * self.holders.shape[1])
        self.n_swapped, self.n_sweeps = np.zeros_like(rates), 0
        return respace(self.betas, rates)

    def by_rung(self, states: Source) -> np.ndarray:
        return take(states, self.holders.ravel()).reshape(*self.holders.shape, -1)
