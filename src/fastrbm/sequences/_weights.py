"""Weights that make a cluster of near-identical sequences count as one."""

import math
from typing import Any

import numpy as np
from scipy import sparse

from fastrbm._core.parameters import check_real
from fastrbm._core.slices import slices
from fastrbm._core.threads import n_threads
from fastrbm._native.identity import TARGET_BLOCK, Neighbours
from fastrbm.boltzmann.categories import as_symbols

MAX_SYMBOLS = 256
QUERY_CELLS = 2**25  # against one block of targets, these take some milliseconds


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
    codes = _encode(sequences)
    n_rows, n_sites = codes.shape
    neighbours = Neighbours(codes, max(1, math.ceil(round(identity * n_sites, 6))))
    n_queries = min(n_rows, max(TARGET_BLOCK, QUERY_CELLS // n_sites))
    work = 4 * n_queries * n_sites
    for first in range(0, n_rows, n_queries):
        last = min(first + n_queries, n_rows)
        for start, stop in slices(-(-n_rows // TARGET_BLOCK), work):
            targets = start * TARGET_BLOCK, min(stop * TARGET_BLOCK, n_rows)
            neighbours.add(first, last, *targets, n_threads(work * (stop - start)))
    return 1 / neighbours.counts


def _encode(sequences: Any) -> np.ndarray:
    """A table with a byte for each cell, which is the same where their symbols are."""
    table = as_symbols(sequences)
    table = table.toarray() if sparse.issparse(table) else table
    table = table.astype(str) if table.dtype == object else table
    if table.dtype.kind == "f" and np.isnan(table).any():
        row, site = np.argwhere(np.isnan(table))[0]
        raise ValueError(f"The sequences contain NaN at row {row}, column {site}.")
    numbers = table.view(np.uint32) if table.dtype == "U1" else table
    if numbers.dtype.kind in "iu" and 0 <= np.bitwise_or.reduce(numbers, None) < MAX_SYMBOLS:
        return numbers.astype(np.uint8, order="C")
    symbols, places = np.unique(table, return_inverse=True)
    if len(symbols) > MAX_SYMBOLS:
        raise ValueError(f"There are {len(symbols):,} symbols, and the limit is {MAX_SYMBOLS}.")
    return places.reshape(table.shape).astype(np.uint8, order="C")
