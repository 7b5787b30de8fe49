from libc.stdint cimport int32_t, int64_t


cdef extern from "core/rows.h":
    ctypedef struct RowView:
        int type
        int64_t n_rows, n_columns
        const void *values
        int64_t stride
        const int64_t *starts
        const int32_t *columns


cdef extern from "runtime/api.h":
    ctypedef struct Summary:
        double low, high
        int64_t n_nan, n_zeros, n_ones


cdef int current_isa() noexcept nogil


cdef class Rows:
    cdef RowView view
    cdef Summary summary
    cdef object buffers
    cdef readonly object data
    cdef int check_range(self, int64_t start, int64_t stop) except -1
