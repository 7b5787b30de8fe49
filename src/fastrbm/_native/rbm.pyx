"""The kernels of the restricted Boltzmann machine."""

import numpy as np

from libc.stdint cimport int64_t, uint8_t, uint64_t

from fastrbm._native.layer cimport Bits, RowSource, Source
from fastrbm._native.runtime cimport current_isa


cdef extern from "rbm/api.h" nogil:
    enum: C_ROW_GROUP "ROW_GROUP"

    ctypedef struct CConditional "Conditional":
        int64_t n_inputs, n_units
        void *weights
        void *bias
        void *rounded
        int span

    ctypedef struct Parameters:
        float *weights
        float *visible_bias
        float *hidden_bias

    ctypedef struct TrainingState:
        int64_t n_visible, n_hidden, n_chains
        Parameters parameters, pending
        float *visible_mean
        float *hidden_mean
        uint8_t *chains
        int64_t n_updates

    ctypedef struct Recipe:
        int k
        bint persistent, centered
        float momentum, weight_decay, sparsity_target, sparsity_cost
        uint64_t key

    ctypedef struct CTrainer "Trainer":
        pass

    ctypedef struct RbmKernels:
        void pack(const CConditional *, const void *, bint, int) noexcept nogil
        void round(CConditional *) noexcept nogil
        bint means(const CConditional *, const RowSource *, int64_t, int64_t, float *, int) noexcept nogil
        bint gibbs(
            const CConditional *, const CConditional *, const RowSource *, Bits, Bits,
            int64_t, int64_t, int64_t, int64_t, uint64_t, int,
        ) noexcept nogil
        CTrainer *open_trainer(
            const TrainingState *, const Recipe *, const RowSource *, int64_t, int
        ) noexcept nogil
        void train(
            CTrainer *, const int64_t *, const int64_t *, const double *, int64_t, const double *
        ) noexcept nogil
        void export_state(CTrainer *, TrainingState *) noexcept nogil
        void close_trainer(CTrainer *) noexcept nogil

    ctypedef struct ExactKernels:
        void pack(const CConditional *, const void *, bint, int) noexcept nogil
        bint free_energy(
            const CConditional *, const double *, const RowSource *, int64_t, int64_t, double *, int
        ) noexcept nogil
        bint pseudo_likelihood(
            const CConditional *, const double *, const RowSource *, int64_t, int64_t, double *, int
        ) noexcept nogil

    const RbmKernels *rbm_kernels(int)
    const ExactKernels *exact_kernels(int)


ROW_GROUP = C_ROW_GROUP


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("The arrays do not match the machine in shape or type.")
    return 0


cdef int check_memory(bint done) except -1:
    if not done:
        raise MemoryError
    return 0


cdef void *address(array) except NULL:
    return <void *> <size_t> array.__array_interface__["data"][0]


