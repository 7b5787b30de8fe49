"""Coupling graphs, and chains of spins on them. See csrc/spins/api.h."""

import numpy as np

from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport fabs, fmax, frexp, ldexp
from libc.stdint cimport int8_t, int32_t, int64_t, uint8_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcmp, memcpy

from fastrbm._native.arrays cimport bytes_of, start_of, to_read, to_write
from fastrbm._native.runtime cimport Rows, check_memory, current_isa, round_up

FORMS = ("dense", "in place", "sparse", "patterns", "dense lanes", "sparse lanes", "pattern lanes")
RULES = ("threshold", "metropolis", "heat-bath")
ROUNDING = 2.0**-22  # of a float32 field, relative to the sum of the magnitudes of its terms

cdef object empty = np.empty, zeros = np.zeros, ndarray = np.ndarray
cdef object as_contiguous = np.ascontiguousarray
cdef object BYTE = np.dtype(np.int8), DOUBLE = np.dtype(float), INTEGER = np.dtype(np.int64)


cdef class Buffers:
    """The owner of memory that C points into."""

    cdef list blocks
    cdef int offset  # of the newest block's memory

    def __cinit__(self):
        self.blocks = []

    cdef void *allocate(self, int64_t n_bytes, bint zeroed=True) except NULL:
        """Memory that starts on a cache line."""
        block = (zeros if zeroed else empty)(n_bytes + 64, BYTE)
        self.blocks.append(block)
        cdef char *start = bytes_of(block)
        self.offset = -<uintptr_t> start & 63
        return start + self.offset

    cdef newest(self, shape, dtype, strides):
        """The memory that was allocated last, as an array."""
        return ndarray(shape, dtype, self.blocks[len(self.blocks) - 1], self.offset, strides)


cdef class Couplings:
    """A square float64 matrix, dense or CSR, and what one pass over it shows."""

    cdef Rows rows
    cdef Survey survey
    cdef object table  # the sums, the sums of magnitudes, and two rows of random numbers
    cdef double *sums
    cdef double *sizes
    cdef readonly object matrix
    cdef readonly double total  # of all magnitudes

    def __cinit__(self, matrix, int n_threads):
        self.matrix, self.rows = matrix, Rows(matrix)
        cdef int64_t n = self.rows.view.n_rows, i
        if matrix.dtype != DOUBLE or self.rows.view.n_columns != n:
            raise ValueError("The couplings must be a square float64 matrix.")
        self.table = empty((4, n + 8))
        self.sums = to_write(self.table, 4, n + 8)
        self.sizes = self.sums + n + 8
        cdef double *a = self.sizes + n + 8
        cdef double *b = a + n + 8
        cdef uint64_t word = 1
        for i in range(2 * (n + 8)):  # Knuth's linear congruential generator
            word = word * 6364136223846793005ULL + 1442695040888963407ULL
            a[i] = <int64_t> word * 2.0**-63
        with nogil:
            self.survey = spin_kernels(current_isa()).survey(
                &self.rows.view, a, b, self.sums, self.sizes, max(n_threads, 1)
            )
        for i in range(n):
            self.total += self.sizes[i]

    @property
    def n_units(self):
        return self.rows.view.n_rows

    @property
    def n_nonzero(self):
        return self.survey.n_nonzero

    @property
    def magnitudes(self):
        return self.table[1, : self.rows.view.n_rows]

    @property
    def is_symmetric(self):
        """With a zero diagonal, and up to rounding. Of a dense matrix only."""
        return self.survey.diagonal == 0 and self.survey.skew <= 1e-12 * self.total


