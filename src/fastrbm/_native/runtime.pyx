"""The instruction set in use, OpenMP's limits, and the view of the user's rows that kernels read."""

import os

import numpy as np

from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBUF_STRIDES, PyBuffer_IsContiguous
from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from cpython.exc cimport PyErr_CheckSignals
from cpython.ref cimport Py_REFCNT
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, int64_t, uint32_t, uint64_t, uintptr_t


cdef extern from "core/threads.h":
    enum: HAS_OPENMP
    int omp_get_max_threads()
    int omp_get_num_procs()


cdef extern from "runtime/api.h" nogil:
    ctypedef struct RuntimeKernels:
        void (*copy_rows)(const RowView *, int64_t, int64_t, void *, int) noexcept nogil
        double (*largest_magnitude)(const void *, int64_t, bint) noexcept nogil
        void (*shuffle)(int64_t *, int64_t, int64_t, uint64_t, uint64_t) noexcept nogil
        void (*fill_uniform)(float *, int64_t, float, uint64_t) noexcept nogil
        bint (*is_canonical)(const RowView *, int64_t) noexcept nogil
        void (*summarize)(const RowView *, int64_t, int64_t, Summary *, int) noexcept nogil
        double (*evaluate)(int, double, int) noexcept nogil
        void (*draw)(int, uint64_t, uint64_t, uint64_t, double *, int64_t) noexcept nogil
        void (*philox)(uint32_t *, uint64_t) noexcept nogil

    int widest_isa()
    const RuntimeKernels *runtime_kernels(int)


OPENMP = bool(HAS_OPENMP)
INSTRUCTION_SETS = ("baseline", "avx2", "avx512")[: widest_isa() + 1]
ROW_TYPES = (np.dtype(np.uint8), np.dtype(np.float32), np.dtype(np.float64))

cdef enum:
    BETWEEN_SIGNALS = 1 << 24  # values
    FEW_VALUES = 1 << 12  # asking how many threads they need would take as long as they do
    SUMMARIZED_AT_ONCE = 2  # values, in the time of a scalar operation

cdef dict TYPE_NUMBERS = {dtype: number for number, dtype in enumerate(ROW_TYPES)}
cdef frozenset FLOAT_TYPES = frozenset([np.float32, np.float64, *ROW_TYPES[1:]])
cdef dict DTYPES = {name: np.dtype(name) for name in FLOAT_TYPES}
cdef type ndarray = np.ndarray
cdef int isa = 0


cdef int current_isa() noexcept nogil:
    return isa


def instruction_set():
    return INSTRUCTION_SETS[isa]


def use_instruction_set(name):
    global isa
    if name not in INSTRUCTION_SETS:
        raise ValueError(
            f"FASTRBM_ISA is {name!r}, but this processor runs {', '.join(INSTRUCTION_SETS)}."
        )
    isa = INSTRUCTION_SETS.index(name)


use_instruction_set(os.environ.get("FASTRBM_ISA") or INSTRUCTION_SETS[widest_isa()])


def max_threads():
    return omp_get_max_threads()


def n_processors():
    return omp_get_num_procs()


cdef double largest_in(const Py_buffer *buffer) noexcept:
    cdef bint wide = buffer.itemsize == 8
    return runtime_kernels(isa).largest_magnitude(buffer.buf, buffer.len >> (2 + wide), wide)


cpdef double largest_magnitude(array) except -1:
    """Of a contiguous array of aligned float32 or float64. NaN, unless all values are finite."""
    cdef Py_buffer buffer
    PyObject_GetBuffer(array, &buffer, PyBUF_ANY_CONTIGUOUS)
    cdef double largest = largest_in(&buffer)
    PyBuffer_Release(&buffer)
    return largest


cpdef bint all_finite(array) except -1:
    return largest_magnitude(array) < INFINITY


