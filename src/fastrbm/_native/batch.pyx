"""A map's batch epoch, once the winners are known. See csrc/batch/api.h."""

import numpy as np

from libc.stdint cimport int64_t

from fastrbm._native.runtime cimport Rows, RowView, check_memory, current_isa, data_of, has_layout
from fastrbm._native.sketch cimport Codebook, codebook_of, require, weights_of


cdef extern from "batch/api.h" nogil:
    ctypedef struct Wins:
        int64_t start, stop
        const int64_t *winners

    ctypedef struct UnitSums:
        int64_t n_units
        bint by_feature
        double *totals
        double *counts

    ctypedef struct Blur:
        int64_t n_rows, n_columns, n_kinds
        const double *across
        const double *down

    ctypedef struct BatchKernels:
        bint (*sum_rows)(
            const RowView *, const Wins *, const double *, const UnitSums *, int
        ) noexcept nogil
        bint (*take_means)(const Blur *, const UnitSums *, const Codebook *, int) noexcept nogil

    const BatchKernels *batch_kernels(int)


cdef object DOUBLE = np.dtype(float), LONG = np.dtype(np.int64)


cdef UnitSums sums_in(totals, counts, int64_t n_features) except *:
    require(has_layout(totals, (None, n_features), DOUBLE) and totals.flags.writeable, "the totals")
    cdef bint by_feature = has_layout(counts, totals.shape, DOUBLE)
    require(by_feature or has_layout(counts, (len(totals), 1), DOUBLE), "the counts")
    require(counts.flags.writeable, "the counts")
    return UnitSums(len(totals), by_feature, <double *> data_of(totals), <double *> data_of(counts))


def sum_rows(Rows rows not None, int64_t start, winners, weights, totals, counts, int n_threads):
    """Add the rows from `start` on to their winners' sums. A number that is no unit's is none."""
    require(has_layout(winners, (None,), LONG), "the winners")
    cdef Wins wins = Wins(start, start + len(winners), <int64_t *> data_of(winners))
    rows.check_range(wins.start, wins.stop)
    cdef UnitSums sums = sums_in(totals, counts, rows.view.n_columns)
    require(sums.by_feature or not rows.summary.n_nan, "the counts")
    cdef const double *row_weights = weights_of(weights, rows)
    with nogil:
        done = batch_kernels(current_isa()).sum_rows(
            &rows.view, &wins, row_weights, &sums, n_threads
        )
    check_memory(done)


def take_means(totals, counts, old, across, down, int n_threads):
    """Divide the totals by their counts. Where those are nearly 0, take the `old` values.

    Unless `across` is None, both are first replaced by their sums weighted with h = across x down.
    """
    cdef Codebook codebook = codebook_of(old, "euclidean")
    cdef UnitSums sums = sums_in(totals, counts, codebook.n_features)
    require(sums.n_units == codebook.n_units, "the units")
    cdef Blur blur
    cdef const Blur *used = NULL
    if across is not None:
        n_rows, n_columns, n_kinds = len(down), across.shape[2], len(across)
        require(has_layout(across, (n_kinds, n_kinds, n_columns, n_columns), DOUBLE), "across")
        require(has_layout(down, (n_rows, n_rows), DOUBLE), "down")
        require(n_rows * n_columns == sums.n_units and n_kinds > 0, "the grid")
        blur = Blur(n_rows, n_columns, n_kinds, <double *> data_of(across), <double *> data_of(down))
        used = &blur
    with nogil:
        done = batch_kernels(current_isa()).take_means(used, &sums, &codebook, n_threads)
    check_memory(done)
