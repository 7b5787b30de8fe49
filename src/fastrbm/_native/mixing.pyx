"""Ranks, variances and autocorrelations of Markov chains."""

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t

from fastrbm._native.arrays cimport to_fill, to_read
from fastrbm._native.runtime cimport check_memory, current_isa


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

    ctypedef struct MixingKernels:
        bint split(Draws, const double *, Halves, double *, int) noexcept nogil
        void effective_sizes(Halves, const double *, double *, int) noexcept nogil

    const MixingKernels *mixing_kernels(int)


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
    cdef bint with_sizes = lagged_sums is not None, done
    n_threads = max(n_threads, 1)
    with nogil:
        done = kernels.split(whole, ranks, halves, r_hats if with_r_hats else NULL, n_threads)
        if done and with_sizes:
            kernels.effective_sizes(halves, NULL, sizes, n_threads)
    check_memory(done)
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
