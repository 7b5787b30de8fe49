"""What Metropolis and Gibbs chains have in common: a state, a step count and a record."""

import copy
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from fastrbm._core.cluster import run_jobs, shares
from fastrbm._core.slices import Advance, slices

ROUND = 20  # slices in one trip to the workers: two seconds, against some 20 ms for the trip


class Record(NamedTuple):
    """A run of `n_draws * thin` steps, and where every `thin`-th step from draw `first` on goes."""

    n_draws: int
    thin: int = 1
    draws: np.ndarray | None = None  # (chain, draw, dim)
    trace: np.ndarray | None = None  # (chain, draw): the log-densities
    first: int = 0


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

    def least_acceptance(self) -> float:
        return 1.0

    @property
    def swap_rate(self) -> np.ndarray:
        return np.empty(0)

    @property
    def tie(self) -> str | None:
        """What, if anything, keeps a `part` from running in another process."""
        return None

    @property
    @abstractmethod
    def work(self) -> float:
        """About the nanoseconds that one step of all chains takes."""

    @abstractmethod
    def advance(self, n_steps: int, record: Record, work: float) -> None:
        """Take steps of `work` each, and count them in `step` even if one fails."""

    def restart(self, key: int) -> None:
        """Count from step 0 again, with new random numbers."""
        self.key, self.step = key, 0

    def run(self, record: Record, advance: Advance | None = None, client: Any = None) -> None:
        """Take the steps that are missing from `record`, here or on the workers of `client`."""
        n_steps, work = record.n_draws * record.thin - self.step, self.work
        if client is None:
            for start, stop in slices(n_steps, work, advance):
                self.advance(stop - start, record, work)
            return
        if self.tie:
            raise ValueError(f"These chains cannot be spread over a client: {self.tie}.")
        for start, stop in slices(n_steps, work, advance, ROUND):
            self._advance_on(client, stop - start, record)

    def _advance_on(self, client: Any, n_steps: int, record: Record) -> None:
        """The state comes back after each round, so a worker's death or Ctrl-C costs only that."""
        ranges = shares(client, self.n_chains)
        outline = record.thin, record.draws is not None, record.trace is not None
        jobs = [partial(_advanced, self.part(*chains), n_steps, *outline) for chains in ranges]
        parts, windows = zip(*run_jobs(client, jobs), strict=True)
        for (start, stop), window in zip(ranges, windows, strict=True):
            place = np.s_[start:stop, window.first : (self.step + n_steps) // record.thin]
            for whole, piece in (record.draws, window.draws), (record.trace, window.trace):
                if whole is not None:
                    whole[place] = piece[:, :-1]
        for name in self.PER_CHAIN:
            if getattr(self, name) is not None:
                np.concatenate([getattr(part, name) for part in parts], out=getattr(self, name))
        self.step += n_steps

    def part(self, start: int, stop: int) -> Self:
        """A copy of chains `start` to `stop`. With no `tie`, they go on as among the others."""
        part = copy.copy(self)
        part.first_chain += start
        for name in self.PER_CHAIN:
            rows = getattr(self, name)
            if rows is not None:
                per_chain = len(rows) // self.n_chains
                setattr(part, name, rows[start * per_chain : stop * per_chain])
        return copy.deepcopy(part)


def _advanced(
    sampler: Sampler, n_steps: int, thin: int, has_draws: bool, has_trace: bool
) -> tuple[Sampler, Record]:
    """A worker's round: a copy `n_steps` ahead, and its new draws with an unfinished last one."""
    sampler = sampler.part(0, sampler.n_chains)
    first, last = sampler.step // thin, (sampler.step + n_steps) // thin
    shape = sampler.n_chains, last + 1 - first
    draws = np.zeros((*shape, sampler.n_dims)) if has_draws else None
    window = Record(last + 1, thin, draws, np.zeros(shape) if has_trace else None, first)
    sampler.advance(n_steps, window, sampler.work)
    return sampler, window
