"""Weights that make a cluster of near-identical sequences count as one."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._core.parameters import check_real
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.identity import Neighbours
from fastrbm.boltzmann.categories import as_symbols

MAX_SYMBOLS = 256
CODED_TYPES = np.dtype(np.uint32), np.dtype(np.uint8)


def identity_weights(sequences: Any, identity: float = 0.8) -> np.ndarray:
    """One over the number of sequences, itself included, that are like each sequence.

    Their sum is the effective number of sequences. The time grows as the square of their number.

    Parameters
    ----------
    sequences : list of str, or array of shape (n_sequences, n_sites)
        With up to 256 different symbols. A gap is a symbol like any other.
    identity : float
        Two sequences are alike if at least this share of their sites hold the same symbol.

    Examples
    --------
    >>> identity_weights(["ACDEF", "ACDEW", "WWDEF"])
    array([0.5, 0.5, 1. ])
    """
    check_real("identity", identity, 0, 1, "(]")
    table = _as_table(sequences)
    n_rows, n_sites = table.shape
    neighbours = Neighbours(n_rows, n_sites, max(1, math.ceil(round(identity * n_sites, 6))))
    threads = n_threads(table.size / 4)
    if not (table.dtype in CODED_TYPES and neighbours.encode(table, threads)):
        neighbours.encode(_codes(table), threads)
    for start, stop in slices(neighbours.n_tasks, neighbours.work):
        neighbours.run(start, stop, n_threads(neighbours.work * (stop - start)))
    return 1 / neighbours.counts


def _as_table(sequences: Any) -> np.ndarray:
    table = as_symbols(sequences)
    table = table.toarray() if sparse.issparse(table) else table
    table = table.astype(str) if table.dtype == object else table
    if table.dtype.kind == "f" and np.isnan(table).any():
        row, site = np.argwhere(np.isnan(table))[0]
        raise ValueError(f"The sequences contain NaN at row {row}, column {site}.")
    return table.view(np.uint32) if table.dtype == "U1" else table


def _codes(table: np.ndarray) -> np.ndarray:
    """A byte for each cell, which is the same where their symbols are."""
    if table.dtype.kind in "iu" and 0 <= np.bitwise_or.reduce(table, None) < MAX_SYMBOLS:
        return table.astype(np.uint8, order="C")
    symbols, places = np.unique(table, return_inverse=True)
    if len(symbols) > MAX_SYMBOLS:
        raise ValueError(f"There are {len(symbols):,} symbols, and the limit is {MAX_SYMBOLS}.")
    return places.reshape(table.shape).astype(np.uint8, order="C")
