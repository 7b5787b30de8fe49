"""Sums over rows of -1/+1 spins that are quicker for being of spins."""

from collections.abc import Callable

import numpy as np

from fastrbm._core.slices import FIRST_SLICE, slices
from fastrbm._core.threads import n_threads
from fastrbm._native import learning
from fastrbm._native.coding import SHORT_ROW, look_up

BLOCK = 512  # rows, which share the tables of a product


def signed_product(
    spins: np.ndarray, matrix: np.ndarray, total: np.ndarray | None = None
) -> np.ndarray:
    """``spins @ matrix`` in double precision, added in place to any `total`."""
    spins, matrix = np.ascontiguousarray(spins), np.ascontiguousarray(matrix)
    out = np.empty((len(spins), matrix.shape[1])) if total is None else total
    work = (len(matrix) + 16) * matrix.shape[1] / 16  # of a row
    if len(spins) * work < FIRST_SLICE:
        learning.signed_product(spins, matrix, out, total is not None, n_threads(len(spins) * work))
        return out
    for start, stop in slices(-(-len(spins) // BLOCK), BLOCK * work):
        part = spins[rows := slice(BLOCK * start, BLOCK * stop)]
        learning.signed_product(
            part, matrix, out[rows], total is not None, n_threads(len(part) * work)
        )
    return out


def all_spins(n_units: int) -> np.ndarray:
    """Every state. In row k, unit i is up if bit i of k is set."""
    numbers = np.arange(2**n_units, dtype="<u4")[:, None].view(np.uint8)
    return np.unpackbits(numbers, 1, n_units, "little").view(np.int8) * 2 - 1


def repeats_states(spins: np.ndarray) -> bool:
    """Whether there are several times as many rows as states that they can be in."""
    return 0 < spins.shape[1] <= SHORT_ROW and len(spins) > 1000 + (4 << spins.shape[1])


def once_a_state(function: Callable[[np.ndarray], np.ndarray], spins: np.ndarray) -> np.ndarray:
    """`function`, which maps each row to a number or to spins, of no more rows than it must."""
    if not repeats_states(spins):
        return function(spins)
    return look_up(np.ascontiguousarray(spins), function(all_spins(spins.shape[1])))
