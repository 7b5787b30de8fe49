"""The products that least squares needs."""

import numpy as np

from libc.stdint cimport int64_t

from fastrbm._native.arrays cimport to_fill, to_read, to_write
from fastrbm._native.network cimport doubles
from fastrbm._native.runtime cimport Rows, RowView, current_isa


cdef extern from "gram/api.h" nogil:
    ctypedef struct Table:
        double one
        const RowView *X
        const RowView *y
        const double *origin
        const double *roots

    ctypedef struct GramSums:
        double *values
        int64_t n_matrices, stride

    enum: N_SHARES

    ctypedef struct CSparseMatrix "SparseMatrix":
        const RowView *scaled
        const double *roots
        const double *centres

    ctypedef struct GramKernels:
        void add_products(const Table *, GramSums, int) noexcept nogil
        void multiply_twice(
            const CSparseMatrix *, const double *, double, double *, double *, int
        ) noexcept nogil

    const GramKernels *gram_kernels(int)


def add_products(
    double one, Rows X not None, Rows y not None, origin not None, roots, sums not None,
    int n_threads,
):
    """Add the products of the columns ``[one, X - origin, y - origin] * roots`` to `sums`."""
    cdef int64_t width = 1 + X.view.n_columns + y.view.n_columns, stride = (width + 7) // 8 * 8
    if X.view.starts or y.view.starts or X.view.n_rows != y.view.n_rows:
        raise ValueError("X and y must be dense, and have the same rows.")
    cdef Table table = Table(
        one, &X.view, &y.view, doubles(origin, (width - 1,)), doubles(roots, (X.view.n_rows,))
    )
    cdef GramSums matrices = GramSums(doubles(sums, (len(sums), width, stride)), len(sums), stride)
    with nogil:
        gram_kernels(current_isa()).add_products(&table, matrices, n_threads)


cdef class SparseMatrix:
    """``scaled - outer(roots, centres)``, for float64 CSR rows."""

    cdef CSparseMatrix matrix
    cdef object kept, products
    cdef int n_threads
    cdef readonly tuple shape

    def __cinit__(self, Rows scaled not None, roots, centres, int n_threads):
        if not scaled.is_sparse or scaled.data.dtype != float:
            raise ValueError("The rows must be sparse, and of float64.")
        self.shape = n_rows, n_columns = scaled.data.shape
        self.matrix = CSparseMatrix(&scaled.view, to_read(roots, n_rows), to_read(centres, n_columns))
        self.kept, self.products = (scaled, roots, centres), np.empty((N_SHARES, n_columns))
        self.n_threads = max(n_threads, 1)

    def multiply_twice(self, v, double factor, u):
        """Set ``u = A @ v - factor * u``, and return ``A.T @ u``, which the next call overwrites."""
        cdef const double *right = to_read(v, self.matrix.scaled.n_columns)
        cdef double *left = to_write(u, self.matrix.scaled.n_rows)
        cdef double *products = to_fill(self.products)
        with nogil:
            gram_kernels(current_isa()).multiply_twice(
                &self.matrix, right, factor, left, products, self.n_threads
            )
        return self.products[0]
