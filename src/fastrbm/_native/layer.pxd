from libc.stdint cimport int64_t, uint8_t

from fastrbm._native.runtime cimport RowView


cdef extern from "layer/source.h":
    ctypedef struct Bits:
        uint8_t *at
        int64_t stride

    ctypedef struct RowSource:
        int64_t n_rows, n_columns
        Bits bits
        const RowView *rows
        const double *shift
        const double *scale
        double density
        int64_t longest
        bint binary, one_hot

    bint suits_tables(const RowSource *)


cdef class Source:
    cdef RowSource source
    cdef readonly object rows, bits, shift, scale
    cdef int check_range(self, int64_t start, int64_t stop) except -1
    cdef int check_numbers(self, const int64_t *numbers, int64_t n) except -1
    cdef int64_t check_batches(
        self, const int64_t[::1] order, const int64_t[::1] bounds
    ) except -1


cdef Source new_bits(int64_t n_rows, int64_t n_columns, double density)
