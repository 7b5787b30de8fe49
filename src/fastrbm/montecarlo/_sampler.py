"""What Metropolis and Gibbs chains have in common: a state, a step count and a record."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from fastrbm._core.seeds import draw_key
from fastrbm._core.slices import Advance, slices


class Record(NamedTuple):
    """A run of `n_draws * thin` steps, and where every `thin`-th step goes."""

    n_draws: int
    thin: int = 1
    draws: np.ndarray | None = None  # (chain, draw, dim)
    trace: np.ndarray | None = None  # (chain, draw): the log-densities


@dataclass(kw_only=True, eq=False)
class Sampler(ABC):
    """Chains `first_chain` and on, in a box. In C, (key, chain, step) names the random numbers."""

    points: np.ndarray
    low: np.ndarray
    high: np.ndarray
    key: int = 0
    first_chain: int = 0
    step: int = 0

    PER_CHAIN: ClassVar[tuple[str, ...]] = ("points",)

    @property
    def n_chains(self) -> int:
        return len(self.points)

    @property
    def n_dims(self) -> int:
        return self.points.shape[1]

    @property
    def acceptance_rate(self) -> np.ndarray:
        return np.ones(self.n_chains)

    @property
    def swap_rate(self) -> np.ndarray:
        return np.empty(0)

    @property
    @abstractmethod
    def work(self) -> float:
        """About the nanoseconds that one step of all chains takes."""

    @abstractmethod
    def advance(self, n_steps: int, record: Record) -> None:
        """Take steps, and count them in `step` even if one fails."""

    def restart(self, generator: np.random.Generator) -> None:
        """Count from step 0 again, with new random numbers."""
        self.key, self.step = draw_key(generator), 0

    def run(self, record: Record, advance: Advance | None = None) -> None:
        """Take the steps that are missing from `record`."""
        for start, stop in slices(record.n_draws * record.thin - self.step, self.work, advance):
            self.advance(stop - start, record)

    def part(self, start: int, stop: int) -> Self:
        """A copy of chains `start` to `stop`, which go on as they would among the others.

        The exception is a chain that the user's Python code moves, with its one generator.
        """
        part = copy.copy(self)
        part.first_chain += start
        for name in self.PER_CHAIN:
            rows = getattr(self, name)
            if rows is not None:
                per_chain = len(rows) // self.n_chains
                setattr(part, name, rows[start * per_chain : stop * per_chain])
        return copy.deepcopy(part)
