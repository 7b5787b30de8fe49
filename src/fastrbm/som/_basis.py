"""The subspace that a wide codebook lies near, and how many of its axes make a search quickest."""

import math

import numpy as np
from scipy import linalg

from fastrbm._core.threads import single_thread_blas
from fastrbm._native.winner import PANEL, aligned_empty


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", vectors, vectors)


def in_basis(
    points: np.ndarray, lengths: np.ndarray, probes: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None:
    """Coordinates, basis and packed remainders; None where a dense product would be quicker.

    Points and coordinates are -2 times the units, as the kernel holds them.
    """
    points = points * np.float32(-0.5)
    n_units, n_features = points.shape
    break_even = n_units * n_features // (n_units + n_features)
    n_axes = PANEL * min(break_even // (2 * PANEL), 2 + math.isqrt(n_units) // 10, 8)
    with single_thread_blas():
        axes = _main_axes(points, n_axes)
        coordinates = points @ axes
        rank = _quickest_rank(points, lengths, coordinates, probes, probes @ axes)
        if not rank:
            return None
        basis, coordinates = aligned_empty((n_features, rank), np.float32), coordinates[:, :rank]
        basis[:] = axes[:, :rank]
        remainders = np.zeros((n_units, n_features + -n_features % (2 * PANEL)), np.float32)
        np.matmul(-coordinates, basis.T, out=remainders[:, :n_features])
    remainders[:, :n_features] += points
    spare = np.sqrt(_squares(remainders)) * np.float32(1.005)
    halves = remainders.view(np.uint32).reshape(n_units, -1, 2, PANEL)
    halves += 0x8000  # so that dropping the low half rounds to the nearest bfloat16
    halves >>= 16
    packed = aligned_empty((n_units, halves.shape[1], PANEL), np.uint32)
    np.left_shift(halves[:, :, 1], 16, out=packed)
    packed |= halves[:, :, 0]
    return -2 * np.column_stack([coordinates, spare]), basis, packed.reshape(n_units, -1)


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
