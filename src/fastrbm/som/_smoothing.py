"""From the sums of the rows that each unit won to the new units."""

from functools import lru_cache

import numpy as np

from fastrbm._core.threads import n_threads, single_thread_blas
from fastrbm._native.batch import take_means
from fastrbm.som._grid import Grid, profile
from fastrbm.som._search import UnitSums

LONGEST_TABLE = 1024  # a side whose h from each place to each is held at once


def smoothed_means(
    grid: Grid, neighborhood: str, radius: float, sums: UnitSums, old: np.ndarray
) -> np.ndarray:
    """Each unit's mean of the rows, weighted by h between it and their winners; `old` where h
    reaches no winner. The sums may be overwritten."""
    arrays = sums.totals, sums.counts
    if neighborhood in ("round", "diamond") or max(grid.shape) > LONGEST_TABLE:
        totals, counts = (_by_row_offsets(grid, neighborhood, radius, each) for each in arrays)
        take_means(totals, counts, old, None, None, n_threads(old.size))
        return totals
    # h(dx, dy) = h(dx, 0) h(dy, 0): mix along the rows, then down the columns.
    offsets, shape = _offset_tables(grid)
    terms, n_rows = profile(neighborhood, radius, offsets, 0.0), grid.shape[0]
    across, down = terms[n_rows**2 :].reshape(shape), terms[: n_rows**2].reshape(n_rows, n_rows)
    totals, counts = (each if each.flags.writeable else each.copy() for each in arrays)
    take_means(totals, counts, old, across, down, n_threads(old.size * sum(grid.shape) / 8))
    return totals


@lru_cache(4)
def _offset_tables(grid: Grid) -> tuple[np.ndarray, tuple[int, ...]]:
    """dy between rows and then dx between columns, for each two kinds of row; and dx's shape."""
    heads = np.arange(grid.shape[0]) * grid.shape[1]
    lines = heads[: 1 + grid.is_hexagonal, None] + np.arange(grid.shape[1])
    dx = grid.offsets(lines[:, None, :, None], lines[None, :, None, :])[0]
    return np.append(grid.offsets(heads[:, None], heads)[1], dx), dx.shape


def _by_row_offsets(grid: Grid, neighborhood: str, radius: float, values: np.ndarray) -> np.ndarray:
    """For each unit, the sum over all units of h times their values.

    Rows of one kind that lie equally far from their sources share one table of h.
    """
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
