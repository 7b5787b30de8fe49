from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_IsContiguous
from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from libc.stdint cimport int32_t

from fastrbm._native.layer cimport RowSource, Source


cdef extern from "network/examples.h":
    ctypedef struct ExampleView:
        const RowSource *inputs
        const RowSource *targets
        const int32_t *labels
        const double *weights


cdef inline void *checked_data(array, dtype, tuple shape) except? NULL:
    """Where a contiguous array of just this type and shape starts. None gives NULL."""
    if array is None:
        return NULL
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef bint is_contiguous = PyBuffer_IsContiguous(&view, b"C")
    cdef void *values = view.buf
    PyBuffer_Release(&view)
    if array.dtype != dtype or array.shape != shape or not is_contiguous:
        raise ValueError(f"Expected a contiguous {dtype} array of shape {shape}.")
    return values


cdef inline double *doubles(array, tuple shape) except? NULL:
    return <double *> checked_data(array, "f8", shape)


cdef class Examples:
    cdef ExampleView view
    cdef readonly Source inputs
    cdef readonly object targets, weights
