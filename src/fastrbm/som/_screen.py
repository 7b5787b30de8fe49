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
from scipy import linalg
from scipy.spatial.distance import cdist

from fastrbm._core.rows import Rows
from fastrbm._core.threads import single_thread_blas
from fastrbm._native.winner import PANEL, Searcher

# How many rows repay the building of each part.
ROWS_FOR_SCREEN = 8
ROWS_FOR_BASIS = 2000
ROWS_FOR_PIVOTS = 20_000
TAIL = 0.02  # the share of the codebook's variance that a basis may leave out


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
        lengths = np.einsum("ij,ij->i", points, points) + lacking
        if rows.n_rows >= ROWS_FOR_BASIS and (low_rank := _in_basis(points)):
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
    scattered = np.arange(1, 10) * 0.618 % 1  # by the golden ratio, so not all in one column
    some = np.sort(codebook[(scattered * len(codebook)).astype(int)], axis=0)
    centre = some[len(some) // 2]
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


def _in_basis(points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Coordinates, basis and packed remainders; None where a dense product would be quicker."""
    n_units, n_features = points.shape
    most = min(n_units * n_features // (n_units + n_features) // (2 * PANEL), 6) * PANEL
    if not most or n_features < 4 * PANEL:
        return None
    total = float(np.einsum("ij,ij->i", points, points).sum(dtype=float))
    with single_thread_blas():
        # One step of subspace iteration from some of the units, then the axes within it.
        seeds = points[np.linspace(0, n_units - 1, most).astype(int)]
        frame = linalg.qr(points @ seeds.T, mode="economic", check_finite=False)[0]
        sketch = (frame.T @ points).astype(float)
        variances, axes = np.linalg.eigh(sketch @ sketch.T)
        variances, axes = variances[::-1], axes[:, ::-1]
        tails = total - variances.cumsum()[PANEL - 1 :: PANEL]
        if not tails[-1] < 3 * TAIL * total:
            return None
        rank = min(PANEL * (1 + np.count_nonzero(tails > TAIL * total)), most)
        n_real = np.count_nonzero(variances[:rank] > 1e-7 * variances[0])
        basis = np.zeros((n_features, rank), np.float32)
        basis[:, :n_real] = sketch.T @ (axes[:, :n_real] / np.sqrt(variances[:n_real]))
        coordinates = points @ basis
        remainders = np.zeros((n_units, n_features + -n_features % (2 * PANEL)), np.float32)
        np.subtract(points, coordinates @ basis.T, out=remainders[:, :n_features])
    spare = np.sqrt(np.einsum("ij,ij->i", remainders, remainders)) * np.float32(1.01)
    halves = remainders.view(np.uint32).reshape(n_units, -1, 2, PANEL)
    halves += 0x8000  # round to the nearest bfloat16
    packed = halves[:, :, 0] >> 16 | halves[:, :, 1] & 0xFFFF0000
    return np.column_stack([coordinates, spare]), basis, packed.reshape(n_units, -1)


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
