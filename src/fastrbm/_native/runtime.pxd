from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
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
        int64_t n_nan, n_zeros, n_ones, n_minus_ones


cdef int current_isa() noexcept nogil
cpdef double largest_magnitude(array) except -1
cpdef bint has_layout(array, tuple shape, dtype) except -1
cpdef bint all_finite(array) except -1


cdef inline void *data_of(array) except? NULL:
    """Where an array's first value lies, for as long as the array lives."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
    cdef void *first = buffer.buf
    PyBuffer_Release(&buffer)
    return first


cdef inline int64_t round_up(int64_t n, int64_t size) noexcept:
    return (n + size - 1) // size * size


cdef inline int check_memory(bint sufficed) except -1:
    if not sufficed:
        raise MemoryError
    return 0


cdef class Rows:
    cdef RowView view
    cdef Summary summary
    cdef object buffers
    cdef readonly object data
    cdef int view_dense(self, data, n_threads) except -1
    cdef int64_t count_stored(self) noexcept
    cdef bint is_full(self) noexcept
    cdef int view_sparse(self, data) except -1
    cdef int check_range(self, int64_t start, int64_t stop) except -1
