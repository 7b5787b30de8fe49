"""An epoch as a shuffled list of rows, cut into near-equal batches, with a rate for each."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from fastrbm._core.parameters import check_int
from fastrbm._core.seeds import draw_key
from fastrbm._native import runtime

DECAYS = ("constant", "linear", "exponential")


def even_bounds(n_rows: int, n_parts: int) -> np.ndarray:
    """Part i is the rows from bounds[i] to bounds[i + 1]. Their sizes differ by 1 at most."""
    return np.arange(0, (n_parts + 1) * n_rows, n_rows) // n_parts


class Epoch(NamedTuple):
    order: np.ndarray  # int64 row numbers
    bounds: np.ndarray  # batch b is order[bounds[b]:bounds[b + 1]]

    @property
    def n_batches(self) -> int:
        return len(self.bounds) - 1


class Batches:
    """The batches of a training run. Rows of weight 0 are left out, as if they were absent.

    Attributes
    ----------
    n_batches, largest : int
        Batches in an epoch, and the rows in the largest. Sizes differ by one row at most, so that
        a leftover row never gets a step to itself.
    weights : ndarray or None
        Row weights, scaled to a mean of 1 over the rows that count.
    """

    def __init__(self, n_rows: int, batch_size: Any, weights: np.ndarray | None = None) -> None:
        self.rows = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
        self.weights = None
        if weights is not None:
            self.weights = weights / weights.max()
            self.weights /= self.weights[self.rows].mean()
        self.n_batches = -(-len(self.rows) // check_int("batch_size", batch_size))
        self.largest = -(-len(self.rows) // self.n_batches)

    def epochs(
        self, n_epochs: int, generator: np.random.Generator, shuffle: bool = True
    ) -> Iterator[Epoch]:
        bounds = even_bounds(len(self.rows), self.n_batches)
        for _ in range(n_epochs):
            yield Epoch(self.shuffled(generator) if shuffle else self.rows, bounds)

    def shuffled(self, generator: np.random.Generator) -> np.ndarray:
        order = self.rows.copy()
        runtime.shuffle(order[None], draw_key(generator), 0)  # NumPy's takes twice as long
        return order


def decay(kind: str, start: float, end: float, done: Any) -> np.ndarray:
    """The value of a schedule when the share `done` of it has passed; past 1 it stays at `end`."""
    done = np.minimum(done, 1.0)
    if kind == "linear":
        return start + (end - start) * done
    if kind == "exponential":
        return start * np.exp(math.log(end / start) * done)  # under half the time of a power
    return np.full_like(done, start)
