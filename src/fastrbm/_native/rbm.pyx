"""The kernels of the restricted Boltzmann machine."""

import numpy as np

from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBuffer_IsContiguous
from cpython.buffer cimport PyBuffer_Release, PyObject_GetBuffer
from cpython.mem cimport PyMem_Calloc, PyMem_Free
from libc.stdint cimport int64_t, uint8_t, uint64_t
from libc.string cimport memcpy

from fastrbm._native.layer cimport Bits, RowSource, Source, new_bits
from fastrbm._native.runtime cimport check_memory, current_isa, data_of, has_layout, round_up


cdef extern from "rbm/api.h" nogil:
    enum:
        C_ROW_GROUP "ROW_GROUP"
        C_FEW_ROWS "FEW_ROWS"
        C_MAX_CATEGORIES "MAX_CATEGORIES"
        BINARY, CATEGORICAL, GAUSSIAN, RECTIFIED

    ctypedef bint atomic_bool

    ctypedef struct Units:
        int kind
        int64_t n_units, n_sites

    ctypedef struct CConditional "Conditional":
        Units inputs, units
        const float *plain
        bint transposed
        float *bias
        float *base
        float *panels
        void *rounded
        int span

    ctypedef struct CChains "Chains":
        const CConditional *up
        const CConditional *down
        const RowSource *start
        const RowSource *hidden
        const RowSource *visible
        const RowSource *given
        Bits clamped
        const float *betas
        double *gains
        int64_t first_chain
        uint64_t key
        atomic_bool *overflowed

    ctypedef struct Stage:
        pass

    ctypedef struct Parameters:
        float *weights
        float *visible_bias
        float *hidden_bias

    ctypedef struct TrainingState:
        Units visible, hidden
        Parameters parameters, pending, squares
        float *visible_mean
        float *hidden_mean
        float *chains
        int64_t n_chains, n_updates

    ctypedef struct Recipe:
        int k
        bint persistent, centered
        float momentum, memory, weight_decay, l1, sparsity_target, sparsity_cost, turnover
        uint64_t key

    ctypedef struct CTrainer "Trainer":
        pass

    ctypedef struct RbmKernels:
        void pack(const CConditional *, int) noexcept nogil
        void round(CConditional *, int) noexcept nogil
        bint means(const CConditional *, const RowSource *, int64_t, int64_t, float *, int) noexcept nogil
        bint run_chains(
            const CChains *, int64_t, int64_t, int64_t, int64_t, const Stage *, int
        ) noexcept nogil
        CTrainer *open_trainer(
            const TrainingState *, const Recipe *, const RowSource *, int64_t, int
        ) noexcept nogil
        void train(
            CTrainer *, const int64_t *, const int64_t *, const double *, int64_t, const double *
        ) noexcept nogil
        void export_state(CTrainer *, TrainingState *) noexcept nogil
        void close_trainer(CTrainer *) noexcept nogil

    ctypedef struct PlainMachine:
        Units visible, hidden
        const float *weights
        const double *visible_bias
        const double *hidden_bias

    ctypedef struct ExactKernels:
        bint score(
            const PlainMachine *, int64_t, const RowSource *, int64_t, int64_t, double *, int
        ) noexcept nogil

    const RbmKernels *rbm_kernels(int)
    const ExactKernels *exact_kernels(int)


ROW_GROUP, FEW_ROWS, MAX_CATEGORIES = C_ROW_GROUP, C_FEW_ROWS, C_MAX_CATEGORIES
cdef dict KINDS = {"binary": BINARY, "categorical": CATEGORICAL, "gaussian": GAUSSIAN, "relu": RECTIFIED}
cdef object FLOAT32 = np.dtype(np.float32), ndarray = np.ndarray


cdef int require(bint condition) except -1:
    if not condition:
        raise ValueError("The arrays do not match the machine in shape or type.")
    return 0


