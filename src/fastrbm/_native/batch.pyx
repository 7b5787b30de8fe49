"""A map's batch epoch, once the winners are known. See csrc/batch/api.h."""

from libc.stdint cimport int64_t

from fastrbm._native.runtime cimport Rows, RowView, check_memory, current_isa
from fastrbm._native.sketch cimport EUCLIDEAN, Codebook, require, weights_of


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
        bint (*smooth)(const Blur *, double *, int64_t, int) noexcept nogil
        void (*take_means)(const UnitSums *, const Codebook *, int) noexcept nogil

    const BatchKernels *batch_kernels(int)


def sum_rows(
    Rows rows not None,
    int64_t start,
    const int64_t[::1] winners not None,
    weights,
    double[:, ::1] totals not None,
    double[:, ::1] counts not None,
    int n_threads,
):
    """Add the rows from `start` on to their winners' sums. A number that is no unit's is none."""
    cdef int64_t n = rows.view.n_columns
    rows.check_range(start, start + len(winners))
    require(totals.shape[1] == n and len(counts) == len(totals), "the totals")
    require(counts.shape[1] == n or (counts.shape[1] == 1 and not rows.n_nan), "the counts")
    cdef const double *row_weights = weights_of(weights, rows)
    cdef Wins wins = Wins(start, start + len(winners), &winners[0])
    cdef UnitSums sums = UnitSums(len(totals), counts.shape[1] == n, &totals[0, 0], &counts[0, 0])
    with nogil:
        done = batch_kernels(current_isa()).sum_rows(
            &rows.view, &wins, row_weights, &sums, n_threads
        )
    check_memory(done)


def smooth(
    double[:, ::1] values not None,
    const double[:, :, :, ::1] across not None,
    const double[:, ::1] down not None,
    int n_threads,
):
    """Replace `values`, a row per unit, by their sums weighted with h = across x down."""
    cdef Blur blur = Blur(len(down), across.shape[2], len(across), &across[0, 0, 0, 0], &down[0, 0])
    require(across.shape[1] == blur.n_kinds > 0 and across.shape[3] == blur.n_columns, "across")
    require(down.shape[1] == blur.n_rows and len(values) == blur.n_rows * blur.n_columns, "down")
    require(values.shape[1] > 0, "the values")
    with nogil:
        done = batch_kernels(current_isa()).smooth(&blur, &values[0, 0], values.shape[1], n_threads)
    check_memory(done)


def take_means(
    double[:, ::1] totals not None,
    double[:, ::1] counts not None,
    const double[:, ::1] old not None,
    int n_threads,
):
    """Divide the totals by their counts. Where those are nearly 0, take the `old` values."""
    cdef int64_t n_units = totals.shape[0], n = totals.shape[1]
    require(old.shape[0] == counts.shape[0] == n_units and old.shape[1] == n, "the units")
    require(counts.shape[1] in (1, n), "the counts")
    cdef UnitSums sums = UnitSums(n_units, counts.shape[1] == n, &totals[0, 0], &counts[0, 0])
    cdef Codebook codebook = Codebook(EUCLIDEAN, n_units, n, &old[0, 0])
    with nogil:
        batch_kernels(current_isa()).take_means(&sums, &codebook, n_threads)
