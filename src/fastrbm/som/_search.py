"""Rows against a codebook: winners, distances, and the sums that make a batch epoch."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fastrbm._core.rows import Rows
from fastrbm._core.slices import FIRST_SLICE, Advance, slices
from fastrbm._core.threads import n_threads
from fastrbm._native.batch import sum_rows
from fastrbm._native.sketch import aligned_empty
from fastrbm._native.winner import Ruler
from fastrbm.som._grid import Grid, touch_table
from fastrbm.som._screen import FEATURES_FOR_WORDS, ROWS_FOR_SKETCH, searcher_for, sparse_pays

BYTES = np.uint8, bool
BLOCK = 2**17  # rows whose winners are held at a time
CACHED_VALUES = 2**21  # that the sums still find in the cache after the search
TRIAL, MOST_REDONE = 48, 0.03  # rows; the share of their distances that a product may leave
TILES = 64  # rows that fill the tiles of two threads


def _work_per_row(codebook: np.ndarray) -> float:
    n_units, n_features = codebook.shape
    return n_units * n_features / 16 + n_units + n_features


def _blocks(rows: Rows, codebook: np.ndarray) -> Iterable[tuple[int, int, int]]:
    """(start, stop, threads) for each call into C."""
    n_rows, work = rows.n_rows, _work_per_row(codebook)
    if n_rows <= BLOCK and n_rows * work < FIRST_SLICE:
        return ((0, n_rows, n_threads(n_rows * work)),)
    return _timed_blocks(n_rows, work, BLOCK)


def _timed_blocks(n_rows: int, work: float, most: int) -> Iterator[tuple[int, int, int]]:
    for first, last in slices(-(-n_rows // TILES), work * TILES / 4):
        end = min(last * TILES, n_rows)
        for start in range(first * TILES, end, most):
            stop = min(start + most, end)
            yield start, stop, n_threads(work * (stop - start))


def find_winners(rows: Rows, codebook: np.ndarray, metric: str) -> np.ndarray:
    searcher, winners = searcher_for(rows, codebook, metric), np.empty(rows.n_rows, np.int64)
    for start, stop, threads in _blocks(rows, codebook):
        searcher.search(start, stop, winners, start, threads)
    return winners


def summed_error(
    rows: Rows,
    codebook: np.ndarray,
    metric: str,
    grid: Grid | None,
    weights: np.ndarray | None = None,
) -> tuple[float, float]:
    """The error (topographic, with a grid) and the weight of the rows that have a winner."""
    searcher, neighbors = searcher_for(rows, codebook, metric), touch_table(grid) if grid else None
    for start, stop, threads in _blocks(rows, codebook):
        sums = searcher.add_errors(start, stop, weights, neighbors, threads)
    return sums


def all_distances(rows: Rows, codebook: np.ndarray, metric: str, given_as: Any) -> np.ndarray:
    """Floats for rows of floats, or that were `given_as` bytes or bools. Otherwise doubles."""
    dtype = np.float32 if rows.data.dtype == np.float32 or given_as in BYTES else float
    distances = np.empty((rows.n_rows, len(codebook)), dtype)
    ruler, n_done = _ruler_for(rows, codebook, metric, distances)
    for start, stop, threads in _blocks(rows, codebook):
        if stop > n_done:
            ruler.measure(max(start, n_done), stop, distances, threads)
    return distances


def _ruler_for(
    rows: Rows, codebook: np.ndarray, metric: str, distances: np.ndarray
) -> tuple[Ruler, int]:
    """The quickest ruler, and the number of rows whose `distances` it has filled in as a trial.

    A product takes fewer instructions than squared gaps do, but leaves the distances to near units
    to be worked out alone. The trial shows whether those are few.
    """
    ruler, threads = Ruler(rows, codebook, metric), n_threads(codebook.size)
    if rows.n_rows < ROWS_FOR_SKETCH:
        return ruler, 0
    may_multiply = metric != "manhattan" and not rows.n_nan
    sparse = may_multiply and sparse_pays(rows, len(codebook))
    is_large = rows.n_rows >= 2 * TRIAL and rows.n_columns >= FEATURES_FOR_WORDS
    if may_multiply and not sparse and is_large and TRIAL * codebook.size < FIRST_SLICE * 100:
        ruler.use_sketch(distances.dtype, True, False, threads)
        n_redone = ruler.measure(0, TRIAL, distances, n_threads(TRIAL * _work_per_row(codebook)))
        if n_redone <= MOST_REDONE * TRIAL * len(codebook):
            return ruler, TRIAL
        ruler = Ruler(rows, codebook, metric)
    ruler.use_sketch(distances.dtype, sparse, sparse, threads)
    return ruler, 0


@dataclass
class UnitSums:
    """All that a batch epoch needs of some rows. Those of two blocks add up with `+`."""

    totals: np.ndarray  # units x features: the weighted sum of the rows that each unit won
    counts: np.ndarray  # their weight: units x 1 or, with missing values, units x features

    @classmethod
    def empty(cls, n_units: int, rows: Rows) -> UnitSums:
        counts = np.zeros((n_units, rows.n_columns if rows.n_nan else 1))
        return cls(aligned_empty((n_units, rows.n_columns), float), counts)

    def __add__(self, other: UnitSums) -> UnitSums:
        return UnitSums(self.totals + other.totals, self.counts + other.counts)


def unit_sums(
    rows: Rows,
    weights: np.ndarray | None,
    codebook: np.ndarray,
    metric: str,
    advance: Advance | None = None,
) -> UnitSums:
    """Sum a block of rows by winner."""
    sums = UnitSums.empty(len(codebook), rows)
    searcher = searcher_for(rows, codebook, metric)
    cached = max(CACHED_VALUES * rows.n_rows // (rows.n_stored + 1), 8 * len(codebook))
    most = min(cached // TILES * TILES + TILES, BLOCK)
    for start, stop, threads in _timed_blocks(rows.n_rows, _work_per_row(codebook), most):
        winners = np.empty(stop - start, np.int64)
        searcher.search(start, stop, winners, 0, threads)
        sum_rows(rows, start, winners, weights, sums.totals, sums.counts, threads)
        if advance:
            advance(stop - start)
    return sums


def column_sums(rows: Rows, weights: np.ndarray | None) -> UnitSums:
    """The sums of a map whose one unit wins every row."""
    sums = UnitSums.empty(1, rows)
    for start, stop, _ in _blocks(rows, sums.totals):
        sum_rows(
            rows, start, np.zeros(stop - start, np.int64), weights, sums.totals, sums.counts, 1
        )
    return sums
