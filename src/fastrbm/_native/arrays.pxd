"""Checked pointers into arrays, in a fraction of the time of a memoryview."""

from cpython.buffer cimport PyBUF_C_CONTIGUOUS, PyBUF_FORMAT, PyBUF_SIMPLE, PyBUF_WRITABLE
from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int64_t


cdef inline void *start_of(
    array, char kind, int flags, int64_t n0, int64_t n1, int64_t n2
) except NULL:
    """`kind` is a code of the struct module. The lengths of axes that are not there are -1."""
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | flags)
    cdef void *start = view.buf
    cdef bint fits = (  # an unaligned or swapped array has a longer code
        (view.format[0] == kind or (kind == b"q" and view.format[0] == b"l" and view.itemsize == 8))
        and view.ndim == 1 + (n1 >= 0) + (n2 >= 0)
        and view.shape[0] == n0
        and (n1 < 0 or view.shape[1] == n1)
        and (n2 < 0 or view.shape[1 + (n1 >= 0)] == n2)
    )
    PyBuffer_Release(&view)
    if not fits:
        raise ValueError(f"A {array.dtype} array of shape {array.shape} does not fit the others.")
    return start


cdef inline const double *to_read(array, int64_t n0, int64_t n1=-1, int64_t n2=-1) except NULL:
    """The doubles of a contiguous array of this shape, for as long as the array lives."""
    return <double *> start_of(array, b"d", 0, n0, n1, n2)


cdef inline double *to_write(array, int64_t n0, int64_t n1=-1, int64_t n2=-1) except NULL:
    return <double *> start_of(array, b"d", PyBUF_WRITABLE, n0, n1, n2)


cdef inline char *bytes_of(array) except? NULL:
    """Where a contiguous array starts."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_SIMPLE)
    cdef inline char *start = <char *> buffer.buf
    PyBuffer_Release(&buffer)
    return start


cdef inline double *to_fill(array) except NULL:
    """The doubles of an array that was just made for them, and so needs no check."""
    return <double *> bytes_of(array)


cdef inline const int64_t *to_indices(array, int64_t n) except NULL:
    return <int64_t *> start_of(array, b"q", 0, n, -1, -1)


cdef inline int64_t *to_count(array, int64_t n) except NULL:
    return <int64_t *> start_of(array, b"q", PyBUF_WRITABLE, n, -1, -1)
