"""Rows against a codebook: winners, distances, and the sums that make a batch epoch."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from fastrbm._core.rows import Rows
from fastrbm._core.slices import Advance, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.winner import Ruler, aligned_empty, sum_rows
from fastrbm.som._screen import ROWS_FOR_SKETCH, searcher_for, sparse_cost

BLOCK = 2**18  # rows whose winners are held at a time
TILES = 64  # rows that fill the tiles of two threads


def _blocks(
    rows: Rows, codebook: np.ndarray, advance: Advance | None = None
) -> Iterator[tuple[int, int, int]]:
    """(start, stop, threads) for each call into C."""
    work = codebook.size / 16 + sum(codebook.shape)
    for first, last in slices(-(-rows.n_rows // TILES), work * TILES / 4):
        for start in range(first * TILES, min(last * TILES, rows.n_rows), BLOCK):
            stop = min(start + BLOCK, last * TILES, rows.n_rows)
            yield start, stop, n_threads(work * (stop - start))
            if advance:
                advance(stop - start)


def matches(
    rows: Rows, codebook: np.ndarray, metric: str, n_best: int = 1, with_distances: bool = False
) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """For each block: its rows, their `n_best` nearest units, and the distance to the first."""
    searcher = searcher_for(rows, codebook, metric)
    for start, stop, threads in _blocks(rows, codebook):
        winners = np.empty((stop - start, n_best), np.int64)
        distances = np.empty(stop - start if with_distances else 0)
        searcher.search(start, winners, distances if with_distances else None, threads)
        yield slice(start, stop), winners, distances


def find_winners(rows: Rows, codebook: np.ndarray, metric: str) -> np.ndarray:
    searcher, winners = searcher_for(rows, codebook, metric), np.empty((rows.n_rows, 1), np.int64)
    for start, stop, threads in _blocks(rows, codebook):
        searcher.search(start, winners[start:stop], None, threads)
    return winners[:, 0]


def all_distances(rows: Rows, codebook: np.ndarray, metric: str, dtype: DTypeLike) -> np.ndarray:
    ruler, distances = Ruler(rows, codebook, metric), np.empty((rows.n_rows, len(codebook)), dtype)
    if rows.n_rows >= ROWS_FOR_SKETCH:
        sparse = sparse_cost(rows, len(codebook)) < codebook.size
        sparse &= metric != "manhattan" and not rows.n_nan
        ruler.use_sketch(dtype, sparse, n_threads(codebook.size))
    for start, stop, threads in _blocks(rows, codebook):
        ruler.measure(start, distances[start:stop], threads)
    return distances


@dataclass
class UnitSums:
    """All that a batch epoch needs of some rows. Those of two blocks add up with `+`."""

    totals: np.ndarray  # units x features: the weighted sum of the rows that each unit won
    counts: np.ndarray  # their weight: units x 1 or, with missing values, units x features

    def __add__(self, other: "UnitSums") -> "UnitSums":
        return UnitSums(self.totals + other.totals, self.counts + other.counts)


def unit_sums(
    rows: Rows,
    weights: np.ndarray | None,
    codebook: np.ndarray,
    metric: str,
    advance: Advance | None = None,
) -> UnitSums:
    """Sum a block of rows by winner."""
    n_counts = rows.n_columns if rows.n_nan else 1
    sums = UnitSums(aligned_empty(codebook.shape, float), np.zeros((len(codebook), n_counts)))
    sums.totals.fill(0)
    searcher = searcher_for(rows, codebook, metric)
    for start, stop, threads in _blocks(rows, codebook, advance):
        winners = np.empty((stop - start, 1), np.int64)
        searcher.search(start, winners, None, threads)
        sum_rows(rows, start, winners[:, 0], weights, sums.totals, sums.counts, threads)
    return sums
