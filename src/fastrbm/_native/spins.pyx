"""Coupling graphs, and chains of spins on them. See csrc/spins/api.h."""

import numpy as np

from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t, uintptr_t

from fastrbm._native.runtime cimport Rows, RowView, current_isa


cdef extern from "spins/api.h" nogil:
    enum: FORM_DENSE, FORM_SPARSE, FORM_DENSE_LANES, FORM_SPARSE_LANES, FORM_PATTERNS
    enum: UNIT_PADDING, PATTERN_BLOCK

    ctypedef struct GraphView:
        int form
        int64_t n_units, n_padded
        double scale
        const float *biases
        const float *slack
        const float *values
        int64_t stride
        const int64_t *starts
        const int32_t *columns
        const int32_t *order
        const float *diagonal_blocks

    ctypedef struct ChainView:
        int64_t n_chains, first
        int8_t *spins
        const int8_t *frozen
        float *fields
        double *heats
        double *energies
        int8_t *best
        double *best_energies
        int64_t *n_moves

    ctypedef struct Sweeps:
        int rule
        uint64_t key
        int64_t start, stop
        const double *temperatures

    ctypedef struct SpinKernels:
        bint (*sweep)(const GraphView *, const ChainView *, const Sweeps *, int) noexcept nogil
        void (*exchange)(
            const ChainView *, int64_t *, int64_t, double, uint64_t, int64_t
        ) noexcept nogil
        bint (*energies)(
            const RowView *, const double *, const int8_t *, int64_t, double *, int
        ) noexcept nogil
        int64_t (*sum_rows)(const RowView *, double *, double *, int) noexcept nogil

    const SpinKernels *spin_kernels(int)


FORMS = ("dense", "sparse", "dense lanes", "sparse lanes", "patterns")
RULES = ("threshold", "metropolis", "heat-bath")


cdef class Buffers:
    """The owner of arrays that C points into."""

    cdef list arrays

    def __cinit__(self):
        self.arrays = []

    cdef void *allocate(self, int64_t n_rows, int64_t n_columns, dtype) except NULL:
        """Add a matrix of zeros that starts on a cache line to `arrays`, and point to it."""
        cdef int64_t n_bytes = n_rows * n_columns * np.dtype(dtype).itemsize
        room = np.zeros(n_bytes + 64, np.uint8)
        cdef unsigned char[::1] memory = room
        cdef int64_t skip = -<uintptr_t> &memory[0] & 63
        self.arrays.append(room[skip : skip + n_bytes].view(dtype).reshape(n_rows, n_columns))
        return &memory[skip]

    cdef const void *copy(self, vector, int64_t n, int64_t n_padded, dtype) except NULL:
        cdef void *address = self.allocate(1, n_padded, dtype)
        self.arrays[len(self.arrays) - 1][0, :n] = vector
        return address

    cdef newest(self, int64_t n_columns):
        return self.arrays[len(self.arrays) - 1][:, :n_columns]


cdef class Graph(Buffers):
    """Couplings in one of FORMS. Dense ones are divided by `scale` here; all else comes scaled."""

    cdef GraphView view
    cdef Rows rows
    cdef readonly double work

    def __cinit__(self, form, couplings, biases, slack, double scale, double work, order=None):
        cdef int64_t n = len(biases), padding = UNIT_PADDING
        cdef int64_t n_padded = (n + padding - 1) // padding * padding
        self.work = work
        self.view.form = FORMS.index(form)
        self.view.n_units, self.view.n_padded, self.view.scale = n, n_padded, abs(scale)
        self.view.biases = <const float *> self.copy(biases, n, n_padded, np.float32)
        self.view.slack = <const float *> self.copy(slack, n, n_padded, np.float32)
        if self.view.form in (FORM_DENSE, FORM_DENSE_LANES):
            # An odd number of cache lines, so that a column does not crowd into one cache set.
            self.view.stride = n_padded + 16
            self.view.values = <const float *> self.allocate(n_padded, self.view.stride, np.float32)
            np.multiply(couplings, 1 / scale, out=self.newest(n)[:n])
            return
        if self.view.form == FORM_PATTERNS:
            self.set_patterns(couplings)
            return
        self.rows = couplings
        data = couplings.data
        if not (couplings.is_sparse and data.shape == (n, n) and data.dtype == np.float32):
            raise ValueError("The couplings do not match the biases.")
        self.view.values = <const float *> self.rows.view.values
        self.view.starts, self.view.columns = self.rows.view.starts, self.rows.view.columns
        if self.view.form == FORM_SPARSE_LANES:
            if n and not 0 <= order.min() <= order.max() < n:
                raise ValueError("The order names units that the graph does not have.")
            self.view.order = <const int32_t *> self.copy(order, n, n, np.int32)

    cdef set_patterns(self, patterns):
        cdef int64_t n = self.view.n_units, side = PATTERN_BLOCK, n_patterns = len(patterns)
        cdef int64_t n_rows = (n + side - 1) // side * side
        self.view.stride = n_patterns
        self.view.values = <const float *> self.allocate(n_rows, n_patterns, np.float32)
        X = self.newest(n_patterns)
        X[:n] = patterns.T
        X = X.reshape(-1, side, n_patterns)
        self.view.diagonal_blocks = <const float *> self.allocate(n_rows, side, np.float32)
        np.negative((X @ X.copy().mT).reshape(-1, side), out=self.newest(side))

    @property
    def form(self):
        return FORMS[self.view.form]

    @property
    def n_units(self):
        return self.view.n_units


