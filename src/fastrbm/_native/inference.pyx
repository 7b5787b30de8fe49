"""What a trained network makes of rows. Both are read where they lie, and as they are now."""

import numpy as np

cimport cython
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_IsContiguous
from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Free, PyMem_Malloc
from libc.stdint cimport int64_t, uintptr_t

from fastrbm._native.runtime cimport Rows, check_memory, current_isa, data_of


cdef extern from "inference/api.h" nogil:
    enum: OUTPUTS, TARGETS, PROBABILITIES, WINNERS, ERRORS
    enum: SOFTMAX, PRODUCTS

    ctypedef struct Answers:
        int kind
        void *values
        const double *shift
        const double *scale

    ctypedef struct InferenceKernels:
        int64_t answer(
            const PlainLayer *, int, const InputView *, int64_t, int64_t, Answers, int
        ) noexcept nogil
        bint all_equal(const double *, int64_t, double) noexcept nogil

    const InferenceKernels *inference_kernels_float(int)
    const InferenceKernels *inference_kernels_double(int)


ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "gaussian", "step", "softmax")
cdef dict UNITS = {name: number for number, name in enumerate(ACTIVATIONS)}
cdef dict ANSWERS = dict(
    outputs=OUTPUTS, targets=TARGETS, probabilities=PROBABILITIES, winners=WINNERS, errors=ERRORS,
    rows=TARGETS,
)
cdef object FLOAT32 = np.dtype("f4"), FLOAT64 = np.dtype("f8"), INT64 = np.dtype("i8")
cdef frozenset ROW_TYPES = frozenset([FLOAT64, FLOAT32, np.dtype("u1")])
cdef object ndarray = np.ndarray, empty = np.empty


cpdef bint are_single(coefs) except -1:
    """Whether a network with these weights computes in float32."""
    for weights in coefs:
        if (weights if type(weights) is ndarray else np.asarray(weights)).itemsize != 4:
            return False
    return True


cdef const void *values_of(
    array, bint single, int64_t n_rows, int64_t n_columns, list kept, bint *transposed=NULL
) except NULL:
    """A matrix or, with -1 rows, a vector, as contiguous reals that live as long as `kept`.

    Given `transposed`, they may also lie column by column, and it says whether they do.
    """
    dtype = FLOAT32 if single else FLOAT64
    cdef Py_buffer buffer
    cdef bint is_ready = type(array) is ndarray and (array.dtype is dtype or array.dtype == dtype)
    while True:
        if not is_ready:
            with np.errstate(over="ignore"):
                array = np.require(array, dtype, ["C", "A", "E"])
        PyObject_GetBuffer(array, &buffer, PyBUF_STRIDES)
        is_ready = PyBuffer_IsContiguous(&buffer, b"C")
        if transposed:
            transposed[0] = not is_ready and PyBuffer_IsContiguous(&buffer, b"F")
            is_ready |= transposed[0]
        is_ready &= not <uintptr_t> buffer.buf & (buffer.itemsize - 1)
        values, fits = buffer.buf, n_columns > 0 and (
            buffer.ndim == (1 if n_rows < 0 else 2)
            and buffer.shape[0] == (n_columns if n_rows < 0 else n_rows)
            and buffer.shape[buffer.ndim - 1] == n_columns
        )
        PyBuffer_Release(&buffer)
        if not fits:
            raise ValueError(f"A fitted array has the shape {array.shape}, which does not fit.")
        if is_ready:
            kept.append(array)
            return values


@cython.no_gc
cdef class Inputs:
    """`Rows` or a matrix of one of their types, whose values may be anything.

    They are read through the scaling.
    """

    def __cinit__(self, data, scaling=None):
        self.kept = [data]
        if type(data) is Rows or not self.view_in_place(data):
            rows = data if type(data) is Rows else Rows(data)
            self.kept.append(rows)
            self.view.rows, self.view.column_stride = (<Rows> rows).view, 1
        cdef int64_t n = self.view.rows.n_columns, n_rows = self.view.rows.n_rows
        if not (n and n_rows):
            raise ValueError("There are no rows, or no columns.")
        self.per_row = self.view.rows.starts[n_rows] // n_rows if self.view.rows.starts else n
        if scaling is None:
            return
        self.view.shift = <const double *> values_of(scaling.shift, False, -1, n, self.kept)
        self.view.scale = <const double *> values_of(scaling.scale, False, -1, n, self.kept)
        cdef const InferenceKernels *kernels = inference_kernels_double(current_isa())
        if kernels.all_equal(self.view.shift, n, 0):
            self.view.shift = NULL
            if kernels.all_equal(self.view.scale, n, 1):
                self.view.scale = NULL

    cdef bint view_in_place(self, data) except -1:
        """Returns whether the rows, or the columns, are runs of aligned values."""
        if data.dtype not in ROW_TYPES:
            return False
        cdef Py_buffer buffer
        PyObject_GetBuffer(data, &buffer, PyBUF_STRIDES)
        cdef int64_t size = buffer.itemsize, down = 0, across = 0
        if buffer.ndim == 2:
            down, across = buffer.strides[0], buffer.strides[1]
            self.view.rows = RowView(
                size // 4, buffer.shape[0], buffer.shape[1], buffer.buf, down // size, NULL, NULL
            )
            self.view.column_stride = across // size
        PyBuffer_Release(&buffer)
        if (<uintptr_t> self.view.rows.values | <uintptr_t> (down | across)) % size:
            return False
        return down == size or across == size

    cdef int check_range(self, int64_t start, int64_t stop) except -1:
        if not 0 <= start < stop <= self.view.rows.n_rows:
            raise IndexError(f"Rows {start} to {stop} are not among {self.view.rows.n_rows} rows.")
        return 0

    @property
    def n_rows(self):
        return self.view.rows.n_rows