cdef void *aligned(void *memory) noexcept:
    """The next multiple of 64 bytes."""
    return <void *> ((<size_t> memory + 63) // 64 * 64)


cdef float *floats(array, shape, list kept) except NULL:
    """The values as contiguous float32, which live as long as `kept`. None stands for zeros."""
    if not has_layout(array, shape, FLOAT32):
        array = np.zeros(shape, FLOAT32) if array is None else np.array(array, FLOAT32, order="C")
        require(array.shape == shape)
    kept.append(array)
    return <float *> data_of(array)


cdef const float *plain_weights(weights, Units visible, Units hidden, bint *transposed) except NULL:
    require(type(weights) is ndarray and weights.dtype == FLOAT32)
    cdef Py_buffer buffer
    PyObject_GetBuffer(weights, &buffer, PyBUF_ANY_CONTIGUOUS)
    cdef const float *values = <float *> buffer.buf
    cdef bint fits = (
        buffer.ndim == 2 and buffer.shape[0] == visible.n_units and buffer.shape[1] == hidden.n_units
    )
    transposed[0] = not PyBuffer_IsContiguous(&buffer, b"C")
    PyBuffer_Release(&buffer)
    require(fits and <size_t> values % sizeof(float) == 0)
    return values


cdef Units layer_of(units, int64_t n_units) except *:
    cdef int kind = KINDS[units.kind]
    cdef int64_t n_categories = units.n_categories if kind == CATEGORICAL else 1
    require(n_categories <= C_MAX_CATEGORIES)
    require(0 < n_categories <= n_units < 2**24 and n_units % n_categories == 0)
    return Units(kind, n_units, n_units // n_categories)


cdef class Conditional:
    """The way from a machine's visible layer to its hidden one.

    Its `form` is "plain", "packed" for many rows, or "rounded" for many steps of chains, whose
    weights must be below 64 in magnitude. With `base`, chains draw from base + beta * field.
    """

    cdef CConditional layer
    cdef int isa, n_threads
    cdef object weights, packed, rounded
    cdef void *biases

    def __cinit__(self, machine, form, int n_threads, base=None):
        self.weights, visible_bias, bias, inputs, units, _ = machine
        self.isa, self.n_threads = current_isa(), n_threads
        cdef int64_t n_inputs = len(visible_bias), n_units = len(bias)
        cdef int64_t width = round_up(n_units, 128), n_bytes = n_units * sizeof(float)
        cdef bint transposed
        self.layer.inputs = layer_of(inputs, n_inputs)
        self.layer.units = layer_of(units, n_units)
        self.layer.plain = plain_weights(self.weights, self.layer.inputs, self.layer.units, &transposed)
        self.layer.transposed = transposed
        self.biases, kept = PyMem_Calloc(2 * width + 16, sizeof(float)), []
        check_memory(self.biases != NULL)
        self.layer.bias = <float *> aligned(self.biases)
        memcpy(self.layer.bias, floats(bias, (n_units,), kept), n_bytes)
        if base is not None:
            self.layer.base = self.layer.bias + width
            memcpy(self.layer.base, floats(base, (n_units,), kept), n_bytes)
        if form == "packed":
            self.pack()
        elif form == "rounded":
            require(self.layer.inputs.kind <= CATEGORICAL)
            self.rounded = np.empty((n_inputs + 1) * width + 32, np.int16)
            self.layer.rounded = aligned(data_of(self.rounded))
            with nogil:
                rbm_kernels(self.isa).round(&self.layer, n_threads)

    def __dealloc__(self):
        PyMem_Free(self.biases)

    cdef int pack(self) except -1:
        size = self.layer.inputs.n_units * round_up(self.layer.units.n_units, 16)
        self.packed = np.empty(size + 16, FLOAT32)
        self.layer.panels = <float *> aligned(data_of(self.packed))
        with nogil:
            rbm_kernels(self.isa).pack(&self.layer, self.n_threads)
        return 0

    cdef int check(self, Source inputs, int64_t start, int64_t stop) except -1:
        require(inputs.source.n_columns == self.layer.inputs.n_units)
        return inputs.check_range(start, stop)

    def means(
        self, Source inputs not None, int64_t start, int64_t stop, float[:, ::1] out not None,
        int n_threads,
    ):
        self.check(inputs, start, stop)
        require(out.shape[0] >= stop and out.shape[1] == self.layer.units.n_units)
        cdef bint done
        with nogil:
            done = rbm_kernels(self.isa).means(
                &self.layer, &inputs.source, start, stop, &out[0, 0], n_threads
            )
        check_memory(done)


def score(
    machine, int64_t every, Source inputs not None, int64_t start, int64_t stop,
    double[::1] out not None, int n_threads,
):
    """Free energies or pseudo-log-likelihoods: see csrc/rbm/api.h. The weights are row-major."""
    cdef int64_t n_visible = len(machine.visible_bias), n_hidden = len(machine.hidden_bias)
    cdef int64_t second = round_up(n_visible, 64)
    biases = np.zeros(second + round_up(n_hidden, 64))
    biases[:n_visible], biases[second : second + n_hidden] = machine.visible_bias, machine.hidden_bias
    cdef const double *first = <double *> data_of(biases)
    cdef Units visible = layer_of(machine.visible, n_visible)
    cdef Units hidden = layer_of(machine.hidden, n_hidden)
    cdef bint transposed
    cdef const float *weights = plain_weights(machine.weights, visible, hidden, &transposed)
    cdef PlainMachine plain = PlainMachine(visible, hidden, weights, first, first + second)
    inputs.check_range(start, stop)
    require(not transposed)
    require(out.shape[0] >= stop and inputs.source.n_columns == n_visible)
    require(every == 0 or (0 < every < 2**31 and plain.hidden.kind != CATEGORICAL))
    cdef bint done
    with nogil:
        done = exact_kernels(current_isa()).score(
            &plain, every, &inputs.source, start, stop, &out[0], n_threads
        )
    check_memory(done)


cdef Source new_states(Units units, int64_t n_rows):
    if units.kind <= CATEGORICAL:
        return new_bits(n_rows, units.n_units, 0)
    return Source.of_values(n_rows, units.n_units)


cdef class Chains:
    """Gibbs chains, and all their arrays. Without `down` they take half-step 0 alone."""

    cdef CChains chains
    cdef Conditional up, down
    cdef Source start
    cdef readonly Source hidden, visible, given, clamped
    cdef readonly object betas, gains
    cdef readonly atomic_bool overflowed

    def __cinit__(
        self, Conditional up not None, Conditional down, int64_t n_chains, uint64_t key,
        int64_t first_chain=0,
    ):
        require(first_chain % C_ROW_GROUP == 0)
        self.up, self.down = up, down
        self.hidden = new_states(up.layer.units, n_chains)
        self.chains.up, self.chains.hidden = &up.layer, &self.hidden.source
        if up.layer.base:
            self.betas, self.gains = np.ones(n_chains, FLOAT32), np.zeros(n_chains)
            self.chains.betas = <float *> data_of(self.betas)
            self.chains.gains = <double *> data_of(self.gains)
        self.chains.key, self.chains.first_chain = key, first_chain
        self.chains.overflowed = &self.overflowed
        if down is not None:
            self.visible = new_states(down.layer.units, n_chains)
            down.check(self.hidden, 0, n_chains)
            up.check(self.visible, 0, n_chains)
            require(down.isa == up.isa and (down.rounded is None) == (up.rounded is None))
            require(down.layer.inputs.kind == up.layer.units.kind)
            require(down.layer.units.kind == up.layer.inputs.kind)
            require(down.layer.units.n_sites == up.layer.inputs.n_sites)
            require((down.layer.base == NULL) == (up.layer.base == NULL))
            self.chains.down, self.chains.visible = &down.layer, &self.visible.source

    def start_from(self, Source start not None):
        """Let half-step 0 read these rows."""
        self.up.check(start, 0, self.hidden.n_rows)
        if start.bits is None and self.up.rounded is not None and start.n_rows > C_FEW_ROWS:
            self.up.pack()
        self.start, self.chains.start = start, &start.source

    def clamp(self):
        """Make `given` and `clamped`, for the caller to fill."""
        self.given = new_states(self.up.layer.inputs, self.hidden.n_rows)
        self.clamped = Source.of_bits(self.hidden.n_rows, self.given.n_columns)
        self.chains.given, self.chains.clamped = &self.given.source, self.clamped.source.bits

    def run(
        self, int64_t start, int64_t stop, int64_t first, int64_t last,
        const double[:, ::1] stages, int n_threads,
    ):
        """Half-steps `first` to `last` for some rows. With a base, `stages` has a row for each."""
        self.hidden.check_range(start, stop)
        require(start % C_ROW_GROUP == 0 and 0 <= first < last)
        require((first > 0 or self.start is not None) and (last == 1 or self.down is not None))
        require((stages is None) == (self.up.layer.base == NULL))
        cdef const Stage *each = NULL
        if stages is not None:
            require(stages.shape[0] == last - first and stages.shape[1] == 2)
            each = <const Stage *> &stages[0, 0]
        cdef bint done
        with nogil:
            done = rbm_kernels(self.up.isa).run_chains(
                &self.chains, start, stop, first, last, each, n_threads
            )
        check_memory(done)


cdef Parameters parameters(arrays, shape, list kept) except *:
    weights, visible_bias, hidden_bias = arrays or (None, None, None)
    return Parameters(
        floats(weights, shape, kept),
        floats(visible_bias, shape[:1], kept),
        floats(hidden_bias, shape[1:], kept),
    )


cdef class Trainer:
    """A training run on `data`, from a state that it leaves as it is."""

    cdef const RbmKernels *kernels
    cdef CTrainer *trainer
    cdef Source data
    cdef object shape, chains
    cdef int64_t largest_batch
    cdef bint has_pending, has_squares

    def __cinit__(
        self, state, Recipe recipe, Source data not None, int64_t largest_batch, int n_threads
    ):
        cdef TrainingState start
        machine, kept = state.machine, []
        start.n_chains, n_hidden = state.chains.shape
        self.data, self.largest_batch, self.chains = data, largest_batch, state.chains
        self.shape = shape = data.n_columns, n_hidden
        self.has_squares = recipe.memory > 0
        self.has_pending = recipe.momentum > 0 or self.has_squares
        require(start.n_chains > 0 and largest_batch > 0 and recipe.k > 0 and n_threads > 0)
        start.visible = layer_of(machine.visible, data.n_columns)
        start.hidden = layer_of(machine.hidden, n_hidden)
        require(start.hidden.kind != CATEGORICAL)
        if start.visible.kind > CATEGORICAL:
            require(data.bits is None and not data.source.one_hot)
        start.parameters = parameters(machine.arrays, shape, kept)
        if self.has_pending:
            start.pending = parameters(state.pending, shape, kept)
        if self.has_squares:
            start.squares = parameters(state.squares, shape, kept)
        start.chains = floats(state.chains, (start.n_chains, n_hidden), kept)
        start.visible_mean = floats(state.visible_mean, shape[:1], kept)
        start.hidden_mean = floats(state.hidden_mean, shape[1:], kept)
        start.n_updates = state.n_updates
        self.kernels = rbm_kernels(current_isa())
        with nogil:
            self.trainer = self.kernels.open_trainer(
                &start, &recipe, &data.source, largest_batch, n_threads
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

    cdef tuple new_parameters(self, Parameters *out):
        arrays = [np.empty(each, FLOAT32) for each in (self.shape, self.shape[:1], self.shape[1:])]
        out[0] = parameters(arrays, self.shape, [])
        return tuple(arrays)

    def export(self):
        """The parameters as new arrays, and by name the rest of the state that has changed."""
        cdef TrainingState end
        arrays, chains = self.new_parameters(&end.parameters), np.array(self.chains, FLOAT32, order="C")
        pending = self.new_parameters(&end.pending) if self.has_pending else None
        squares = self.new_parameters(&end.squares) if self.has_squares else None
        hidden_mean = np.empty(self.shape[1], FLOAT32)
        end.hidden_mean = <float *> data_of(hidden_mean)
        end.n_chains, end.chains = len(chains), floats(chains, (len(chains), self.shape[1]), [])
        with nogil:
            self.kernels.export_state(self.trainer, &end)
        return arrays, dict(
            hidden_mean=hidden_mean, chains=chains, n_updates=end.n_updates, pending=pending,
            squares=squares,
        )