cdef class ChainState(Buffers):
    """Chains number `first` onward, all spins up. The arrays are views of what C works on."""

    cdef ChainView view
    cdef int64_t *holders
    cdef readonly Graph graph
    cdef readonly object spins, best, heats, energies, best_energies, n_moves

    def __cinit__(self, Graph graph not None, int64_t n_chains, int64_t first=0):
        if not (n_chains > 0 and 0 <= first <= 2147483647 - n_chains):
            raise ValueError("Chains are numbered from 0 to 2,147,483,646.")
        self.graph = graph
        self.view.n_chains, self.view.first = n_chains, first
        self.view.spins = <int8_t *> self.allocate(n_chains, graph.view.n_padded, np.int8)
        self.spins = self.newest(graph.view.n_units)
        self.spins[:] = 1
        if graph.view.form in (FORM_DENSE, FORM_SPARSE):
            self.view.fields = <float *> self.allocate(n_chains, graph.view.n_padded, np.float32)
        self.view.heats = <double *> self.allocate(3, n_chains, np.float64)
        self.view.energies = self.view.heats + n_chains
        self.view.best_energies = self.view.energies + n_chains
        self.heats, self.energies, self.best_energies = self.newest(n_chains)
        self.heats[:] = 1
        self.view.n_moves = <int64_t *> self.allocate(2, n_chains, np.int64)
        self.n_moves = self.newest(n_chains)[0]
        self.holders = self.view.n_moves + n_chains
        cdef int64_t chain
        for chain in range(n_chains):
            self.holders[chain] = chain

    def clamp(self, where):
        """From now on, hold the units at which `where` is true."""
        cdef void *frozen = self.allocate(self.view.n_chains, self.graph.view.n_padded, np.int8)
        np.negative(where, out=self.newest(self.graph.view.n_units), dtype=np.int8)
        self.view.frozen = <const int8_t *> frozen

    def track_best(self):
        """From now on, keep each chain's state of lowest energy in `best`."""
        cdef void *best = self.allocate(self.view.n_chains, self.graph.view.n_padded, np.int8)
        self.best = self.newest(self.graph.view.n_units)
        self.best[:], self.best_energies[:] = self.spins, self.energies
        self.view.best = <int8_t *> best

    def sweep(
        self, rule, uint64_t key, int64_t start, const double[::1] temperatures not None,
        int n_threads,
    ):
        """A sweep at each temperature. After `spins` is written to, `start` must be 0."""
        cdef Sweeps sweeps
        cdef bint done
        sweeps.rule, sweeps.key = RULES.index(rule), key
        sweeps.start, sweeps.stop = start, start + temperatures.shape[0]
        sweeps.temperatures = &temperatures[0]
        with nogil:
            done = spin_kernels(current_isa()).sweep(
                &self.graph.view, &self.view, &sweeps, max(n_threads, 1)
            )
        if not done:
            raise MemoryError

    def exchange(self, int64_t n_rungs, double temperature, uint64_t key, int64_t round):
        if n_rungs < 1 or self.view.n_chains % n_rungs or round < 0:
            raise ValueError("The chains do not form whole ladders.")
        spin_kernels(current_isa()).exchange(
            &self.view, self.holders, n_rungs, temperature, key, round
        )


def energies(
    Rows couplings not None,
    const double[::1] biases not None,
    const int8_t[:, ::1] spins not None,
    int n_threads,
):
    cdef int64_t n = biases.shape[0]
    if couplings.data.shape != (n, n) or couplings.data.dtype != np.float64 or spins.shape[1] != n:
        raise ValueError("The couplings, biases and spins do not match.")
    cdef double[::1] out = np.empty(spins.shape[0])
    cdef bint done
    with nogil:
        done = spin_kernels(current_isa()).energies(
            &couplings.view, &biases[0], &spins[0, 0], spins.shape[0], &out[0], max(n_threads, 1)
        )
    if not done:
        raise MemoryError
    return out.base


def sum_rows(Rows couplings not None, int n_threads):
    """The sum of each row, the sum of its magnitudes, and the number of values that are not 0."""
    if couplings.data.dtype != np.float64:
        raise ValueError("The couplings must be float64.")
    cdef double[:, ::1] out = np.empty((2, couplings.view.n_rows))
    cdef int64_t n_nonzero
    with nogil:
        n_nonzero = spin_kernels(current_isa()).sum_rows(
            &couplings.view, &out[0, 0], &out[1, 0], max(n_threads, 1)
        )
    return *out.base, n_nonzero
