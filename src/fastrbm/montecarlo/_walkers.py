"""The state of Metropolis chains, as csrc/chains/walk.h steps it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fastrbm._native import chains as native
from fastrbm.montecarlo._sampler import Record, Sampler
from fastrbm.montecarlo._target import Target

type Proposal = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
FIXED = (1.0, 1.0)


@dataclass(kw_only=True, eq=False)
class Walkers(Sampler):
    """Each chain is one replica per beta, in neighbouring rows; the first gives the draws.

    A step adds `widths * (factor @ move)` to a point, and then multiplies the widths by the first
    of `adaptation` if it was accepted and by the second if not.
    """

    target: Target
    values: np.ndarray  # the log-densities at `points`
    widths: np.ndarray
    move: str | Proposal
    factor: np.ndarray | None = None  # lower triangular, with rows of length 1
    schedule: np.ndarray | None = None  # annealing: the beta that leads to each draw
    best_points: np.ndarray | None = None
    best_values: np.ndarray | None = None

    betas = np.ones(1)  # until `add_rungs`
    scan = "all"
    adaptation = FIXED

    PER_CHAIN = (
        *("points", "values", "widths", "n_accepted", "n_swapped"),
        *("best_points", "best_values"),
    )

    def __post_init__(self) -> None:
        self._clear_counts()

    def _clear_counts(self) -> None:
        self.n_accepted = np.zeros(len(self.points), np.int64)
        self.n_swapped = np.zeros(len(self.points), np.int64)

    @property
    def n_chains(self) -> int:
        return len(self.points) // len(self.betas)

    @property
    def acceptance_rate(self) -> np.ndarray:
        return self.n_accepted[:: len(self.betas)] / max(self.step, 1)

    def least_acceptance(self) -> float:
        return min(self.n_accepted.tolist()[:: len(self.betas)]) / max(self.step, 1)

    @property
    def swap_rate(self) -> np.ndarray:
        n_tries = self.n_chains * max((self.step + 1) // 2, 1)
        return self.by_rung(self.n_swapped)[:, :-1].sum(axis=0) / n_tries

    @property
    def tie(self) -> str | None:
        if not isinstance(self.move, str):
            return "your proposal draws for all of them from one generator"
        return None if self.target.is_portable else f"{self.target.name} is a C function pointer"

    @property
    def work(self) -> float:
        own = 0.0 if isinstance(self.move, str) else 1e7  # the user's move may take any time
        n_replicas, n_dims = self.points.shape
        return own + n_replicas * (self.target.work + n_dims * (2 + n_dims / 20))

    def by_rung(self, rows: np.ndarray) -> np.ndarray:
        """A view of an array of replicas as (chain, rung, ...)."""
        return rows.reshape(self.n_chains, len(self.betas), *rows.shape[1:])

    def add_rungs(self, betas: np.ndarray) -> None:
        """Give each chain of one replica a copy at each beta, with moves to suit it."""
        self.points, self.values = self.points.repeat(len(betas), 0), self.values.repeat(len(betas))
        self.widths = (self.widths[:, None] / np.sqrt(betas)[:, None]).reshape(self.points.shape)
        self.betas = betas
        self._clear_counts()

    def restart(self, key: int) -> None:
        super().restart(key)
        self._clear_counts()

    def advance(self, n_steps: int, record: Record, work: float) -> None:
        # Timed on a few points, a cheap function seems many times slower than it is.
        threads = self.target.n_threads(work * n_steps / 8)
        failure = native.walk(self, n_steps, record, threads)
        if failure:
            replica, point = failure
            chain = self.first_chain + replica // len(self.betas)
            raise self.target.invalid(point, f", which chain {chain} proposed")
