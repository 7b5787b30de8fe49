"""The rows that enter a layer: the user's own, scaled as they are read, or packed 0/1 states."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t

from fastrbm._native.arrays cimport to_read
from fastrbm._native.runtime cimport Rows, check_memory, current_isa, data_of


cdef extern from "layer/api.h" nogil:
    ctypedef struct LayerKernels:
        void (*pack_bits)(const RowSource *, int64_t, int64_t, Bits, int) noexcept nogil
        void (*unpack_bits)(Bits, const int64_t *, int64_t, int64_t, uint8_t *, int) noexcept nogil
        bint (*measure_variance)(const RowSource *, const int64_t *, int64_t, double *) noexcept nogil
        bint (*add_rows)(
            const RowSource *, int64_t, int64_t, const float *, double *
        ) noexcept nogil

    const LayerKernels *layer_kernels(int)


cdef object empty = np.empty, zeros = np.zeros, BYTE = np.dtype(np.uint8), BOOL = np.dtype(bool)


cdef int64_t count_others(const double *values, int64_t n, double usual) noexcept:
    cdef int64_t i, n_others = 0
    for i in range(n if values else 0):
        n_others += values[i] != usual
    return n_others


cdef Source new_bits(int64_t n_rows, int64_t n_columns, double density):
    cdef Source self = Source.__new__(Source)
    cdef int64_t stride = (n_columns + 63) // 64 * 8
    self.bits = zeros((n_rows, stride), BYTE)
    self.source.bits = Bits(<uint8_t *> data_of(self.bits), stride)
    self.source.n_rows, self.source.n_columns = n_rows, n_columns
    self.source.longest, self.source.binary, self.source.density = n_columns, True, density
    return self


cdef class Source:
    def __init__(self):
        raise TypeError("Use one of the methods named Source.of_...")

    @staticmethod
    def of_rows(Rows rows not None, shift=None, scale=None):
        """`rows`, read as (x - shift) * scale."""
        cdef Source self = Source.__new__(Source)
        self.rows = rows
        self.source.rows = &rows.view
        self.source.n_rows, self.source.n_columns = rows.view.n_rows, rows.view.n_columns
        self.source.density, self.source.longest = rows.density, rows.view.n_columns
        cdef int64_t n = rows.view.n_columns
        cdef const double *shifts = NULL if shift is None else to_read(shift, n)
        cdef int64_t n_shifted = count_others(shifts, n, 0)
        if n_shifted:
            self.shift, self.source.shift = shift, shifts
            self.source.density += <double> n_shifted / n
            scale = np.ones(n) if scale is None else scale
        elif rows.is_sparse:
            self.source.longest = np.diff(rows.data.indptr).max()
        cdef const double *scales = NULL if scale is None else to_read(scale, n)
        if n_shifted or count_others(scales, n, 1):
            self.scale, self.source.scale = scale, scales
        self.source.binary = rows.is_binary and self.scale is None
        return self

    @staticmethod
    def of_bits(int64_t n_rows, int64_t n_columns, double density=0):
        """Rows of zeros, one bit each, to be filled to about this density, if it is known."""
        return new_bits(n_rows, n_columns, density)

    @staticmethod
    def of_codes(Rows rows not None, int64_t n_categories):
        """Codes from 0, read as one-hot rows: q in column i is a 1 in column q * n_sites + i."""
        cdef int64_t n_sites = rows.view.n_columns
        fit = 0 <= rows.low <= rows.high < n_categories <= (2**31 - 1) // n_sites
        if rows.n_nan or rows.is_sparse or not fit:
            raise ValueError(f"The codes do not fit {n_categories} categories.")
        cdef Source self = Source.of_rows(rows)
        self.source.n_columns, self.source.longest = n_categories * n_sites, n_sites
        self.source.density, self.source.binary, self.source.one_hot = 0, True, True
        return self

    @staticmethod
    def of_values(int64_t n_rows, int64_t n_columns):
        """Dense float32 rows of zeros, for a kernel to fill."""
        cdef Source self = Source.of_rows(Rows(np.zeros((n_rows, n_columns), np.float32)))
        self.source.density, self.source.binary = 1, False
        return self

    @property
    def n_rows(self):
        return self.source.n_rows

    @property
    def n_columns(self):
        return self.source.n_columns

    @property
    def is_binary(self):
        return self.source.binary

    @property
    def suits_tables(self):
        return suits_tables(&self.source)

    cdef int check_range(self, int64_t start, int64_t stop) except -1:
        if not 0 <= start <= stop <= self.source.n_rows:
            raise IndexError(f"Rows {start} to {stop} are not among {self.source.n_rows} rows.")
        return 0

    cdef int64_t check_batches(
        self, const int64_t[::1] order, const int64_t[::1] bounds
    ) except -1:
        """The size of the largest batch, once all are seen to name rows that exist."""
        cdef int64_t batch, largest = 0
        for batch in range(bounds.shape[0] - 1):
            if not 0 <= bounds[batch] < bounds[batch + 1] <= order.shape[0]:
                raise IndexError("A batch is empty, or lies outside the epoch.")
            largest = max(largest, bounds[batch + 1] - bounds[batch])
            self.check_numbers(&order[bounds[batch]], bounds[batch + 1] - bounds[batch])
        return largest

    cdef int check_numbers(self, const int64_t *numbers, int64_t n) except -1:
        cdef int64_t at
        for at in range(n):
            if not 0 <= numbers[at] < self.source.n_rows:
                raise IndexError(f"There is no row {numbers[at]}.")
        return 0

    def variance(self, const int64_t[::1] numbers not None):
        """Of some rows: along their widest axis, and along all axes together."""
        self.check_numbers(&numbers[0], numbers.shape[0])
        cdef double[2] variances
        cdef bint done
        with nogil:
            done = layer_kernels(current_isa()).measure_variance(
                &self.source, &numbers[0], numbers.shape[0], variances
            )
        check_memory(done)
        return variances[0], variances[1]

    def unpack(self, rows, n_threads):
        """Packed states as a bool array: a slice of the rows, or those that an array numbers."""
        if self.bits is None:
            raise ValueError("Only bits can be unpacked.")
        cdef Bits bits = self.source.bits
        cdef const int64_t[::1] numbers
        cdef const int64_t *order = NULL
        cdef int64_t n_rows, n_columns = self.source.n_columns, start, stop
        if isinstance(rows, slice) and rows.step is None:
            start, stop, _ = rows.indices(self.source.n_rows)
            bits.at, n_rows = bits.at + start * bits.stride, max(stop - start, 0)
        else:
            numbers = rows
            order, n_rows = &numbers[0], numbers.shape[0]
            self.check_numbers(order, n_rows)
        states = empty((n_rows, n_columns), BOOL)
        cdef uint8_t *out = <uint8_t *> data_of(states)
        cdef int threads = n_threads(n_rows * (n_columns // 4 + 4))
        with nogil:
            layer_kernels(current_isa()).unpack_bits(bits, order, n_rows, n_columns, out, threads)
        return states

    def add_rows(
        self, int64_t start, int64_t stop, const float[::1] weights not None,
        double[::1] sums not None,
    ):
        """Add some rows, times their weights, to `sums`. Within a call, sums are float32."""
        self.check_range(start, stop)
        if weights.shape[0] != self.n_rows or sums.shape[0] != self.n_columns:
            raise ValueError("The weights or sums do not match the rows.")
        cdef bint done
        with nogil:
            done = layer_kernels(current_isa()).add_rows(
                &self.source, start, stop, &weights[0], &sums[0]
            )
        check_memory(done)

    def pack(self, Source out not None, int64_t start, int64_t stop, int n_threads):
        """Copy the user's 0/1 rows from start to stop into the bits of `out`."""
        self.check_range(start, stop)
        out.check_range(start, stop)
        if self.rows is None or out.bits is None or out.n_columns != self.n_columns:
            raise ValueError("Only rows can be packed, into bits of their own width.")
        with nogil:
            layer_kernels(current_isa()).pack_bits(
                &self.source, start, stop, out.source.bits, n_threads
            )