cdef class Graph(Buffers):
    """Couplings in one of FORMS, as floats. A `sign` of -1 negates the energy.

    The forms of patterns take those in place of couplings. A sparse form visits the units in
    `order`. A graph that `is_brief` takes too few sweeps to repay tables of its couplings.
    """

    cdef GraphView view
    cdef const SpinKernels *kernels  # which lay it out, and so must sweep it
    cdef readonly double work
    cdef readonly object magnitudes  # of each unit's couplings, summed
    cdef bint is_brief

    def __cinit__(
        self, form, couplings, biases, int sign, double work, order=None, n_threads=1,
        bint is_brief=False,
    ):
        cdef int64_t n = len(biases), padding = UNIT_PADDING
        self.work, self.is_brief, self.kernels = work, is_brief, spin_kernels(current_isa())
        self.view.form = FORMS.index(form)
        self.view.n_units, self.view.n_padded = n, (n + padding - 1) // padding * padding
        self.view.biases = <float *> self.allocate(8 * self.view.n_padded)
        self.view.slack = self.view.biases + self.view.n_padded
        if self.view.form in (FORM_PATTERNS, FORM_PATTERN_LANES):
            self.set_patterns(couplings)
        else:
            self.set_couplings(
                <Couplings?> couplings, to_read(biases, n), sign, order, max(n_threads, 1)
            )

    cdef set_couplings(
        self, Couplings couplings, const double *biases, int sign, order, int n_threads
    ):
        cdef GraphView *view = &self.view
        cdef int64_t n = view.n_units, row, unit
        cdef bint is_dense = view.form in (FORM_DENSE, FORM_IN_PLACE, FORM_DENSE_LANES)
        if couplings is None or couplings.rows.view.n_rows != n:
            raise ValueError("The couplings do not match the biases.")
        self.magnitudes = couplings.magnitudes
        if not is_dense:
            self.make_sparse(couplings.rows, order)
        # The unit makes every field at most 1. A power of two keeps whole numbers exact.
        cdef const double *sums = couplings.sums
        cdef const double *magnitudes = couplings.sizes
        cdef double reach, most = 1e-300, rounding = ROUNDING
        cdef int exponent
        for unit in range(n):
            reach = fabs(biases[unit]) + magnitudes[unit]
            if not reach < 1e300:
                raise ValueError(
                    "The couplings and fields must be finite, and sum to under 1e300 a spin."
                )
            most = fmax(most, reach)
        frexp(most, &exponent)
        view.scale = ldexp(1, exponent)
        cdef double factor = sign / view.scale
        view.factor = factor
        for row in range(n):
            unit = row if is_dense else view.order[row]
            reach = fabs(biases[unit]) + magnitudes[unit]
            view.biases[row] = factor * (biases[unit] - sums[unit])
            view.slack[row] = fmax(rounding * reach * fabs(factor), 1e-35)
        if is_dense:
            self.make_dense(couplings.rows)
        with nogil:
            if is_dense:
                self.kernels.fill_dense(&couplings.rows.view, view, n_threads)
            else:
                self.kernels.fill_sparse(&couplings.rows.view, view)

    cdef make_dense(self, Rows rows):
        cdef GraphView *view = &self.view
        cdef int64_t side, n_floats
        if view.form != FORM_IN_PLACE:
            # An odd number of cache lines, so that a column does not crowd into one cache set.
            view.stride = view.n_padded + 16
            view.values = <float *> self.allocate(4 * view.n_padded * view.stride, False)
        elif rows.view.starts:
            raise ValueError("Sparse couplings cannot be read in place.")
        else:
            self.blocks.append(rows)
            view.doubles, view.stride = <const double *> rows.view.values, rows.view.stride
        if view.form != FORM_DENSE_LANES:
            view.diagonal_blocks = <float *> self.allocate(4 * view.n_units * UNIT_PADDING, False)
        elif self.kernels.subset_floats and not self.is_brief:
            side = round_up(view.n_units, 8)
            n_floats = self.kernels.subset_floats * side * side
            view.subsets = <float *> self.allocate(4 * n_floats, False)

    cdef make_sparse(self, Rows rows, const int64_t[::1] order):
        cdef int64_t n = self.view.n_units, n_stored = 0, row
        if not rows.is_sparse or order is None or order.shape[0] != n:
            raise ValueError("The couplings do not match the form or the order.")
        self.view.order = <int32_t *> self.allocate(4 * n)
        for row in range(n):
            if not 0 <= order[row] < n:
                raise ValueError("The order names units that the graph does not have.")
            self.view.order[row] = order[row]
            n_stored += rows.view.starts[order[row] + 1] - rows.view.starts[order[row]]
        self.view.starts = <int64_t *> self.allocate(8 * (n + 1))
        self.view.columns = <int32_t *> self.allocate(4 * n_stored, False)
        self.view.values = <float *> self.allocate(4 * n_stored, False)
        if self.view.form == FORM_SPARSE_LANES:
            self.view.whole_values = <uint32_t *> self.allocate(4 * n_stored, False)

    cdef set_patterns(self, array):
        """Fields are whole numbers here, in units of 1 / n_units."""
        cdef int64_t n = self.view.n_units, side = PATTERN_BLOCK, unit, p
        cdef int64_t n_rows = round_up(n, side), width = PATTERN_STRIDE(self.view.n_padded)
        cdef const int8_t *patterns = <int8_t *> start_of(array, b"b", 0, len(array), n, -1)
        self.view.scale, self.view.stride = 1.0 / n, len(array)
        for unit in range(n):
            self.view.slack[unit] = 0.5
        if self.view.form == FORM_PATTERNS:
            self.view.patterns = <int8_t *> self.allocate(self.view.stride * width)
            for p in range(self.view.stride):
                memcpy(<int8_t *> self.view.patterns + p * width, patterns + p * n, n)
            return
        self.view.values = <float *> self.allocate(4 * n_rows * self.view.stride, False)
        self.view.diagonal_blocks = <float *> self.allocate(4 * n_rows * side)
        with nogil:
            self.kernels.fill_patterns(patterns, &self.view)

    @property
    def form(self):
        return FORMS[self.view.form]

    @property
    def n_units(self):
        return self.view.n_units


