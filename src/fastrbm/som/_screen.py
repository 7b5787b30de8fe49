"""The screen: a sketch of a codebook that rules out most units cheaply.

The kernel knows how wrong the sketch can be and settles what is left in float64, so the choices
here change the time of a search and never its result. There are four ways to beat a dense product:

- A map is smooth, so a wide codebook lies near a subspace of few dimensions. Scores in a *basis*
  of it are off by at most 2 |remainder of the row| |remainder of the unit|.
- Narrow rows meet only the *groups* of near units that the triangle inequality leaves open.
- Other dense rows meet the units in *words* of two 16-bit integers, at half the cost.
- *Sparse* rows touch only the features in which they have a value, and the sketch has no others.
"""

import math

import numpy as np

from fastrbm._core.rows import Rows
from fastrbm._core.threads import n_threads
from fastrbm._native.sketch import PANEL
from fastrbm._native.winner import Searcher
from fastrbm.som._basis import in_basis

# How many rows repay the building of each part.
ROWS_FOR_SKETCH = 4
ROWS_FOR_BASIS = 3000
ROWS_FOR_GROUPS = 10_000
WORK_FOR_BASIS = 2e9  # multiplications of a dense product

NARROW = 128  # the most features for groups; wider rows are read a run at a time
FEATURES_FOR_WORDS = 32
MOST_GROUPED = 2**17  # units; grouping more would keep Ctrl-C waiting
N_PROBES = 48  # rows on which each rank is tried


def searcher_for(rows: Rows, codebook: np.ndarray, metric: str) -> Searcher:
    """A searcher with as much of a screen as these rows repay."""
    searcher = Searcher(rows, codebook, metric)
    n_rows, (n_units, n_features) = rows.n_rows, codebook.shape
    if n_rows < ROWS_FOR_SKETCH or n_units < 2:
        return searcher

    threads = n_threads(codebook.size)
    # A product sends each row with a missing value through the full search: fine, if they are few.
    many_missing = metric == "euclidean" and rows.n_nan > n_rows / 20
    by_product = metric != "manhattan" and not many_missing
    if by_product and rows.is_sparse:
        typical_basis = 150 * (n_units + n_features)
        if sparse_pays(rows, n_units, typical_basis):
            searcher.use_sketch(True, True, True, threads)
            return searcher

    try_basis = (
        by_product
        and n_rows >= ROWS_FOR_BASIS
        and n_rows * codebook.size >= WORK_FOR_BASIS
        and min(n_units, n_features) >= 4 * PANEL
    )
    few_units = 128 if by_product and n_features >= FEATURES_FOR_WORDS else 64
    grouped = (
        n_rows >= ROWS_FOR_GROUPS and n_features <= NARROW and few_units <= n_units <= MOST_GROUPED
    )
    by_runs = n_features > NARROW or (
        by_product and n_features >= FEATURES_FOR_WORDS and not grouped
    )
    searcher.use_sketch(by_product, by_runs and not try_basis, False, threads)
    if try_basis:
        points, lengths = searcher.points, searcher.lengths
        if low_rank := in_basis(points, lengths, _probes(rows, metric, searcher)):
            searcher.use_basis(*low_rank, threads)
            return searcher
        if by_runs:
            searcher.use_runs(threads)
    if grouped:
        searcher.use_groups(n_threads(500 * n_units))
    return searcher


def sparse_pays(rows: Rows, n_units: int, other_cost: float = math.inf) -> bool:
    """Whether the stored values alone beat a dense product, and `other_cost` multiplications."""
    if not rows.is_sparse:
        return False
    return 3 * n_units * rows.n_stored / rows.n_rows < min(n_units * rows.n_columns, other_cost)


def _probes(rows: Rows, metric: str, searcher: Searcher) -> np.ndarray:
    """A few of the rows, as the screen sees them."""
    probes = rows.data[np.arange(N_PROBES) * rows.n_rows // N_PROBES]
    probes = (probes.toarray() if rows.is_sparse else probes).astype(float)
    probes[~(abs(probes) < 1e150)] = 0  # missing, or not yet refused
    if metric == "cosine":
        probes /= np.maximum(np.linalg.norm(probes, axis=1, keepdims=True), 1e-150)
    return ((probes - searcher.centre) * searcher.scale).clip(-1e9, 1e9).astype(np.float32)
