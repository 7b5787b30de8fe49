"""The screen: a float32 sketch of a codebook that rules out most units cheaply.

The kernel knows how wrong the sketch can be and settles what is left in float64, so the choices
here change the time of a search and never its result. There are three ways to beat a dense product:

- A map is smooth, so a wide codebook lies near a subspace of few dimensions. Scores in a *basis*
  of it are off by at most 2 |remainder of the row| |remainder of the unit|.
- Narrow rows go to the nearest of a few *pivots*, and meet the units in order of distance from it
  until the triangle inequality rules out the rest.
- Very sparse rows touch only the *columns* of the codebook in which they have a value.
"""

import math

import numpy as np
from scipy.spatial.distance import cdist

from fastrbm._core.rows import Rows
from fastrbm._native.winner import PANEL, SPARSE_RUN, Searcher
from fastrbm.som._basis import in_basis
from fastrbm.som._frame import aligned_zeros, centre_of, in_frame, scale_for

# How many rows repay the building of each part.
ROWS_FOR_SCREEN = 8
ROWS_FOR_BASIS = 2000
ROWS_FOR_PIVOTS = 20_000
N_PROBES = 48  # rows on which each rank is tried


def searcher_for(rows: Rows, codebook: np.ndarray, metric: str) -> Searcher:
    """A searcher with as much of a screen as these rows repay."""
    searcher = Searcher(codebook, metric)
    n_units, n_features = codebook.shape
    if rows.n_rows < ROWS_FOR_SCREEN or n_units < 2:
        return searcher

    # A product sends each row with a missing value through the full search: fine, if they are few.
    many_missing = metric == "euclidean" and rows.n_nan > rows.n_rows / 20
    by_product = metric != "manhattan" and not many_missing
    by_columns = by_product and rows.is_sparse and _is_very_sparse(rows, n_units)

    lacking = np.zeros(n_units, bool)
    if metric == "cosine":  # |x - w|^2 = 2 (1 - cos) at length 1, which a unit of zeros lacks
        norms = np.linalg.norm(codebook, axis=1)
        lacking = norms == 0
        codebook = codebook / (norms + lacking)[:, None]
    centre = np.zeros(n_features) if by_columns else centre_of(codebook)
    spread = np.maximum(codebook.max(axis=0) - centre, centre - codebook.min(axis=0)).max()
    scale = 1.0 if metric == "cosine" else scale_for(spread)
    points = in_frame(codebook, centre, scale)

    if by_columns:
        columns = aligned_zeros((n_features, n_units + -n_units % SPARSE_RUN))
        np.multiply(points.T, -2, out=columns[:, :n_units])
        lengths = np.zeros(columns.shape[1], np.float32)
        lengths[:n_units] = np.einsum("ij,ij->i", points, points, dtype=float) + lacking
        searcher.use_columns(scale, columns, lengths)
        return searcher
    if by_product:
        lengths = np.einsum("ij,ij->i", points, points) + lacking
        if rows.n_rows >= ROWS_FOR_BASIS and min(n_units, n_features) >= 4 * PANEL:
            low_rank = in_basis(points, lengths, _probes(rows, metric, centre, scale))
            if low_rank:
                coordinates, basis, remainders = low_rank
                searcher.use_screen(centre, scale, -2 * coordinates, lengths, basis, remainders)
                return searcher
        searcher.use_screen(centre, scale, -2 * points, lengths)
    else:
        searcher.use_screen(centre, scale, points, None)

    obeys_triangle = by_product or not rows.n_nan
    if obeys_triangle and rows.n_rows >= ROWS_FOR_PIVOTS and n_units >= 64 and n_features <= 128:
        searcher.use_pivots(*_pivot_lists(points, metric))
    return searcher


def _is_very_sparse(rows: Rows, n_units: int) -> bool:
    """Whether gathering columns beats a dense product, and what a basis would typically cost."""
    gathering = 4 * n_units * rows.n_stored / rows.n_rows
    return gathering < min(n_units * rows.n_columns, 100 * (n_units + rows.n_columns))


def _probes(rows: Rows, metric: str, centre: np.ndarray, scale: float) -> np.ndarray:
    """A few of the rows, as the screen sees them."""
    probes = rows.data[np.linspace(0, rows.n_rows - 1, N_PROBES).astype(int)]
    probes = np.nan_to_num(probes.toarray() if rows.is_sparse else probes).astype(float)
    if metric == "cosine":
        probes /= np.maximum(np.linalg.norm(probes, axis=1, keepdims=True), 1e-150)
    return ((probes - centre) * scale).clip(-1e9, 1e9).astype(np.float32)


def _pivot_lists(points: np.ndarray, metric: str) -> tuple[np.ndarray, np.ndarray]:
    """Pivots by farthest-first traversal: for each, the units in order, and their distances."""
    name, exact = "cityblock" if metric == "manhattan" else "euclidean", points.astype(float)
    n_pivots = min(8 * round(math.sqrt(len(points)) / 5), 128)
    spans, nearest, pivot = np.empty((n_pivots, len(points))), np.full(len(points), np.inf), 0
    for row in spans:
        row[:] = cdist(exact[pivot : pivot + 1], exact, name)
        np.minimum(nearest, row, out=nearest)
        row[pivot], pivot = -1, int(nearest.argmax())  # a pivot heads its list, even among twins
    orders = spans.argsort(axis=1)
    spans = np.take_along_axis(spans, orders, axis=1) * (1 - 1e-5)
    # Rounding to float32 moved each point by up to 2^-24 of its length.
    spans -= 2.0**-22 * abs(exact[orders[:, :1], :]).sum(axis=2)
    return orders.astype(np.int32), spans.astype(np.float32)