cdef class ChainState(Buffers):
    """Chains number `first` onward, all spins 0. The arrays are views of what C works on."""

    cdef ChainView view
    cdef int64_t stride
    cdef int64_t *holders
    cdef readonly Graph graph
    cdef readonly object spins, best
    cdef object books  # a row of 8-byte numbers for each of the properties
    cdef int books_start

    def __cinit__(self, Graph graph not None, int64_t n_chains, int64_t first=0):
        if not (n_chains > 0 and 0 <= first <= 2147483647 - n_chains):
            raise ValueError("Chains are numbered from 0 to 2,147,483,646.")
        self.graph, self.stride = graph, graph.view.n_units
        self.view.n_chains, self.view.first = n_chains, first
        if graph.view.form < FORM_DENSE_LANES:
            self.stride = graph.view.n_padded
            self.view.fields = <float *> self.allocate(4 * n_chains * self.stride, False)
        self.spins = self.add_rows(&self.view.spins)
        cdef int64_t n_padded = round_up(n_chains, CHAIN_PADDING)
        self.view.n_moves = <int64_t *> self.allocate(8 * 5 * n_padded)
        self.books, self.books_start = self.blocks[len(self.blocks) - 1], self.offset
        self.view.heats = <double *> (self.view.n_moves + 2 * n_padded)
        self.view.energies = self.view.heats + n_padded
        self.view.best_energies = self.view.energies + n_padded
        self.holders = self.view.n_moves + n_padded
        cdef int64_t chain
        for chain in range(n_chains):
            self.holders[chain], self.view.heats[chain] = chain, 1

    cdef add_rows(self, int8_t **start):
        """A matrix with a byte for each chain and unit, at which `start` then points."""
        start[0] = <int8_t *> self.allocate(self.view.n_chains * self.stride)
        return self.newest((self.view.n_chains, self.graph.view.n_units), BYTE, (self.stride, 1))

    cdef book(self, int row, dtype):
        cdef int64_t n = self.view.n_chains
        start = self.books_start + 8 * round_up(n, CHAIN_PADDING) * row
        return ndarray(n, dtype, self.books, start)

    @property
    def n_moves(self):
        return self.book(0, INTEGER)

    @property
    def heats(self):
        return self.book(2, DOUBLE)

    @property
    def energies(self):
        return self.book(3, DOUBLE)

    @property
    def best_energies(self):
        return self.book(4, DOUBLE)

    def begin(self, spins, held, uint64_t key):
        """Start from any `spins`, or else from tosses of a coin.

        Units are clamped to any `held`, which may be one row for all, where that is not 0.
        """
        cdef int64_t size = self.view.n_chains * self.stride, i
        cdef int8_t *own = self.view.spins
        cdef int8_t *frozen
        if spins is not None:
            self.copy_rows(spins, own)
        if held is not None:
            self.view.frozen = frozen = <int8_t *> self.allocate(size)
            self.copy_rows(held, frozen)
            self.graph.kernels.clamp(own, frozen, size)
        if spins is None:
            with nogil:
                self.graph.kernels.toss(&self.view, self.graph.view.n_units, self.stride, key)

    cdef copy_rows(self, rows, int8_t *out):
        cdef int64_t n = self.graph.view.n_units, n_rows = len(rows), chain
        if n_rows != 1 and n_rows != self.view.n_chains:
            raise ValueError("The spins do not match the chains.")
        rows = as_contiguous(rows, BYTE)
        cdef const int8_t *values = <int8_t *> start_of(rows, b"b", 0, n_rows, n, -1)
        if n_rows > 1 and n == self.stride:
            memcpy(out, values, n_rows * n)
            return
        for chain in range(self.view.n_chains):
            memcpy(out + chain * self.stride, values + chain * n * (n_rows > 1), n)

    def stop_cycles(
        self, int8_t[:, ::1] earlier not None, int64_t n_sweeps, uint8_t[::1] cycled not None
    ):
        """Stop and mark the moving chains that are back at `earlier`; write the others there."""
        cdef int64_t n = self.graph.view.n_units, chain
        if not (len(earlier) == len(cycled) == self.view.n_chains and earlier.shape[1] == n):
            raise ValueError("The spins do not match the chains.")
        for chain in range(self.view.n_chains):
            if self.view.n_moves[chain] != n_sweeps:
                continue
            if memcmp(&earlier[chain, 0], self.view.spins + chain * self.stride, n):
                memcpy(&earlier[chain, 0], self.view.spins + chain * self.stride, n)
            else:
                cycled[chain] = True
                self.view.n_moves[chain] -= 1  # as if this sweep had flipped nothing

    def synchronize(self):
        """From now on, update all units at once. `energies` then means nothing."""
        if self.graph.view.form in (FORM_DENSE, FORM_IN_PLACE):
            size = 4 * self.view.n_chains * self.stride
            self.view.old_fields = <float *> self.allocate(size, False)
        elif self.graph.view.form not in (FORM_PATTERNS, FORM_PATTERN_LANES):
            raise ValueError(f"The form {self.graph.form!r} has no synchronous updates.")
        self.view.is_synchronous = True

    def head_for(self, ChainState landmarks not None):
        """Expect each chain to end near the nearest of `landmarks`, which have swept."""
        cdef bint is_dense = self.graph.view.form in (FORM_DENSE, FORM_IN_PLACE)
        if landmarks.graph is not self.graph or not is_dense:
            raise ValueError("The landmarks do not match the chains.")
        self.blocks.append(landmarks)
        self.view.n_landmarks = landmarks.view.n_chains
        self.view.landmarks, self.view.landmark_fields = landmarks.view.spins, landmarks.view.fields

    def track_best(self):
        """From now on, keep each chain's state of lowest energy in `best`."""
        self.best = self.add_rows(&self.view.best)
        memcpy(self.view.best, self.view.spins, self.view.n_chains * self.stride)
        memcpy(self.view.best_energies, self.view.energies, 8 * self.view.n_chains)

    def sweep(
        self, rule, uint64_t key, int64_t start, temperatures, int n_threads, draws=None
    ):
        """A sweep at each temperature, numbered from `start`. From 0 on, leave `spins` alone.

        `draws` gets the spins after each equal share of the sweeps.
        """
        cdef Sweeps sweeps
        cdef bint done
        sweeps.rule, sweeps.key = RULES.index(rule), key
        sweeps.start, sweeps.stop = start, start + len(temperatures)
        sweeps.temperatures, sweeps.draws = to_read(temperatures, len(temperatures)), NULL
        if draws is not None:
            sweeps.thin, rest = divmod(len(temperatures), len(draws))
            if rest:
                raise ValueError("The draws do not match the sweeps.")
            sweeps.draws = <int8_t *> start_of(
                draws, b"b", PyBUF_WRITABLE, len(draws), self.view.n_chains, self.graph.view.n_units
            )
        with nogil:
            done = self.graph.kernels.sweep(
                &self.graph.view, &self.view, &sweeps, max(n_threads, 1)
            )
        if not done:
            raise MemoryError

    def is_settled(self, int64_t n_sweeps):
        """Whether the last of so many sweeps under the threshold rule flipped nothing."""
        cdef int64_t chain
        for chain in range(self.view.n_chains):
            if self.view.n_moves[chain] >= n_sweeps:
                return False
        return True

    def exchange(self, int64_t n_rungs, double temperature, uint64_t key, int64_t round):
        if n_rungs < 1 or self.view.n_chains % n_rungs or round < 0:
            raise ValueError("The chains do not form whole ladders.")
        spin_kernels(current_isa()).exchange(
            &self.view, self.holders, n_rungs, temperature, key, round
        )


