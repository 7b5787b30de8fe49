"""The screen: a float32 sketch of a codebook that rules out most units cheaply.

The kernel knows how wrong the sketch can be and settles what is left in float64, so the choices
here change the time of a search and never its result. There are two ways to beat a dense product:

- A map is smooth, so a wide codebook lies near a subspace of few dimensions. Scores in a *basis*
  of it are off by at most 2 |remainder of the row| |remainder of the unit|.
- Narrow rows go to the nearest of a few *pivots*, and meet the units in order of distance from it
  until the triangle inequality rules out the rest.
"""

import math

import numpy as np
from numpy.typing import DTypeLike
from scipy import linalg
from scipy.spatial.distance import cdist

from fastrbm._core.rows import Rows
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.winner import PANEL, Searcher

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

    lacking = np.zeros(n_units, np.float32)
    if metric == "cosine":  # between vectors of length 1, |x - w|^2 = 2 (1 - cos)
        norms = np.linalg.norm(codebook, axis=1)
        lacking[norms == 0] = 1
        codebook = codebook / (norms + lacking)[:, None]
    centre = centre_of(codebook)
    spread = np.maximum(codebook.max(axis=0) - centre, centre - codebook.min(axis=0)).max()
    scale = 1.0 if metric == "cosine" else scale_for(spread)
    points = in_frame(codebook, centre, scale)

    # The product sends each row with a missing value through the full search.
    skips_missing = metric != "cosine" and rows.n_nan > rows.n_rows / 20
    if metric == "manhattan" or skips_missing:
        searcher.use_screen(centre, scale, points, None)
    else:
        lengths = _squares(points) + lacking
        is_wide = min(n_units, n_features) >= 4 * PANEL
        if is_wide and rows.n_rows >= ROWS_FOR_BASIS and (
            low_rank := _in_basis(points, lengths, _probes(rows, metric, centre, scale))
        ):
            coordinates, basis, remainders = low_rank
            searcher.use_screen(centre, scale, -2 * coordinates, lengths, basis, remainders)
            return searcher
        searcher.use_screen(centre, scale, -2 * points, lengths)

    obeys_triangle = not rows.n_nan or not (metric == "manhattan" or skips_missing)
    if obeys_triangle and rows.n_rows >= ROWS_FOR_PIVOTS and n_units >= 64 and n_features <= 128:
        searcher.use_pivots(*_pivot_lists(points, metric))
    return searcher


def centre_of(codebook: np.ndarray) -> np.ndarray:
    """A point amid the units, whatever a few stray ones do. In float32, if that is near enough."""
    some = np.sort(codebook[_scattered(9, len(codebook))], axis=0)
    centre = some[2:-2].mean(axis=0)
    rounded = centre.clip(-1e38, 1e38).astype(np.float32).astype(float)
    return rounded if abs(rounded - centre).max() <= (some[-1] - some[0]).max() else centre


def scale_for(spread: float) -> float:
    """The power of two that brings `spread` to about 1."""
    return math.ldexp(1.0, -max(math.frexp(spread)[1], -1000))