cdef aligned(memory):
    """`memory` from its first multiple of 64 bytes on."""
    return memory[(64 - <size_t> address(memory) % 64) % 64 // memory.itemsize :]


cdef class Conditional:
    """The weights (inputs by units, float32 or float64) and biases of one direction, packed."""

    cdef CConditional layer
    cdef int isa
    cdef readonly object dtype
    cdef object memory, rounded

    def __cinit__(self, weights, bias, int n_threads):
        require(weights.ndim == 2 and weights.flags.forc and weights.flags.aligned)
        require(weights.dtype in (np.float32, np.float64) and bias.shape == weights.shape[1:])
        self.isa, self.dtype = current_isa(), weights.dtype
        n_inputs, n_units = weights.shape
        width = (n_units + 127) // 128 * 128
        size = width + n_inputs * ((n_units + 15) // 16 * 16)
        self.memory = aligned(np.empty(size + 16, self.dtype))
        self.memory[:n_units], self.memory[n_units:width] = bias, 0
        self.layer = CConditional(
            n_inputs, n_units, address(self.memory[width:]), address(self.memory), NULL, 0
        )
        cdef const void *matrix = address(weights)
        cdef bint transposed = not weights.flags.c_contiguous, single = self.dtype == np.float32
        with nogil:
            if single:
                rbm_kernels(self.isa).pack(&self.layer, matrix, transposed, n_threads)
            else:
                exact_kernels(self.isa).pack(&self.layer, matrix, transposed, n_threads)

    def round(self):
        """Let Gibbs steps from packed states use 16-bit weights. All must be below 64 in magnitude."""
        require(self.dtype == np.float32)
        size = (self.n_inputs + 1) * ((self.n_units + 127) // 128 * 128)
        self.rounded = aligned(np.zeros(size + 32, np.int16))
        self.layer.rounded = address(self.rounded)
        with nogil:
            rbm_kernels(self.isa).round(&self.layer)

    @property
    def n_inputs(self):
        return self.layer.n_inputs

    @property
    def n_units(self):
        return self.layer.n_units

    cdef int check(self, Source inputs, int64_t start, int64_t stop, dtype) except -1:
        require(self.dtype == dtype and inputs.source.n_columns == self.layer.n_inputs)
        return inputs.check_range(start, stop)

    def means(
        self, Source inputs not None, int64_t start, int64_t stop, float[:, ::1] out not None,
        int n_threads,
    ):
        self.check(inputs, start, stop, np.float32)
        require(inputs.rows is not None)  # how bits are held would depend on each thread's share
        require(out.shape[0] >= stop and out.shape[1] == self.layer.n_units)
        cdef bint done
        with nogil:
            done = rbm_kernels(self.isa).means(
                &self.layer, &inputs.source, start, stop, &out[0, 0], n_threads
            )
        check_memory(done)

    def score(
        self, bint pseudo_likelihood, input_bias, Source inputs not None, int64_t start,
        int64_t stop, double[::1] out not None, int n_threads,
    ):
        self.check(inputs, start, stop, np.float64)
        require(inputs.rows is not None)  # how bits are held would depend on each thread's share
        require(out.shape[0] >= stop and len(input_bias) == self.layer.n_inputs)
        cdef const double[::1] bias = np.concatenate([input_bias, np.zeros(8)])
        cdef const ExactKernels *kernels = exact_kernels(self.isa)
        cdef bint done
        with nogil:
            if pseudo_likelihood:
                done = kernels.pseudo_likelihood(
                    &self.layer, &bias[0], &inputs.source, start, stop, &out[0], n_threads
                )
            else:
                done = kernels.free_energy(
                    &self.layer, &bias[0], &inputs.source, start, stop, &out[0], n_threads
                )
        check_memory(done)


def gibbs(
    Conditional up not None, Conditional down, Source inputs not None, Source hidden not None,
    Source visible, int64_t start, int64_t stop, int64_t first, int64_t last, uint64_t key,
    int n_threads,
):
    """Half-steps `first` to `last` for some rows. `down` and `visible` may be None for step 0."""
    up.check(inputs, start, stop, np.float32)
    require(start % C_ROW_GROUP == 0 and first >= 0 and hidden.bits is not None)
    require(hidden.n_columns == up.n_units and hidden.n_rows >= stop)
    cdef const CConditional *downward = NULL
    cdef Bits visible_bits = Bits(NULL, 0)
    if last > 1:
        require(down is not None and visible is not None and visible.bits is not None)
        down.check(hidden, start, stop, np.float32)
        up.check(visible, start, stop, np.float32)
        require(down.n_units == up.n_inputs and down.isa == up.isa)
        downward, visible_bits = &down.layer, visible.source.bits
    cdef bint done
    with nogil:
        done = rbm_kernels(up.isa).gibbs(
            &up.layer, downward, &inputs.source, hidden.source.bits, visible_bits,
            start, stop, first, last, key, n_threads,
        )
    check_memory(done)


cdef float *vector(float[::1] values, int64_t n) except NULL:
    require(values.shape[0] == n)
    return &values[0]


cdef Parameters parameters(arrays, int64_t n_visible, int64_t n_hidden) except *:
    cdef float[:, ::1] weights = arrays[0]
    require(weights.shape[0] == n_visible and weights.shape[1] == n_hidden)
    return Parameters(&weights[0, 0], vector(arrays[1], n_visible), vector(arrays[2], n_hidden))


cdef class Trainer:
    """A training run on `data`. It starts from the arrays of `state`, and `export` refills them."""

    cdef const RbmKernels *kernels
    cdef CTrainer *trainer
    cdef TrainingState state
    cdef Source data
    cdef object arrays
    cdef int64_t largest_batch

    def __cinit__(self, state, Recipe recipe, Source data not None, int64_t largest_batch,
                  int n_threads):
        cdef uint8_t[:, ::1] chains = state.chains
        cdef int64_t n_visible = data.n_columns, n_hidden = chains.shape[1]
        require(chains.shape[0] > 0 and largest_batch > 0 and recipe.k > 0 and n_threads > 0)
        self.state.n_visible, self.state.n_hidden = n_visible, n_hidden
        self.state.n_chains, self.state.chains = chains.shape[0], &chains[0, 0]
        self.state.parameters = parameters(state.parameters, n_visible, n_hidden)
        if recipe.momentum > 0:
            self.state.pending = parameters(state.pending, n_visible, n_hidden)
        self.state.visible_mean = vector(state.visible_mean, n_visible)
        self.state.hidden_mean = vector(state.hidden_mean, n_hidden)
        self.state.n_updates = state.n_updates
        self.arrays, self.data, self.largest_batch = state, data, largest_batch
        self.kernels = rbm_kernels(current_isa())
        with nogil:
            self.trainer = self.kernels.open_trainer(
                &self.state, &recipe, &data.source, largest_batch, n_threads
            )
        check_memory(self.trainer != NULL)

    def __dealloc__(self):
        if self.trainer:
            self.kernels.close_trainer(self.trainer)

    def train(
        self, const int64_t[::1] order not None, const int64_t[::1] bounds not None,
        const double[::1] rates not None, const double[::1] row_weights,
    ):
        require(self.data.check_batches(order, bounds) <= self.largest_batch)
        require(rates.shape[0] == bounds.shape[0] - 1)
        cdef const double *weights = NULL
        if row_weights is not None:
            require(row_weights.shape[0] == self.data.n_rows)
            weights = &row_weights[0]
        with nogil:
            self.kernels.train(
                self.trainer, &order[0], &bounds[0], &rates[0], rates.shape[0], weights
            )

    def export(self):
        """Write the state back into its arrays, and return the number of updates so far."""
        with nogil:
            self.kernels.export_state(self.trainer, &self.state)
        return self.state.n_updates