def energies(Rows couplings not None, biases, spins, out, int n_threads):
    cdef int64_t n = couplings.view.n_rows, n_states = len(spins)
    if couplings.view.n_columns != n or couplings.data.dtype != DOUBLE:
        raise ValueError("The couplings must be a square float64 matrix.")
    cdef const double *fields = to_read(biases, n)
    cdef const int8_t *rows = <int8_t *> start_of(spins, b"b", 0, n_states, n, -1)
    cdef double *found = to_write(out, n_states)
    cdef bint done
    with nogil:
        done = spin_kernels(current_isa()).energies(
            &couplings.view, fields, rows, n_states, found, max(n_threads, 1)
        )
    check_memory(done)


def overlaps(patterns, spins, int n_threads):
    """The dot product of each row of spins with each pattern."""
    cdef int64_t n_patterns = len(patterns), n_states = len(spins), n = spins.shape[1]
    cdef const int8_t *stored = <int8_t *> start_of(patterns, b"b", 0, n_patterns, n, -1)
    cdef const int8_t *rows = <int8_t *> start_of(spins, b"b", 0, n_states, n, -1)
    found = empty((n_states, n_patterns))
    cdef double *out = to_write(found, n_states, n_patterns)
    cdef bint done
    with nogil:
        done = spin_kernels(current_isa()).overlaps(
            stored, n_patterns, rows, n_states, n, out, max(n_threads, 1)
        )
    check_memory(done)
    return found
