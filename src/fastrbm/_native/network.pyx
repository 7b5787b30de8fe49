"""The feed-forward network: packed parameters, and the passes over rows that use them."""

import numpy as np

from cpython.buffer cimport PyBUF_RECORDS_RO, PyBUF_STRIDES, PyBuffer_IsContiguous
from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from cython cimport floating
from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t, uintptr_t

from fastrbm._native.layer cimport RowSource, Source
from fastrbm._native.runtime cimport Rows, RowView, current_isa


cdef extern from "network/api.h" nogil:
    enum: N_PACKED, STRIP

    ctypedef struct Shape:
        int n_layers
        const int64_t *sizes
        const int *activations
        bint cross_entropy
        int64_t block

    ctypedef struct ExampleView:
        const RowSource *inputs
        const RowSource *targets
        const int32_t *labels
        const double *weights

    ctypedef struct BatchList:
        const int64_t *order
        const int64_t *bounds
        int64_t n_batches

    ctypedef struct Optimizer:
        int method
        double beta_1, beta_2, epsilon, alpha, weight_decay, input_dropout, dropout
        bint fit_intercept
        uint64_t key
        const double *input_penalties

    ctypedef struct Epoch:
        BatchList batches
        int64_t n_pieces, n_updates_before
        const double *rates
        double *losses

    ctypedef struct Sums:
        double *loss
        double *gradient
        double *curvature

    ctypedef struct PlainLayer:
        const void *weights
        const void *biases

    ctypedef struct NetworkKernels:
        int64_t (*packed_size)(const Shape *) noexcept nogil
        void (*pack)(const Shape *, const void *, void *) noexcept nogil
        void (*unpack)(const Shape *, const void *, void *) noexcept nogil
        bint (*train)(
            const Shape *, void *, const ExampleView *, const Optimizer *, const Epoch *,
            int64_t, int64_t, int,
        ) noexcept nogil
        bint (*evaluate)(
            const Shape *, const void *, const ExampleView *, BatchList, Sums, int
        ) noexcept nogil
        bint (*compare)(
            const Shape *, const void *, int64_t, const ExampleView *, BatchList, double *, int
        ) noexcept nogil
        bint (*propagate)(
            const Shape *, const void *, const RowSource *, int64_t, int64_t, void *, int
        ) noexcept nogil
        bint (*propagate_few)(
            const Shape *, const PlainLayer *, const RowSource *, void *, int
        ) noexcept nogil

    ctypedef struct UnitRows:
        double *values
        int64_t n_units, stride

    ctypedef struct Pocket:
        int64_t run, longest_run

    ctypedef struct LinearKernels:
        bint (*correct)(
            UnitRows, const ExampleView *, const int64_t *, int64_t, double, double, Pocket *
        ) noexcept nogil
        bint (*find_errors)(
            UnitRows, const ExampleView *, int64_t, int64_t, uint8_t *, int
        ) noexcept nogil
        bint (*unit_fields)(
            const RowView *, const double *, double, int64_t, int64_t, bint, double *, int
        ) noexcept nogil

    ctypedef struct BfgsKernels:
        void (*update_and_multiply)(
            double *, int64_t, const double *, const double *, const double *, double *
        ) noexcept nogil

    const BfgsKernels *bfgs_kernels(int)
    const LinearKernels *linear_kernels(int)
    const NetworkKernels *network_kernels_float(int)
    const NetworkKernels *network_kernels_double(int)


ACTIVATIONS = ("identity", "logistic", "tanh", "relu", "gaussian", "step", "softmax")
cdef object FLOAT32 = np.dtype("f4"), FLOAT64 = np.dtype("f8"), INT64 = np.dtype("i8")
METHODS = ("momentum", "nesterov", "adam")


cdef void *address(array, dtype, tuple shape) except? NULL:
    """Where a contiguous array of just this type and shape starts. None gives NULL."""
    if array is None:
        return NULL
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef bint is_contiguous = PyBuffer_IsContiguous(&view, b"C")
    cdef void *values = view.buf
    PyBuffer_Release(&view)
    if array.dtype != dtype or array.shape != shape or not is_contiguous:
        raise ValueError(f"Expected a contiguous {np.dtype(dtype)} array of shape {shape}.")
    return values


cdef double *doubles(array, tuple shape) except? NULL:
    return <double *> address(array, FLOAT64, shape)


