"""For each unit, the sum over all units of h times their values."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.batch import smooth
from fastrbm.som._grid import Grid, profile

LONGEST_TABLE = 1024  # a side whose h from each place to each is held at once


def smoothed(
    grid: Grid, neighborhood: str, radius: float, arrays: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Smooth arrays that have a row per unit. They may be overwritten."""
    if neighborhood in ("round", "diamond") or max(grid.shape) > LONGEST_TABLE:
        return [_by_row_offsets(grid, neighborhood, radius, values) for values in arrays]
    # h(dx, dy) = h(dx, 0) h(dy, 0): mix along the rows, then down the columns.
    offsets, shape = _offset_tables(grid)
    terms, n_rows = profile(neighborhood, radius, offsets, 0.0), grid.shape[0]
    across, down = terms[n_rows**2 :].reshape(shape), terms[: n_rows**2].reshape(n_rows, n_rows)
    arrays = [values if values.flags.writeable else values.copy() for values in arrays]
    for values in arrays:
        smooth(values, across, down, n_threads(values.size * sum(grid.shape) / 8))
    return arrays


@lru_cache(4)
def _offset_tables(grid: Grid) -> tuple[np.ndarray, tuple[int, ...]]:
    """dy between rows and then dx between columns, for each two kinds of row; and dx's shape."""
    heads = np.arange(grid.shape[0]) * grid.shape[1]
    lines = heads[: 1 + grid.is_hexagonal, None] + np.arange(grid.shape[1])
    dx = grid.offsets(lines[:, None, :, None], lines[None, :, None, :])[0]
    return np.append(grid.offsets(heads[:, None], heads)[1], dx), dx.shape


def _by_row_offsets(grid: Grid, neighborhood: str, radius: float, values: np.ndarray) -> np.ndarray:
    """Rows of one kind that lie equally far from their sources share one table of h."""
    (n_rows, n_columns), n_kinds = grid.shape, 1 + grid.is_hexagonal
    cube, line = values.reshape(n_rows, n_columns, -1), np.arange(n_columns)
    sums, size = np.zeros(cube.shape), max(1, LONGEST_TABLE**2 // n_columns)
    with single_thread_blas():
        for offset in range(1 - n_rows, n_rows):
            low, high = max(0, -offset), min(n_rows, n_rows - offset)
            dy = grid.offsets(low * n_columns, (low + offset) * n_columns)[1]
            if not profile(neighborhood, radius, 0.0, dy):
                continue
            for row in range(low, min(low + n_kinds, high)):
                sources = cube[row + offset : high + offset : n_kinds]
                for start in range(0, n_columns, size):
                    columns = slice(start, start + size)
                    to, source = (
                        row * n_columns + line[columns, None],
                        (row + offset) * n_columns + line,
                    )
                    h = grid.influence(to, source, neighborhood, radius)
                    sums[row:high:n_kinds, columns] += h @ sources
    return sums.reshape(values.shape)
