"""Ranks, variances and autocorrelations of Markov chains."""

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t

from fastrbm._native.arrays cimport bytes_of, start_of, to_fill, to_indices, to_read
from fastrbm._native.layer cimport Source
from fastrbm._native.runtime cimport current_isa


cdef extern from "mixing/api.h" nogil:
    ctypedef struct Draws:
        const double *values
        int64_t n_chains, n_draws, n_dims, chain_stride, draw_stride, dim_stride

    ctypedef struct Variances:
        pass

    ctypedef struct Halves:
        int64_t n_dims, n_draws, n_chains
        double *values
        Variances *variances

    enum: C_N_AXES "N_AXES"

    ctypedef struct CWatch "Watch":
        int64_t n_rows, n_units, width
        const float *axes
        float *totals

    ctypedef struct MixingKernels:
        void split(Draws, const double *, Halves, double *, double *, int) noexcept nogil
        void effective_sizes(Halves, const double *, double *, int) noexcept nogil
        void look(CWatch, const void *, int64_t, bint, const int64_t *, double *) noexcept nogil

    const MixingKernels *mixing_kernels(int)
    int64_t scratch_words(Halves, bint)


N_AXES = C_N_AXES

cdef object empty = np.empty


cdef Draws as_draws(array) except *:
    cdef Py_buffer view
    cdef Draws draws = Draws(NULL, 0, 0, 0, 0, 0, 0)
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    if view.ndim == 3 and view.format[0] == b"d":
        draws = Draws(
            <double *> view.buf, view.shape[0], view.shape[1], view.shape[2],
            view.strides[0] // 8, view.strides[1] // 8, view.strides[2] // 8,
        )
    PyBuffer_Release(&view)
    if min(draws.n_chains, draws.n_draws - 3, draws.n_dims) < 1:
        raise ValueError("The draws must be (chain, draw, dim) doubles, four a chain or more.")
    return draws


def diagnose(draws, quantiles, bint with_r_hats, lagged_sums, int n_threads):
    """The R-hat, if asked for, and the effective size of each dim of (chain, draw, dim) draws.

    With `quantiles`, one for each of the ranks 1, 1.5, 2, ..., draws are replaced by theirs. Chains
    with a long memory take `lagged_sums`, from centred (dim, draw, half) values to (dim, lag).
    If that is None, so are the sizes.
    """
    cdef const MixingKernels *kernels = mixing_kernels(current_isa())
    cdef Draws whole = as_draws(draws)
    cdef int64_t n_dims = whole.n_dims, half = whole.n_draws // 2, dim
    cdef int64_t n_halves = 2 * whole.n_chains
    values, table = empty((n_dims, half, n_halves)), empty(4 * n_dims)
    cdef double *r_hats = to_fill(table)
    cdef double *sizes = r_hats + n_dims
    cdef Variances *variances = <Variances *> (sizes + n_dims)
    cdef Halves halves = Halves(n_dims, half, n_halves, to_fill(values), variances)
    cdef const double *ranks = NULL
    cdef const double *sums
    if quantiles is not None:
        ranks = to_read(quantiles, 2 * n_halves * half - 1)
    cdef bint with_sizes = lagged_sums is not None
    n_threads = max(min(n_threads, n_dims), 1)
    scratch = empty(n_threads * scratch_words(halves, ranks != NULL))
    cdef double *words = to_fill(scratch)
    with nogil:
        kernels.split(whole, ranks, halves, r_hats if with_r_hats else NULL, words, n_threads)
        if with_sizes:
            kernels.effective_sizes(halves, NULL, sizes, n_threads)
    for dim in range(n_dims if with_sizes else 0):
        if sizes[dim] != sizes[dim]:
            by_lag = lagged_sums(values)
            sums = to_read(by_lag, n_dims, half)
            with nogil:
                kernels.effective_sizes(halves, sums, sizes, n_threads)
            break
    return [
        (r_hats[dim] if with_r_hats else None, sizes[dim] if with_sizes else None)
        for dim in range(n_dims)
    ]


cdef class Watch:
    """Up to `n_looks` at `n_rows` chains, whose `states` are their own bits or floats.

    It keeps the sum of each chain's states, and their places along up to N_AXES `axes`.
    """

    cdef CWatch watch
    cdef Source states
    cdef object axes, totals, places
    cdef int64_t n_axes, n_looks

    def __cinit__(self, Source states not None, axes, int64_t n_rows, int64_t n_looks):
        cdef int64_t n_units = states.n_columns, width = (n_units + 15) // 16 * 16
        self.states, self.n_axes = states, len(axes)
        self.axes = np.zeros((N_AXES, width), np.float32)
        self.axes[: self.n_axes, :n_units] = axes
        self.totals = np.zeros((n_rows, width), np.float32)
        self.places = empty((n_looks, n_rows, N_AXES))
        self.watch = CWatch(
            n_rows, n_units, width, <float *> bytes_of(self.axes), <float *> bytes_of(self.totals)
        )

    def look(self, rows):
        """At the states with these numbers, one for each chain."""
        cdef const int64_t *numbers = to_indices(rows, self.watch.n_rows)
        cdef double *places = to_fill(self.places[self.n_looks])
        cdef bint packed = self.states.bits is not None
        cdef const void *states = self.states.source.bits.at
        cdef int64_t row_bytes = self.states.source.bits.stride, n_units = self.watch.n_units
        self.states.check_numbers(numbers, self.watch.n_rows)
        if not packed:
            states = start_of(self.states.rows.data, b"f", 0, self.states.n_rows, n_units, -1)
            row_bytes = n_units * sizeof(float)
        mixing_kernels(current_isa()).look(self.watch, states, row_bytes, packed, numbers, places)
        self.n_looks += 1

    @property
    def means(self):
        """(chain, unit)"""
        return self.totals[:, : self.watch.n_units] / self.n_looks

    @property
    def draws(self):
        """(chain, look, axis)"""
        return self.places[: self.n_looks, :, : self.n_axes].transpose(1, 0, 2)