cdef bint open_if_laid_out(array, tuple shape, dtype, Py_buffer *buffer) except -1:
    """`has_layout`. If so, the caller must release the buffer."""
    if type(array) is not ndarray:
        return False
    own = array.dtype
    if not (own is DTYPES.get(dtype) or (own == dtype and own.isnative)):
        return False
    PyObject_GetBuffer(array, buffer, PyBUF_STRIDES)
    cdef bint fits = (
        buffer.ndim == len(shape)
        and PyBuffer_IsContiguous(buffer, b"C")
        and not <uintptr_t> buffer.buf & (buffer.itemsize - 1)
    )
    cdef int axis
    for axis in range(buffer.ndim if fits else 0):
        length = shape[axis]
        fits &= buffer.shape[axis] > 0 if length is None else buffer.shape[axis] == <int64_t> length
    if not fits:
        PyBuffer_Release(buffer)
    return fits


cpdef bint has_layout(array, tuple shape, dtype) except -1:
    """Whether C can read this as an array of that shape and type. None is any length but 0."""
    cdef Py_buffer buffer
    if not open_if_laid_out(array, shape, dtype, &buffer):
        return False
    PyBuffer_Release(&buffer)
    return True


def is_sound(array, tuple shape, dtype):
    """`has_layout`, and if the values are floats, `all_finite`."""
    cdef Py_buffer buffer
    if not open_if_laid_out(array, shape, dtype, &buffer):
        return False
    cdef bint has_floats = dtype in FLOAT_TYPES or array.dtype.kind == "f"
    cdef double largest = largest_in(&buffer) if has_floats else 0
    PyBuffer_Release(&buffer)
    return largest < INFINITY


def holds_alone(dict attributes not None, name):
    """Whether this is a writeable array whose memory can be reached through the dict alone."""
    array = attributes[name]
    if type(array) is not np.ndarray or not array.flags.writeable:
        return False
    while type(array) is np.ndarray and Py_REFCNT(array) == 2:  # its holder, and this name
        if array.base is None:
            return array.flags.owndata
        array = array.base
    return False


def is_ready_for(model, X):
    """Whether X is an array that needs no conversion, with the model's unnamed columns."""
    if type(X) is not ndarray or X.dtype not in TYPE_NUMBERS:
        return False
    cdef tuple shape = X.shape
    return (
        len(shape) == 2
        and shape[0] != 0
        and shape[1] == getattr(model, "n_features_in_", None)
        and not hasattr(model, "feature_names_in_")
    )


def shuffle(int64_t[:, ::1] lists not None, uint64_t key, uint64_t step):
    """Put each row into a random order, which follows from the key and the step."""
    with nogil:
        runtime_kernels(isa).shuffle(&lists[0, 0], lists.shape[0], lists.shape[1], key, step)


def fill_uniform(weights, float width, uint64_t key):
    """Draw float32 values around 0, over an interval of this width."""
    if not (has_layout(weights, weights.shape, np.float32) and weights.flags.writeable):
        raise ValueError("Only a contiguous float32 array can be filled.")
    cdef float *values = <float *> data_of(weights)
    cdef int64_t n = weights.size
    with nogil:
        runtime_kernels(isa).fill_uniform(values, n, width, key)


