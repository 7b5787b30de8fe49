"""Coupling graphs, and chains of spins on them. See csrc/spins/api.h."""

import numpy as np

from cpython.buffer cimport PyBUF_WRITABLE
from libc.math cimport fabs, fmax, frexp, ldexp
from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t, uint64_t, uintptr_t
from libc.string cimport memcpy

from fastrbm._native.arrays cimport bytes_of, start_of, to_read, to_write
from fastrbm._native.runtime cimport Rows, check_memory, current_isa, round_up

FORMS = ("dense", "in place", "sparse", "patterns", "dense lanes", "sparse lanes", "pattern lanes")
RULES = ("threshold", "metropolis", "heat-bath")
ROUNDING = 2.0**-22  # of a float32 field, relative to the sum of the magnitudes of its terms

cdef object empty = np.empty, zeros = np.zeros, ndarray = np.ndarray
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
        cdef int64_t n_rows = round_up(n, side)
        cdef const int8_t *patterns = <int8_t *> start_of(array, b"b", 0, len(array), n, -1)
        self.view.scale, self.view.stride = 1.0 / n, len(array)
        for unit in range(n):
            self.view.slack[unit] = 0.5
        if self.view.form == FORM_PATTERNS:
            self.view.patterns = <int8_t *> self.allocate(self.view.stride * self.view.n_padded)
            for p in range(self.view.stride):
                memcpy(<int8_t *> self.view.patterns + p * self.view.n_padded, patterns + p * n, n)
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
        self.view.n_moves = <int64_t *> self.allocate(8 * 5 * n_chains)
        self.books, self.books_start = self.blocks[len(self.blocks) - 1], self.offset
        self.view.heats = <double *> (self.view.n_moves + 2 * n_chains)
        self.view.energies = self.view.heats + n_chains
        self.view.best_energies = self.view.energies + n_chains
        self.holders = self.view.n_moves + n_chains
        cdef int64_t chain
        for chain in range(n_chains):
            self.holders[chain], self.view.heats[chain] = chain, 1

    cdef add_rows(self, int8_t **start):
        """A matrix with a byte for each chain and unit, at which `start` then points."""
        start[0] = <int8_t *> self.allocate(self.view.n_chains * self.stride)
        return self.newest((self.view.n_chains, self.graph.view.n_units), BYTE, (self.stride, 1))

    cdef book(self, int row, dtype):
        cdef int64_t n = self.view.n_chains
        return ndarray(n, dtype, self.books, self.books_start + 8 * n * row)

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

    def toss(self, uint64_t key):
        """Toss a coin for each spin that is 0."""
        with nogil:
            spin_kernels(current_isa()).toss(&self.view, self.graph.view.n_units, self.stride, key)

    def synchronize(self):
        """From now on, update all units at once. `energies` then means nothing."""
        if self.graph.view.form in (FORM_DENSE, FORM_IN_PLACE):
            self.view.old_fields = <float *> self.allocate(4 * self.view.n_chains * self.stride, False)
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

    def clamp(self, where):
        """From now on, hold the units at which `where` is true."""
        np.negative(where, out=self.add_rows(<int8_t **> &self.view.frozen), dtype=np.int8)

    def track_best(self):
        """From now on, keep each chain's state of lowest energy in `best`."""
        self.best = self.add_rows(&self.view.best)
        self.best[:], self.best_energies[:] = self.spins, self.energies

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


def overlaps(
    const int8_t[:, ::1] patterns not None, const int8_t[:, ::1] spins not None, int n_threads
):
    """The dot product of each row of spins with each pattern."""
    if patterns.shape[1] != spins.shape[1]:
        raise ValueError("The patterns do not match the spins.")
    cdef double[:, ::1] out = np.empty((spins.shape[0], patterns.shape[0]))
    cdef bint done
    with nogil:
        done = spin_kernels(current_isa()).overlaps(
            &patterns[0, 0], patterns.shape[0], &spins[0, 0], spins.shape[0], spins.shape[1],
            &out[0, 0], max(n_threads, 1),
        )
    if not done:
        raise MemoryError
    return out.base
