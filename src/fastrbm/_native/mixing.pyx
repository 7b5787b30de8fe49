"""Ranks, variances and autocorrelations of Markov chains."""

import numpy as np

from libc.stdint cimport int64_t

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

    ctypedef struct MixingKernels:
        bint split(Draws, const double *, Halves, double *, int) noexcept nogil
        void effective_sizes(Halves, const double *, double *, int) noexcept nogil

    const MixingKernels *mixing_kernels(int)


cdef object empty = np.empty


cdef class HalfChains:
    """The halves of (chain, draw, dim) draws, as centred `values` of shape (dim, draw, half).

    With `quantiles`, one for each of the ranks 1, 1.5, 2, ..., draws are replaced by theirs.
    """

    cdef Halves halves
    cdef double[:, ::1] variances
    cdef readonly object values, r_hats

    def __cinit__(
        self,
        const double[:, :, :] draws not None,
        const double[::1] quantiles,
        bint with_r_hats,
        int n_threads,
    ):
        cdef int64_t n_chains = draws.shape[0], half = draws.shape[1] // 2, n_dims = draws.shape[2]
        if min(n_chains, half - 1, n_dims, n_threads) < 1 or (
            quantiles is not None and quantiles.shape[0] != 4 * n_chains * half - 1
        ):
            raise ValueError("There are too few draws, or the quantiles do not fit them.")
        self.values, self.r_hats = empty((n_dims, half, 2 * n_chains)), empty(n_dims)
        self.variances = empty((n_dims, 2))
        cdef double[:, :, ::1] values = self.values
        cdef double[::1] r_hats = self.r_hats
        self.halves = Halves(
            n_dims, half, 2 * n_chains, &values[0, 0, 0], <Variances *> &self.variances[0, 0]
        )
        cdef Draws whole = Draws(
            &draws[0, 0, 0], n_chains, draws.shape[1], n_dims,
            draws.strides[0] // 8, draws.strides[1] // 8, draws.strides[2] // 8,
        )
        cdef const double *ranks = NULL
        if quantiles is not None:
            ranks = &quantiles[0]
        cdef bint done
        with nogil:
            done = mixing_kernels(current_isa()).split(
                whole, ranks, self.halves, &r_hats[0] if with_r_hats else NULL, n_threads
            )
        if not done:
            raise MemoryError

    def effective_sizes(self, lagged_sums, int n_threads):
        """Per dim. Chains with a long memory take `lagged_sums(values)`, as (dim, lag)."""
        result = empty(self.halves.n_dims)
        cdef double[::1] sizes = result
        cdef const double[:, ::1] sums
        self.fill(sizes, NULL, n_threads)
        for dim in range(self.halves.n_dims):
            if sizes[dim] != sizes[dim]:
                sums = lagged_sums(self.values)
                if (sums.shape[0], sums.shape[1]) != self.values.shape[:2]:
                    raise ValueError("The lagged sums do not fit the chains.")
                self.fill(sizes, &sums[0, 0], n_threads)
                break
        return result

    cdef void fill(self, double[::1] sizes, const double *sums, int n_threads) noexcept:
        with nogil:
            mixing_kernels(current_isa()).effective_sizes(self.halves, sums, &sizes[0], n_threads)