def in_frame(codebook: np.ndarray, centre: np.ndarray, scale: float) -> np.ndarray:
    """(codebook - centre) * scale in float32, without the tiny values that slow a processor."""
    points = np.empty(codebook.shape, np.float32)
    size = max(1, 2**14 // codebook.shape[1])
    for start in range(0, len(codebook), size):
        block = (codebook[start : start + size] - centre) * scale
        points[start : start + size] = block + 2.0**-6 - 2.0**-6  # to a multiple of 2^-58
    return points


def aligned_zeros(shape: tuple[int, ...], dtype: DTypeLike = np.float32) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector straddles two."""
    n_bytes = math.prod(shape) * np.dtype(dtype).itemsize
    space = np.zeros(n_bytes + 64, np.uint8)
    return space[-space.ctypes.data % 64 :][:n_bytes].view(dtype).reshape(shape)


def _probes(rows: Rows, metric: str, centre: np.ndarray, scale: float) -> np.ndarray:
    """A few of the rows, as the screen sees them."""
    probes = rows.data[np.linspace(0, rows.n_rows - 1, N_PROBES).astype(int)]
    probes = np.nan_to_num(probes.toarray() if rows.is_sparse else probes).astype(float)
    if metric == "cosine":
        probes /= np.maximum(np.linalg.norm(probes, axis=1, keepdims=True), 1e-150)
    return ((probes - centre) * scale).clip(-1e9, 1e9).astype(np.float32)


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def _in_basis(
    points: np.ndarray, lengths: np.ndarray, probes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Coordinates, basis and packed remainders; None where a dense product would be quicker."""
    n_units, n_features = points.shape
    with single_thread_blas():
        axes = _main_axes(points, min(n_units * n_features // (n_units + n_features) // 32, 4) * PANEL)
        coordinates = points @ axes
        rank = _quickest_rank(points, lengths, coordinates, probes, probes @ axes)
        if not rank:
            return None
        basis, coordinates = aligned_zeros((n_features, rank)), coordinates[:, :rank]
        basis[:] = axes[:, :rank]
        remainders = np.zeros((n_units, n_features + -n_features % (2 * PANEL)), np.float32)
        np.matmul(-coordinates, basis.T, out=remainders[:, :n_features])
    remainders[:, :n_features] += points
    spare = np.sqrt(_squares(remainders)) * np.float32(1.005)
    halves = remainders.view(np.uint32).reshape(n_units, -1, 2, PANEL)
    halves += 0x8000  # so that dropping the low half rounds to the nearest bfloat16
    halves >>= 16
    packed = aligned_zeros((n_units, halves.shape[1], PANEL), np.uint32)
    np.left_shift(halves[:, :, 1], 16, out=packed)
    packed |= halves[:, :, 0]
    return np.column_stack([coordinates, spare]), basis, packed.reshape(n_units, -1)


def _main_axes(points: np.ndarray, n_axes: int) -> np.ndarray:
    """Orthonormal columns near the widest axes of the points, and zeros past their rank."""
    # One step of subspace iteration from some of the units, then the axes within that subspace.
    seeds = points[_scattered(n_axes, len(points))]
    frame = linalg.qr(points @ seeds.T, mode="economic", check_finite=False)[0]
    sketch = (frame.T @ points).astype(float)
    variances, axes = np.linalg.eigh(sketch @ sketch.T)
    spreads = np.sqrt(np.where(variances > 1e-8 * variances[-1], variances, np.inf))
    return (sketch.T @ (axes / spreads)[:, ::-1]).astype(np.float32)


def _quickest_rank(
    points: np.ndarray,
    lengths: np.ndarray,
    coordinates: np.ndarray,
    probes: np.ndarray,
    probe_coordinates: np.ndarray,
) -> int:
    """The rank at which the probes cost least, counted in multiplications; 0 for no basis."""
    n_units, n_features = points.shape
    best = (lengths - 2 * probes @ points.T).min(axis=1, keepdims=True)
    costs = {0: float(points.size)}
    for rank in range(PANEL, coordinates.shape[1] + 1, PANEL):
        units, rows = coordinates[:, :rank], probe_coordinates[:, :rank]
        spares = np.outer(abs(_squares(probes) - _squares(rows)), abs(lengths - _squares(units)))
        lower = lengths - 2 * (rows @ units.T + np.sqrt(spares))
        n_contenders = np.count_nonzero(lower <= best) / len(probes)
        # As measured: a contender costs some products with its remainder, and the way to it.
        costs[rank] = rank * (n_units + n_features) + n_contenders * (6 * n_features + 3000)
    return min(costs, key=costs.__getitem__)


def _scattered(n: int, n_units: int) -> np.ndarray:
    """Units spread by the golden ratio, so that they line up on no grid."""
    return (np.arange(1, n + 1) * 0.618034 % 1 * n_units).astype(int)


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