cdef class Rows:
    """A dense or CSR matrix of one of ROW_TYPES, checked so that C can read it in place.

    `n_threads` maps work to threads, here and in `summarize`.
    """

    def __cinit__(self, data, n_threads=None):
        self.data = data
        self.view.type = TYPE_NUMBERS[data.dtype]
        self.view.n_rows, self.view.n_columns = data.shape
        self.summary.low, self.summary.high = INFINITY, -INFINITY
        if isinstance(data, ndarray):
            self.view_dense(data, n_threads)
        else:
            self.view_sparse(data)

    cdef int view_dense(self, data, n_threads) except -1:
        cdef Py_buffer buffer
        PyObject_GetBuffer(data, &buffer, PyBUF_STRIDES)
        cdef int64_t size = buffer.itemsize
        cdef int64_t row_bytes = buffer.strides[0], column_bytes = buffer.strides[1]
        self.view.values, self.view.stride = buffer.buf, row_bytes // size
        PyBuffer_Release(&buffer)
        cdef bint aligned = (<uintptr_t> self.view.values | <uintptr_t> row_bytes) % size == 0
        if aligned and (column_bytes == size or self.view.n_columns <= 1):
            return 0
        # A row-major copy. From a DataFrame's columns, NumPy takes several times as long.
        self.buffers = np.empty(data.shape, data.dtype)
        cdef void *copy = data_of(self.buffers)
        cdef int threads = 1 if n_threads is None else n_threads(data.size)
        with nogil:
            runtime_kernels(isa).copy_rows(&self.view, row_bytes, column_bytes, copy, threads)
        self.view.values, self.view.stride = copy, self.view.n_columns
        return 0

    cdef int view_sparse(self, data) except -1:
        values = np.ascontiguousarray(data.data)
        starts = np.ascontiguousarray(data.indptr, np.int64)
        columns = np.ascontiguousarray(data.indices, np.int32)
        self.buffers = values, starts, columns
        self.view.values = data_of(values)
        self.view.starts = <const int64_t *> data_of(starts)
        self.view.columns = <const int32_t *> data_of(columns)
        if not (
            starts.shape == (self.view.n_rows + 1,)
            and values.shape == columns.shape == (len(values),)
            and runtime_kernels(isa).is_canonical(&self.view, len(values))
        ):
            raise ValueError("The sparse matrix is damaged: its indices are out of range or order.")
        return 0

    cdef int check_range(self, int64_t start, int64_t stop) except -1:
        if not 0 <= start <= stop <= self.view.n_rows:
            raise IndexError(f"Rows {start} to {stop} are not among {self.view.n_rows} rows.")
        return 0

    @property
    def n_rows(self):
        return self.view.n_rows

    @property
    def n_columns(self):
        return self.view.n_columns

    @property
    def is_sparse(self):
        return self.view.starts != NULL

    cdef int64_t count_stored(self) noexcept:
        if self.view.starts:
            return self.view.starts[self.view.n_rows] - self.view.starts[0]
        return self.view.n_rows * self.view.n_columns

    cdef bint is_full(self) noexcept:
        return self.count_stored() == self.view.n_rows * self.view.n_columns

    @property
    def n_stored(self):
        return self.count_stored()

    @property
    def low(self):
        return self.summary.low if self.is_full() else min(self.summary.low, 0.0)

    @property
    def high(self):
        return self.summary.high if self.is_full() else max(self.summary.high, 0.0)

    @property
    def n_nan(self):
        return self.summary.n_nan

    @property
    def density(self):
        cdef double n_cells = <double> self.view.n_rows * self.view.n_columns
        return (self.count_stored() - self.summary.n_zeros) / max(n_cells, 1)

    @property
    def is_binary(self):
        return self.summary.n_zeros + self.summary.n_ones == self.count_stored()

    @property
    def are_spins(self):
        """Whether each value is -1, +1 or NaN."""
        cdef int64_t n = self.summary.n_minus_ones + self.summary.n_ones + self.summary.n_nan
        return n == self.view.n_rows * self.view.n_columns

    def summarize(self, n_threads):
        """Look at every value, and return whether all are finite."""
        cdef int64_t n_rows = self.view.n_rows, n_stored = self.count_stored(), start = 0, stop
        cdef int64_t step = n_rows // (n_stored // BETWEEN_SIGNALS + 1) + 1
        cdef int threads = 1 if n_stored < FEW_VALUES else n_threads(n_stored / SUMMARIZED_AT_ONCE)
        while start < n_rows:
            stop = min(start + step, n_rows)
            with nogil:
                runtime_kernels(isa).summarize(&self.view, start, stop, &self.summary, threads)
            PyErr_CheckSignals()
            start = stop
        return not self.summary.n_nan and self.summary.low > -INFINITY and self.summary.high < INFINITY


def evaluate(function, double x, bint single):
    cdef int index = ("exp", "log", "sigmoid", "softplus").index(function)
    return runtime_kernels(isa).evaluate(index, x, single)


def draw(kind, uint64_t key, uint64_t stream, uint64_t step, int64_t n):
    cdef int index = ("words", "uniform", "normal", "uniform64", "normal64").index(kind)
    cdef double[::1] out = np.empty(n)
    runtime_kernels(isa).draw(index, key, stream, step, &out[0], n)
    return out.base


def philox(counter, uint64_t key):
    cdef uint32_t[4] words = counter
    runtime_kernels(isa).philox(words, key)
    return words
