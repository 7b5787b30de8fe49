from libc.stdint cimport int64_t

from fastrbm._native.runtime cimport RowView


cdef extern from "inference/api.h":
    enum: ALL_ANSWERED, OUT_OF_MEMORY

    ctypedef struct InputView:
        RowView rows
        int64_t column_stride
        const double *shift
        const double *scale

    ctypedef struct PlainLayer:
        int64_t n_inputs, n_units
        const void *weights
        const void *biases
        int activation
        bint transposed


cdef const void *values_of(
    array, bint single, int64_t n_rows, int64_t n_columns, list kept, bint *transposed=*
) except NULL


cdef class Inputs:
    cdef InputView view
    cdef list kept
    cdef double per_row
    cdef bint view_in_place(self, data) except -1
    cdef int check_range(self, int64_t start, int64_t stop) except -1


cdef class PlainLayers:
    cdef PlainLayer *layers
    cdef int n_layers
    cdef bint single
    cdef list kept
    cdef int64_t n_outputs
    cdef readonly double work
