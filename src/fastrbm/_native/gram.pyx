"""The products of the columns of a table, for least squares."""

from libc.stdint cimport int64_t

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

    ctypedef struct GramKernels:
        void add_products(const Table *, GramSums, int) noexcept nogil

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
