"""The statistics of each column of the user's rows."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.math cimport INFINITY
from libc.stdint cimport int64_t

from fastrbm._native.arrays cimport to_fill, to_read
from fastrbm._native.runtime cimport Rows, RowView, current_isa, round_up


cdef extern from "columns/api.h" nogil:
    ctypedef struct ColumnSums:
        double *weight
        double *sum
        double *squares
        double *low
        double *high
        double *stored
        double *n_stored
        double *centre

    ctypedef struct ColumnKernels:
        void fold_rows(
            const RowView *, int64_t, int64_t, const double *, const ColumnSums *, int
        ) noexcept nogil

    const ColumnKernels *column_kernels(int)


cdef enum:
    BETWEEN_SIGNALS = 1 << 23  # values


def describe_columns(Rows rows not None, row_weights, int n_threads):
    """The weighted means and variances, and the least and greatest values."""
    cdef int64_t n = rows.view.n_columns, n_rows = rows.view.n_rows, size = round_up(n, 8) + 8
    cdef const double *weights = NULL if row_weights is None else to_read(row_weights, n_rows)
    cdef int64_t row, n_counted = 0 if weights else n_rows
    cdef double total = n_counted
    for row in range(n_rows if weights else 0):
        total += weights[row]
        n_counted += weights[row] > 0
    kept, scratch = np.zeros((4, size)), np.empty((4, size))
    cdef double *a = to_fill(kept)
    cdef double *b = to_fill(scratch)
    cdef ColumnSums sums = ColumnSums(
        centre=a, squares=a + size, low=a + 2 * size, high=a + 3 * size,
        sum=b, weight=b + size, stored=b + 2 * size, n_stored=b + 3 * size,
    )
    # Sums of squares lose digits to a large mean, so a second pass may be centred on the first.
    for _ in range(1 if rows.low >= 0 and rows.high <= 1 else 2):
        sum_rows(rows, weights, &sums, size, max(n_threads, 1))
        if rows.view.starts:
            add_zeros(&sums, n, total, n_counted)
        if find_moments(&sums, n):
            break
    return kept[0, :n], kept[1, :n], kept[2, :n], kept[3, :n]


cdef int sum_rows(
    Rows rows, const double *weights, const ColumnSums *sums, int64_t size, int n_threads
) except -1:
    cdef int64_t j, start = 0, stop, n_rows = rows.view.n_rows
    cdef int64_t step = n_rows // (rows.count_stored() // BETWEEN_SIGNALS + 1) + 1
    for j in range(size):
        sums.sum[j] = sums.squares[j] = sums.weight[j] = sums.stored[j] = sums.n_stored[j] = 0
        sums.low[j], sums.high[j] = INFINITY, -INFINITY
    while start < n_rows:
        stop = min(start + step, n_rows)
        with nogil:
            column_kernels(current_isa()).fold_rows(&rows.view, start, stop, weights, sums, n_threads)
        PyErr_CheckSignals()
        start = stop
    return 0


cdef void add_zeros(const ColumnSums *sums, int64_t n, double total, int64_t n_rows) noexcept:
    """Those that a sparse matrix leaves out."""
    cdef int64_t j
    cdef double weight
    for j in range(n):
        if sums.n_stored[j] < n_rows:
            weight = total - sums.stored[j]
            sums.weight[j] += weight
            sums.sum[j] -= weight * sums.centre[j]
            sums.squares[j] += weight * sums.centre[j] * sums.centre[j]
            sums.low[j], sums.high[j] = min(sums.low[j], 0), max(sums.high[j], 0)


cdef bint find_moments(const ColumnSums *sums, int64_t n) noexcept:
    """Moves each centre to the mean, and turns the squares into the variance.

    Returns whether all variances have kept their digits.
    """
    cdef int64_t j
    cdef double weight, shift, square
    cdef bint is_sharp = True
    for j in range(n):
        weight = sums.weight[j] or 1
        shift, square = sums.sum[j] / weight, sums.squares[j] / weight
        sums.centre[j] += shift
        sums.squares[j] = max(square - shift * shift, 0)
        is_sharp &= shift * shift <= 0.99 * square
    return is_sharp