cdef BatchList batch_list(const int64_t[::1] order, const int64_t[::1] bounds):
    cdef BatchList batches = BatchList(NULL, &bounds[0], bounds.shape[0] - 1)
    if order is not None:
        batches.order = &order[0]
    return batches


cdef int check_memory(bint done) except -1:
    if not done:
        raise MemoryError
    return 0


cdef class Examples:
    """Inputs with their targets, or with int32 class numbers, and with row weights or None."""

    cdef ExampleView view
    cdef readonly Source inputs
    cdef readonly object targets, weights

    def __cinit__(self, Source inputs not None, targets not None, weights=None):
        self.inputs, self.targets, self.weights = inputs, targets, weights
        self.view.inputs = &inputs.source
        self.view.weights = doubles(weights, (inputs.n_rows,))
        if not isinstance(targets, Source):
            self.view.labels = <int32_t *> address(targets, np.int32, (inputs.n_rows,))
        elif targets.rows is None or targets.n_rows != inputs.n_rows:
            raise ValueError("The targets do not match the inputs.")
        else:
            self.view.targets = &(<Source> targets).source


cdef class Engine:
    """A network's packed parameters and, if it `trains`, their moments, which start at 0."""

    cdef Shape shape
    cdef const NetworkKernels *kernels
    cdef const int64_t[::1] sizes
    cdef const int[::1] activations
    cdef object dtype, memory
    cdef uint8_t *packed
    cdef int64_t n_parameters, packed_bytes, n_packed

    def __cinit__(self, sizes, activations, bint cross_entropy, dtype, int64_t block, bint trains):
        self.sizes = np.array(sizes, np.int64)
        self.activations = np.array([ACTIVATIONS.index(name) for name in activations], np.intc)
        if not (len(sizes) == len(activations) + 1 > 1 and min(sizes) > 0 and 0 < block < 2**16):
            raise ValueError("A network needs layers, and a size and an activation for each.")
        self.shape = Shape(
            len(activations), &self.sizes[0], &self.activations[0], cross_entropy, block
        )
        self.dtype = np.dtype(dtype)
        self.kernels = kernels_for(self.dtype)
        self.n_parameters = sum([(a + 1) * b for a, b in zip(sizes, sizes[1:])])
        self.packed_bytes = self.kernels.packed_size(&self.shape) * self.dtype.itemsize
        self.n_packed = N_PACKED if trains else 1
        self.memory = np.zeros(self.n_packed * self.packed_bytes + 64, np.uint8)
        self.packed = <uint8_t *> address(self.memory, np.uint8, self.memory.shape)
        self.packed += -<uintptr_t> self.packed % 64

    cdef uint8_t *vector(self, int64_t number) except NULL:
        if not 0 <= number < self.n_packed:
            raise IndexError(f"There is no packed vector {number}.")
        return self.packed + number * self.packed_bytes

    cdef int check_inputs(self, Source inputs) except -1:
        if inputs.rows is None or inputs.source.n_columns != self.sizes[0]:
            raise ValueError(f"The network takes rows of {self.sizes[0]} values.")
        return 0

    cdef int64_t check_batches(
        self, Examples examples, const int64_t[::1] order, const int64_t[::1] bounds
    ) except -1:
        self.check_inputs(examples.inputs)
        cdef int64_t batch, n_outputs = self.sizes[self.shape.n_layers]
        if examples.view.targets and examples.view.targets.n_columns != n_outputs:
            raise ValueError(f"The network takes targets of {n_outputs} values.")
        if order is not None:
            return examples.inputs.check_batches(order, bounds)
        for batch in range(bounds.shape[0] - 1):
            examples.inputs.check_range(bounds[batch], bounds[batch + 1])
        return 0

    def pack(self, flat not None, int64_t number=0):
        """Set the parameters, or with `number` 1 or 2, their first or second moments."""
        cdef void *values = address(flat, self.dtype, (self.n_parameters,))
        self.kernels.pack(&self.shape, values, self.vector(number))

    def unpack(self, flat not None, int64_t number=0):
        cdef void *values = address(flat, self.dtype, (self.n_parameters,))
        self.kernels.unpack(&self.shape, self.vector(number), values)

    def train(
        self,
        Examples examples not None,
        step not None,
        const int64_t[::1] order not None,
        const int64_t[::1] bounds not None,
        const double[::1] rates not None,
        int64_t n_updates_before,
        double[:, ::1] losses not None,
        int64_t start,
        int64_t stop,
        int n_threads,
    ):
        """Work through pieces `start` to `stop` of an epoch. `losses` is batches by pieces."""
        cdef int64_t n_batches = losses.shape[0], n_pieces = losses.shape[1]
        if not (
            self.n_packed == N_PACKED
            and rates.shape[0] == n_batches == bounds.shape[0] - 1
            and 0 <= start < stop <= n_batches * n_pieces
            and self.check_batches(
                examples, order, bounds[start // n_pieces : (stop - 1) // n_pieces + 2]
            ) <= n_pieces * self.shape.block
        ):
            raise ValueError("The batches, rates and losses do not match.")
        cdef Optimizer optimizer = Optimizer(
            METHODS.index(step.method), step.beta_1, step.beta_2, step.epsilon, step.alpha,
            step.weight_decay, step.input_dropout, step.dropout, step.fit_intercept, step.key,
            doubles(step.input_penalties, (self.sizes[0],)),
        )
        cdef Epoch epoch = Epoch(
            batch_list(order, bounds), n_pieces, n_updates_before, &rates[0], &losses[0, 0]
        )
        cdef bint done
        with nogil:
            done = self.kernels.train(
                &self.shape, self.packed, &examples.view, &optimizer, &epoch, start, stop, n_threads
            )
        check_memory(done)

    def evaluate(
        self,
        Examples examples not None,
        const int64_t[::1] order,
        const int64_t[::1] bounds not None,
        double loss,
        gradient,
        curvature,
        int n_threads,
    ):
        """Add the batches to `loss`, which is returned, and to each array that is not None."""
        self.check_batches(examples, order, bounds)
        cdef Sums sums = Sums(
            &loss,
            doubles(gradient, (self.n_parameters,)),
            doubles(curvature, (self.n_parameters, self.n_parameters)),
        )
        cdef BatchList batches = batch_list(order, bounds)
        cdef bint done
        with nogil:
            done = self.kernels.evaluate(
                &self.shape, self.packed, &examples.view, batches, sums, n_threads
            )
        check_memory(done)
        return loss

    def compare(
        self,
        Examples examples not None,
        const int64_t[::1] order,
        const int64_t[::1] bounds not None,
        candidates not None,
        double[::1] losses not None,
        int n_threads,
    ):
        """Add the batches' loss under each row of `candidates` to its entry of `losses`."""
        self.check_batches(examples, order, bounds)
        cdef void *values = address(candidates, self.dtype, (losses.shape[0], self.n_parameters))
        cdef BatchList batches = batch_list(order, bounds)
        cdef bint done
        with nogil:
            done = self.kernels.compare(
                &self.shape, values, losses.shape[0], &examples.view, batches, &losses[0], n_threads
            )
        check_memory(done)

    def propagate(self, Source inputs not None, int64_t start, out not None, int n_threads):
        """Fill `out` with the outputs for the rows from `start`."""
        cdef int64_t stop = start + len(out)
        self.check_inputs(inputs)
        inputs.check_range(start, stop)
        cdef void *values = address(out, self.dtype, (len(out), self.sizes[self.shape.n_layers]))
        cdef bint done
        with nogil:
            done = self.kernels.propagate(
                &self.shape, self.packed, &inputs.source, start, stop, values, n_threads
            )
        check_memory(done)


cdef const NetworkKernels *kernels_for(dtype) except NULL:
    if dtype.char == "f":
        return network_kernels_float(current_isa())
    if dtype.char == "d":
        return network_kernels_double(current_isa())
    raise ValueError(f"A network computes in float32 or float64, not {dtype}.")


cdef class Symmetric:
    """A copy of a symmetric float64 matrix, laid out for BFGS."""

    cdef object memory
    cdef double *strips
    cdef int64_t n

    def __cinit__(self, matrix not None):
        self.n = n = len(matrix)
        n_strips = (n + STRIP - 1) // STRIP
        memory = np.zeros(n_strips * n * STRIP + 8)
        skipped = -<uintptr_t> doubles(memory, memory.shape) % 64 // 8
        self.memory = memory[skipped : skipped + n_strips * n * STRIP].reshape(-1, n, STRIP)
        self.strips = doubles(self.memory, self.memory.shape)
        for strip, first in zip(self.memory, range(0, n, STRIP)):
            strip[:, : n - first] = matrix[:, first : first + STRIP]

    def update_and_multiply(self, a not None, b not None, x not None):
        """Add ``outer(a, b) + outer(b, a)``, and return the new matrix times x."""
        shape = (self.n,)
        out = np.empty(shape)
        bfgs_kernels(current_isa()).update_and_multiply(
            self.strips, self.n, doubles(a, shape), doubles(b, shape), doubles(x, shape),
            doubles(out, shape),
        )
        return out


cdef class Corrector:
    """Rosenblatt's rule on ``weights[0]``, with ``weights[1]`` for a pocket: see `UnitRows`."""

    cdef Examples examples
    cdef UnitRows units
    cdef Pocket pocket
    cdef object weights

    def __cinit__(self, Examples examples not None, weights not None):
        _, n_units, stride = weights.shape
        if (
            not examples.view.labels
            or examples.inputs.rows is None
            or n_units < 1
            or stride % 8
            or stride <= examples.inputs.source.n_columns
        ):
            raise ValueError("The units do not match the examples.")
        self.examples, self.weights = examples, weights
        self.units = UnitRows(doubles(weights, (2, n_units, stride)), n_units, stride)

    def correct(self, const int64_t[::1] order not None, double rate, double bias_rate):
        """Go through these rows."""
        self.examples.inputs.check_batches(order, np.array([0, order.shape[0]], np.int64))
        cdef bint done
        with nogil:
            done = linear_kernels(current_isa()).correct(
                self.units, &self.examples.view, &order[0], order.shape[0], rate, bias_rate,
                &self.pocket,
            )
        check_memory(done)

    def find_errors(self, int64_t start, int64_t stop, wrong not None, int n_threads):
        """Set bit 0 of `wrong` for the rows that the units misjudge, and bit 1 for the pocket."""
        self.examples.inputs.check_range(start, stop)
        cdef void *flags = address(wrong, np.uint8, (self.examples.inputs.n_rows,))
        cdef bint done
        with nogil:
            done = linear_kernels(current_isa()).find_errors(
                self.units, &self.examples.view, start, stop, <uint8_t *> flags, n_threads
            )
        check_memory(done)


cdef inline void find_winners(
    const floating *row, int64_t n_rows, int64_t width, double midpoint, int64_t *out
) noexcept nogil:
    cdef int64_t r, column, winner
    cdef floating largest
    if width == 1:
        for r in range(n_rows):
            out[r] = row[r] > midpoint
        return
    for r in range(n_rows):
        largest, winner = row[0], 0
        for column in range(1, width):
            winner += (column - winner) * (row[column] > largest)  # without a branch
            largest = max(largest, row[column])
        out[r] = winner
        row += width


def winners(outputs not None, double midpoint):
    """The column of each row's largest output or, for a lone output, whether it is over `midpoint`.

    NumPy's argmax is several times slower on short rows.
    """
    n_rows, width = shape = outputs.shape
    if not width:
        raise ValueError("There are no outputs.")
    out = np.empty(n_rows, INT64)
    cdef int64_t *at = <int64_t *> address(out, INT64, (n_rows,))
    if outputs.itemsize == 4:
        find_winners[float](<float *> address(outputs, FLOAT32, shape), n_rows, width, midpoint, at)
    else:
        find_winners[double](doubles(outputs, shape), n_rows, width, midpoint, at)
    return out


def unit_fields(
    Rows rows not None,
    const double[::1] weights not None,
    double bias,
    int64_t start,
    int64_t stop,
    double[:, ::1] out not None,
    int n_threads,
):
    """Set rows of `out` to fields or, if it has two columns, to probabilities of off and on.

    Returns whether all the fields are finite.
    """
    rows.check_range(start, stop)
    if weights.shape[0] != rows.view.n_columns or out.shape[0] != rows.view.n_rows:
        raise ValueError("The weights or the fields do not match the rows.")
    if not 1 <= out.shape[1] <= 2:
        raise ValueError("There must be one or two columns.")
    cdef bint is_finite
    with nogil:
        is_finite = linear_kernels(current_isa()).unit_fields(
            &rows.view, &weights[0], bias, start, stop, out.shape[1] == 2, &out[0, 0], n_threads
        )
    return is_finite


cdef enum:
    FEW_ROWS = 8  # packing costs as much as this many dense rows, and FEW_OPERATIONS
    FEW_OPERATIONS = 400_000
    FEW_LAYERS = 16


cdef const void *plain_values(array, char kind, int64_t n_rows, int64_t n_columns) except? NULL:
    """Where a contiguous array of this kind and shape starts, or NULL. A vector has -1 rows."""
    cdef Py_buffer view
    if type(array) is not np.ndarray or array.dtype.num not in (2, 11, 12):  # B, f, d
        return NULL
    PyObject_GetBuffer(array, &view, PyBUF_RECORDS_RO)
    cdef bint is_plain = (
        view.format[0] == kind
        and view.ndim == (1 if n_rows < 0 else 2)
        and view.shape[0] == (n_columns if n_rows < 0 else n_rows)
        and view.shape[view.ndim - 1] == n_columns
        and PyBuffer_IsContiguous(&view, b"C")
    )
    cdef const void *values = view.buf if is_plain else NULL
    PyBuffer_Release(&view)
    return values


def outputs_of_few(X, shift, scale, layers, top):
    """The outputs for a few plain rows, with nothing packed or copied on the way.

    `layers` are the weights and the biases. `top` is the hidden activation, the last one, and the
    number of outputs. Returns None for all else, and for anything wrong, which the general path
    then explains.
    """
    if not (type(X) is np.ndarray and X.ndim == 2 and X.size):
        return None
    cdef int row_type = X.itemsize // 4
    cdef int64_t n = X.shape[1]
    cdef RowView rows = RowView(row_type, len(X), n, NULL, n, NULL, NULL)
    rows.values = plain_values(X, (<const char *> b"Bfd")[min(row_type, 2)], rows.n_rows, n)
    cdef RowSource inputs
    inputs.n_rows, inputs.n_columns, inputs.longest, inputs.rows = rows.n_rows, n, n, &rows
    inputs.shift = <const double *> plain_values(shift, b"d", -1, n)
    inputs.scale = <const double *> plain_values(scale, b"d", -1, n)
    if not rows.values or (scale is not None and not (inputs.shift and inputs.scale)):
        return None
    return unpacked_outputs(&inputs, n, layers, top, 1)


def outputs_of_source(Source inputs not None, layers, top, int n_threads):
    """The same for checked rows, which may be many if they are very sparse."""
    if inputs.rows is None or inputs.source.one_hot:
        return None
    cdef double per_row = inputs.n_columns
    if inputs.shift is None:
        per_row = inputs.rows.n_stored / <double> inputs.n_rows
    return unpacked_outputs(&inputs.source, per_row, layers, top, n_threads)


cdef unpacked_outputs(const RowSource *inputs, double per_row, both, top, int n_threads):
    coefs, intercepts = both
    hidden, last, n_outputs = top
    cdef int n_layers = len(coefs), layer
    if not (0 < n_layers == len(intercepts) <= FEW_LAYERS and type(coefs[0]) is np.ndarray):
        return None
    cdef int64_t[FEW_LAYERS + 1] sizes
    cdef int[FEW_LAYERS] activations
    cdef PlainLayer[FEW_LAYERS] layers
    cdef char kind = b"f" if coefs[0].itemsize == 4 else b"d"
    cdef double work = 0, allowed = FEW_OPERATIONS
    sizes[0] = inputs.n_columns
    for layer in range(n_layers):
        sizes[layer + 1] = getattr(intercepts[layer], "size", 0)
        activations[layer] = ACTIVATIONS.index(hidden if layer < n_layers - 1 else last)
        layers[layer].weights = plain_values(coefs[layer], kind, sizes[layer], sizes[layer + 1])
        layers[layer].biases = plain_values(intercepts[layer], kind, -1, sizes[layer + 1])
        if not (layers[layer].weights and layers[layer].biases and sizes[layer + 1]):
            return None
        work += 300 + (sizes[layer] if layer else per_row) * (16.0 + sizes[layer + 1])
        allowed += FEW_ROWS * sizes[layer] * (16.0 + sizes[layer + 1])
    if inputs.n_rows * work > allowed or sizes[n_layers] != n_outputs:
        return None
    dtype = coefs[0].dtype
    out = np.empty((inputs.n_rows, n_outputs), dtype)
    cdef void *values = <void *> plain_values(out, kind, inputs.n_rows, n_outputs)
    cdef Shape shape = Shape(n_layers, &sizes[0], &activations[0], False, 1)
    n_threads = n_threads if inputs.n_rows * work > FEW_OPERATIONS else 1
    if not kernels_for(dtype).propagate_few(&shape, layers, inputs, values, n_threads):
        return None
    return out