cdef int activation_of(name, int layer, int n_layers) except -1:
    cdef int number = UNITS.get(name, -1)
    if not 0 <= number < SOFTMAX + (layer == n_layers - 1):
        raise ValueError(f"Layer {layer + 1} cannot have the activation {name!r}.")
    return number


@cython.no_gc
cdef class PlainLayers:
    """Layers that fit the inputs and each other, in float32 if `single`.

    A first layer of "products" has no weights. `work` is that of one row, in scalar operations.
    """

    def __cinit__(self, Inputs inputs not None, coefs, intercepts, activations, bint single):
        self.n_layers, self.single, self.kept = len(coefs), single, []
        if not 0 < self.n_layers == len(intercepts) == len(activations):
            raise ValueError("Each layer needs its weights, its biases and an activation.")
        self.layers = <PlainLayer *> PyMem_Malloc(self.n_layers * sizeof(PlainLayer))
        check_memory(self.layers != NULL)
        cdef int64_t n = inputs.view.rows.n_columns, n_units
        cdef bint transposed
        cdef double lit = inputs.per_row
        if inputs.view.shift:
            lit = n
        elif inputs.view.rows.starts:
            lit *= 4
        self.work = lit / 2
        for l in range(self.n_layers):
            biases = intercepts[l]
            n_units = biases.size if type(biases) is ndarray else np.size(biases)
            if n_units > 2**30:
                raise ValueError(f"A layer has {n_units:,} units, which is too many.")
            self.layers[l].n_inputs, self.layers[l].n_units = n, n_units
            transposed, is_listed = False, l == 0 and inputs.view.rows.starts != NULL
            if l == 0 and activations[0] == "products" and n_units >= n:
                self.layers[0].weights, self.layers[0].activation, lit = NULL, PRODUCTS, 0
            else:
                self.layers[l].weights = values_of(
                    coefs[l], single, n, n_units, self.kept, NULL if is_listed else &transposed
                )
                self.layers[l].activation = activation_of(activations[l], l, self.n_layers)
            self.layers[l].transposed = transposed
            self.layers[l].biases = values_of(biases, single, -1, n_units, self.kept)
            self.work += (lit / (32 if single else 16) + 1) * n_units
            lit = n = n_units
        self.n_outputs = n

    def __dealloc__(self):
        PyMem_Free(self.layers)


@cython.no_gc
cdef class Propagation:
    """Fills `out` with one of ANSWERS for each row: see csrc/inference/api.h."""

    cdef Inputs inputs
    cdef PlainLayers layers
    cdef Answers answers
    cdef readonly object out
    cdef readonly int64_t n_rows
    cdef readonly double work

    def __cinit__(self, data, scaling, coefs, intercepts, activations, kind, single, undone):
        cdef Inputs inputs = Inputs.__new__(Inputs, data, scaling)
        single = are_single(coefs) if single is None else single
        cdef PlainLayers layers = PlainLayers.__new__(
            PlainLayers, inputs, coefs, intercepts, activations, single
        )
        cdef int64_t n_rows = inputs.view.rows.n_rows, n = layers.n_outputs
        self.inputs, self.layers, self.n_rows, self.work = inputs, layers, n_rows, layers.work
        self.answers.kind = ANSWERS[kind]
        if self.answers.kind == ERRORS and n != inputs.view.rows.n_columns:
            raise ValueError("The layers do not match the rows.")
        if self.answers.kind == TARGETS:
            self.answers.shift = <const double *> values_of(undone.shift, False, -1, n, layers.kept)
            self.answers.scale = <const double *> values_of(undone.scale, False, -1, n, layers.kept)
        cdef const InferenceKernels *kernels = inference_kernels_double(current_isa())
        if (
            self.answers.kind == TARGETS
            and kind == "rows"
            and kernels.all_equal(self.answers.shift, n, 0)
            and kernels.all_equal(self.answers.scale, n, 1)
        ):
            self.answers.kind = OUTPUTS
        if self.answers.kind == OUTPUTS:
            self.out = empty((n_rows, n), FLOAT32 if layers.single else FLOAT64)
        elif self.answers.kind in (WINNERS, ERRORS):
            self.out = empty(n_rows, INT64 if self.answers.kind == WINNERS else FLOAT64)
        else:
            self.out = empty((n_rows, n if self.answers.kind == TARGETS else max(n, 2)), FLOAT64)
        self.answers.values = data_of(self.out)

    def run(self, int64_t start, int64_t stop, int n_threads):
        """Returns None or, if a field is not finite, a row from which to look for the cause."""
        self.inputs.check_range(start, stop)
        cdef const InferenceKernels *kernels = inference_kernels_double(current_isa())
        if self.layers.single:
            kernels = inference_kernels_float(current_isa())
        cdef int64_t outcome
        with nogil:
            outcome = kernels.answer(
                self.layers.layers, self.layers.n_layers, &self.inputs.view, start, stop,
                self.answers, max(n_threads, 1),
            )
        check_memory(outcome != OUT_OF_MEMORY)
        return None if outcome == ALL_ANSWERED else outcome
