"""The feed-forward network: packed parameters, and the passes over rows that use them."""

import numpy as np

from fastrbm._native.inference import ACTIVATIONS

from libc.stdint cimport int32_t, int64_t, uint8_t, uint64_t, uintptr_t

from fastrbm._native.layer cimport Source
from fastrbm._native.runtime cimport check_memory, current_isa, data_of


cdef extern from "network/api.h" nogil:
    enum: N_PACKED

    ctypedef struct Shape:
        int n_layers
        const int64_t *sizes
        const int *activations
        bint cross_entropy
        int64_t block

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

    ctypedef struct NetworkKernels:
        int64_t (*packed_size)(const Shape *) noexcept nogil
        void (*pack)(const Shape *, const void *, void *) noexcept nogil
        void (*unpack)(const Shape *, const void *, void *) noexcept nogil
        bint (*train)(
            const Shape *, void *, const ExampleView *, const Optimizer *, const Epoch *,
            int64_t, int64_t, int,
        ) noexcept nogil
        bint (*evaluate)(
            const Shape *, const void *, const ExampleView *, BatchList, Sums, void *, int
        ) noexcept nogil
        bint (*compare)(
            const Shape *, const void *, int64_t, const ExampleView *, BatchList, double *, int
        ) noexcept nogil

    const NetworkKernels *network_kernels_float(int)
    const NetworkKernels *network_kernels_double(int)


METHODS = ("momentum", "nesterov", "adam")


cdef BatchList batch_list(const int64_t[::1] order, const int64_t[::1] bounds):
    cdef BatchList batches = BatchList(NULL, &bounds[0], bounds.shape[0] - 1)
    if order is not None:
        batches.order = &order[0]
    return batches


cdef uint8_t *aligned(memory) except NULL:
    cdef uint8_t *start = <uint8_t *> data_of(memory)
    return start + -<uintptr_t> start % 64


cdef class Examples:
    """Inputs with their targets, or with int32 class numbers, and with row weights or None."""

    def __cinit__(self, Source inputs not None, targets not None, weights=None):
        self.inputs, self.targets, self.weights = inputs, targets, weights
        self.view.inputs = &inputs.source
        self.view.weights = doubles(weights, (inputs.n_rows,))
        if not isinstance(targets, Source):
            self.view.labels = <int32_t *> checked_data(targets, "i4", (inputs.n_rows,))
        elif targets.rows is None or targets.n_rows != inputs.n_rows:
            raise ValueError("The targets do not match the inputs.")
        else:
            self.view.targets = &(<Source> targets).source


cdef class Engine:
    """A network's packed parameters and, if it `trains`, their moments, which start at 0."""

    cdef Shape shape
    cdef const NetworkKernels *kernels
    cdef int64_t *sizes
    cdef object arrays, dtype, memory, room
    cdef uint8_t *packed
    cdef int64_t n_parameters, packed_bytes, n_packed

    def __cinit__(self, sizes, activations, bint cross_entropy, dtype, int64_t block, bint trains):
        if not (len(sizes) == len(activations) + 1 > 1 and min(sizes) > 0 and 0 < block < 2**16):
            raise ValueError("A network needs layers, and a size and an activation for each.")
        self.arrays = np.array(sizes, np.int64), np.array(
            [ACTIVATIONS.index(name) for name in activations], np.intc
        )
        self.sizes = <int64_t *> data_of(self.arrays[0])
        self.shape = Shape(
            len(activations), self.sizes, <int *> data_of(self.arrays[1]), cross_entropy, block
        )
        self.dtype = np.dtype(dtype)
        self.kernels = kernels_for(self.dtype)
        self.n_parameters = sum([(a + 1) * b for a, b in zip(sizes, sizes[1:])])
        self.packed_bytes = self.kernels.packed_size(&self.shape) * self.dtype.itemsize
        self.n_packed = N_PACKED if trains else 1
        self.memory, self.room = np.zeros(self.n_packed * self.packed_bytes + 64, np.uint8), ()
        self.packed = aligned(self.memory)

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
        cdef void *values = checked_data(flat, self.dtype, (self.n_parameters,))
        self.kernels.pack(&self.shape, values, self.vector(number))

    def unpack(self, flat not None, int64_t number=0):
        cdef void *values = checked_data(flat, self.dtype, (self.n_parameters,))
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
        cdef uint8_t *room = NULL
        if gradient is not None:
            if len(self.room) < max(n_threads, 1) * self.packed_bytes + 64:
                self.room = np.empty(max(n_threads, 1) * self.packed_bytes + 64, np.uint8)
            room = aligned(self.room)
        cdef Sums sums = Sums(
            &loss,
            doubles(gradient, (self.n_parameters,)),
            doubles(curvature, (self.n_parameters, self.n_parameters)),
        )
        cdef BatchList batches = batch_list(order, bounds)
        cdef bint done
        with nogil:
            done = self.kernels.evaluate(
                &self.shape, self.packed, &examples.view, batches, sums, room, max(n_threads, 1)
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
        cdef void *values = checked_data(candidates, self.dtype, (losses.shape[0], self.n_parameters))
        cdef BatchList batches = batch_list(order, bounds)
        cdef bint done
        with nogil:
            done = self.kernels.compare(
                &self.shape, values, losses.shape[0], &examples.view, batches, &losses[0], n_threads
            )
        check_memory(done)


cdef const NetworkKernels *kernels_for(dtype) except NULL:
    if dtype.char == "f":
        return network_kernels_float(current_isa())
    if dtype.char == "d":
        return network_kernels_double(current_isa())
    raise ValueError(f"A network computes in float32 or float64, not {dtype}.")
