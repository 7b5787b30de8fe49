"""The subspace that a wide codebook lies near, and how many of its axes make a search quickest."""

import math

import numpy as np
from scipy import linalg

from fastrbm._core.threads import single_thread_blas
from fastrbm._native.sketch import PANEL


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def in_basis(
    points: np.ndarray, lengths: np.ndarray, probes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Axes, coordinates on them, and their product; None where a dense product would be quicker.

    Points and coordinates are -2 times the units, as the kernel holds them.
    """
    n_units, n_features = points.shape
    break_even = n_units * n_features // (n_units + n_features)
    n_axes = PANEL * min(break_even // (2 * PANEL), 2 + math.isqrt(n_units) // 10, 8)
    with single_thread_blas():
        axes = _main_axes(points, n_axes)
        coordinates = points @ axes
        rank = _quickest_rank(points, lengths, coordinates, probes, probes @ axes)
        if not rank:
            return None
        axes, coordinates = axes[:, :rank], coordinates[:, :rank]
        return axes, coordinates, coordinates @ axes.T


def _main_axes(points: np.ndarray, n_axes: int) -> np.ndarray:
    """Orthonormal columns near the widest axes of the points, and zeros past their rank."""
    # One step of subspace iteration from some of the units, then the axes within that subspace.
    # The golden ratio picks units that line up on no grid.
    seeds = points[(np.arange(1, n_axes + 1) * 0.618034 % 1 * len(points)).astype(int)]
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
    best = (lengths + probes @ points.T).min(axis=1, keepdims=True)
    costs = {0: float(points.size)}
    scores, row_squares, unit_squares = lengths, _squares(probes), lengths
    for rank in range(PANEL, coordinates.shape[1] + 1, PANEL):
        units, rows = (each[:, rank - PANEL : rank] for each in (coordinates, probe_coordinates))
        scores = scores + rows @ units.T
        row_squares, unit_squares = row_squares - _squares(rows), unit_squares - _squares(units) / 4
        lower = scores - 2 * np.sqrt(abs(row_squares))[:, None] * np.sqrt(abs(unit_squares))
        n_contenders = np.count_nonzero(lower <= best) / len(probes)
        # As measured: a contender costs some products with its remainder, and the way to it.
        costs[rank] = rank * (n_units + n_features) + n_contenders * (6 * n_features + 3000)
    return min(costs, key=costs.__getitem__)
