"""The inverse Hessian of BFGS."""

import numpy as np

from libc.stdint cimport int64_t, uintptr_t

from fastrbm._native.network cimport doubles
from fastrbm._native.runtime cimport current_isa


cdef extern from "bfgs/api.h" nogil:
    enum: STRIP

    ctypedef struct BfgsKernels:
        void (*update_and_multiply)(
            double *, int64_t, const double *, const double *, const double *, double *
        ) noexcept nogil

    const BfgsKernels *bfgs_kernels(int)


cdef class Symmetric:
    """A copy of a symmetric float64 matrix, laid out for BFGS."""

    cdef object memory
    cdef double *strips
    cdef int64_t n

    def __cinit__(self, matrix not None):
        self.n = n = len(matrix)
        n_strips = (n + STRIP - 1) // STRIP
        memory = np.zeros(n_strips * n * STRIP + 8)
        skipped = -<uintptr_t> doubles(memory, memory.shape) % 64 // 8
        self.memory = memory[skipped : skipped + n_strips * n * STRIP].reshape(-1, n, STRIP)
        self.strips = doubles(self.memory, self.memory.shape)
        for strip, first in zip(self.memory, range(0, n, STRIP)):
            strip[:, : n - first] = matrix[:, first : first + STRIP]

    def update_and_multiply(self, a not None, b not None, x not None):
        """Add ``outer(a, b) + outer(b, a)``, and return the new matrix times x."""
        shape = (self.n,)
        out = np.empty(shape)
        bfgs_kernels(current_isa()).update_and_multiply(
            self.strips, self.n, doubles(a, shape), doubles(b, shape), doubles(x, shape),
            doubles(out, shape),
        )
        return out
