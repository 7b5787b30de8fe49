"""Coupling graphs, and chains of spins on them. See csrc/spins/api.h."""

import numpy as np

from libc.math cimport fabs, fmax, frexp, ldexp
from libc.stdint cimport int8_t, int32_t, int64_t, uint64_t, uintptr_t

from fastrbm._native.runtime cimport Rows, RowView, current_isa


cdef extern from "spins/api.h" nogil:
    enum: FORM_DENSE, FORM_SPARSE, FORM_DENSE_LANES, FORM_SPARSE_LANES, FORM_PATTERNS
    enum: UNIT_PADDING, PATTERN_BLOCK

    ctypedef struct GraphView:
        int form
        int64_t n_units, n_padded
        double scale
        float *biases
        float *slack
        float *values
        int64_t stride
        int64_t *starts
        int32_t *columns
        int32_t *order
        float *diagonal_blocks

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
        bint is_synchronous
        float *old_fields

    ctypedef struct Sweeps:
        int rule
        uint64_t key
        int64_t start, stop
        const double *temperatures
        int64_t thin
        int8_t *draws

    ctypedef struct Survey:
        int64_t n_nonzero
        double skew, diagonal

    ctypedef struct Step:
        int64_t n_units
        const double *gaps
        const double *centres
        double rate, penalty

    ctypedef struct SpinKernels:
        Survey (*survey)(
            const RowView *, const double *, const double *, double *, double *, int
        ) noexcept nogil
        void (*fill_dense)(const RowView *, double, const GraphView *, int) noexcept nogil
        void (*fill_sparse)(const RowView *, double, const GraphView *) noexcept nogil
        void (*fill_patterns)(const int8_t *, const GraphView *) noexcept nogil
        void (*toss)(const ChainView *, int64_t, int64_t, uint64_t) noexcept nogil
        bint (*sweep)(const GraphView *, const ChainView *, const Sweeps *, int) noexcept nogil
        void (*exchange)(
            const ChainView *, int64_t *, int64_t, double, uint64_t, int64_t
        ) noexcept nogil
        bint (*energies)(
            const RowView *, const double *, const int8_t *, int64_t, double *, int
        ) noexcept nogil
        bint (*overlaps)(
            const int8_t *, int64_t, const int8_t *, int64_t, int64_t, double *, int
        ) noexcept nogil
        bint (*add_moments)(const int8_t *, int64_t, int64_t, double, double *, int) noexcept nogil
        double (*take_step)(
            const Step *, const double *, const double *, double *, double *
        ) noexcept nogil

    const SpinKernels *spin_kernels(int)

    ctypedef struct Conditionals:
        const int8_t *spins
        const double *weights
        const double *biases
        int64_t n_states, n_units
        double *losses
        const double *shares
        double *slopes
        int64_t n_parts, stride

    ctypedef struct ConditionalKernels:
        int panel
        bint (*conditionals)(const Conditionals *, int) noexcept nogil

    const ConditionalKernels *conditional_kernels(int)


FORMS = ("dense", "sparse", "dense lanes", "sparse lanes", "patterns")
RULES = ("threshold", "metropolis", "heat-bath")
ROUNDING = 2.0**-22  # of a float32 field, relative to the sum of the magnitudes of its terms


cdef class Buffers:
    """The owner of memory that C points into."""

    cdef list blocks

    def __cinit__(self):
        self.blocks = []

    cdef void *allocate(self, int64_t n_bytes, make=np.zeros) except NULL:
        """Memory that starts on a cache line."""
        cdef unsigned char[::1] block = make(n_bytes + 64, np.uint8)
        self.blocks.append(block.base)
        return &block[-<uintptr_t> &block[0] & 63]

    cdef newest(self, const void *start, shape, dtype):
        """The memory that was allocated last, as an array."""
        block = self.blocks[len(self.blocks) - 1]
        cdef const unsigned char[::1] memory = block
        return np.ndarray(shape, dtype, block, <const unsigned char *> start - &memory[0])


cdef class Couplings:
    """A square float64 matrix, dense or CSR, and what one pass over it shows."""

    cdef Rows rows
    cdef Survey survey
    cdef double[:, ::1] table  # the sums, the sums of magnitudes, and two rows of random numbers
    cdef readonly object matrix
    cdef readonly double total  # of all magnitudes

    def __cinit__(self, matrix, int n_threads):
        self.matrix, self.rows = matrix, Rows(matrix)
        cdef int64_t n = self.rows.view.n_rows, i
        if matrix.dtype != np.float64 or self.rows.view.n_columns != n:
            raise ValueError("The couplings must be a square float64 matrix.")
        cdef double[:, ::1] table = np.empty((4, n + 8))
        cdef uint64_t word = 1
        for i in range(2 * (n + 8)):  # Knuth's linear congruential generator
            word = word * 6364136223846793005ULL + 1442695040888963407ULL
            table[2 + i % 2, i // 2] = <int64_t> word * 2.0**-63
        with nogil:
            self.survey = spin_kernels(current_isa()).survey(
                &self.rows.view, &table[2, 0], &table[3, 0], &table[0, 0], &table[1, 0],
                max(n_threads, 1),
            )
        for i in range(n):
            self.total += table[1, i]
        self.table = table

    @property
    def n_nonzero(self):
        return self.survey.n_nonzero

    @property
    def magnitudes(self):
        return self.table.base[1, : self.rows.view.n_rows]

    @property
    def is_symmetric(self):
        """With a zero diagonal, and up to rounding. Of a dense matrix only."""
        return self.survey.diagonal == 0 and self.survey.skew <= 1e-12 * self.total


cdef class Graph(Buffers):
    """Couplings in one of FORMS, as floats. A `sign` of -1 negates the energy.

    The form "patterns" takes those in place of couplings. A sparse form visits the units in `order`.
    """

    cdef GraphView view
    cdef readonly double work

    def __cinit__(self, form, couplings, biases, int sign, double work, order=None, n_threads=1):
        cdef int64_t n = len(biases), padding = UNIT_PADDING
        self.work = work
        self.view.form = FORMS.index(form)
        self.view.n_units, self.view.n_padded = n, (n + padding - 1) // padding * padding
        self.view.biases = <float *> self.allocate(8 * self.view.n_padded)
        self.view.slack = self.view.biases + self.view.n_padded
        if self.view.form == FORM_PATTERNS:
            self.set_patterns(couplings)
        else:
            self.set_couplings(<Couplings?> couplings, biases, sign, order, max(n_threads, 1))

    cdef set_couplings(
        self, Couplings couplings, const double[::1] biases, int sign, order, int n_threads
    ):
        cdef GraphView *view = &self.view
        cdef int64_t n = view.n_units, row, unit
        cdef bint is_dense = view.form in (FORM_DENSE, FORM_DENSE_LANES)
        if couplings is None or couplings.rows.view.n_rows != n:
            raise ValueError("The couplings do not match the biases.")
        if not is_dense:
            self.make_sparse(couplings.rows, order)
        # The unit makes every field at most 1. A power of two keeps whole numbers exact.
        cdef double[::1] sums = couplings.table[0], magnitudes = couplings.table[1]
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
        for row in range(n):
            unit = row if is_dense else view.order[row]
            reach = fabs(biases[unit]) + magnitudes[unit]
            view.biases[row] = factor * (biases[unit] - sums[unit])
            view.slack[row] = fmax(rounding * reach * fabs(factor), 1e-35)
        if is_dense:
            # An odd number of cache lines, so that a column does not crowd into one cache set.
            view.stride = view.n_padded + 16
            view.values = <float *> self.allocate(4 * view.n_padded * view.stride, np.empty)
        with nogil:
            if is_dense:
                spin_kernels(current_isa()).fill_dense(&couplings.rows.view, factor, view, n_threads)
            else:
                spin_kernels(current_isa()).fill_sparse(&couplings.rows.view, factor, view)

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
        self.view.columns = <int32_t *> self.allocate(4 * n_stored, np.empty)
        self.view.values = <float *> self.allocate(4 * n_stored, np.empty)

    cdef set_patterns(self, const int8_t[:, ::1] patterns):
        """Fields are whole numbers here, in units of 1 / n_units."""
        cdef int64_t n = self.view.n_units, side = PATTERN_BLOCK, unit
        cdef int64_t n_rows = (n + side - 1) // side * side
        if patterns is None or patterns.shape[1] != n:
            raise ValueError("The patterns do not match the biases.")
        self.view.scale, self.view.stride = 1.0 / n, patterns.shape[0]
        for unit in range(n):
            self.view.slack[unit] = 0.5
        self.view.values = <float *> self.allocate(4 * n_rows * self.view.stride, np.empty)
        self.view.diagonal_blocks = <float *> self.allocate(4 * n_rows * side)
        with nogil:
            spin_kernels(current_isa()).fill_patterns(&patterns[0, 0], &self.view)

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
    cdef readonly object spins, best, n_moves
    cdef object books

    def __cinit__(self, Graph graph not None, int64_t n_chains, int64_t first=0):
        if not (n_chains > 0 and 0 <= first <= 2147483647 - n_chains):
            raise ValueError("Chains are numbered from 0 to 2,147,483,646.")
        self.graph, self.stride = graph, graph.view.n_units
        self.view.n_chains, self.view.first = n_chains, first
        if graph.view.form in (FORM_DENSE, FORM_SPARSE):
            self.stride = graph.view.n_padded
            self.view.fields = <float *> self.allocate(4 * n_chains * self.stride, np.empty)
        self.spins = self.add_rows(&self.view.spins)
        self.view.heats = <double *> self.allocate(8 * 3 * n_chains)
        self.view.energies = self.view.heats + n_chains
        self.view.best_energies = self.view.energies + n_chains
        self.books = self.newest(self.view.heats, (3, n_chains), np.float64)
        self.view.n_moves = <int64_t *> self.allocate(8 * 2 * n_chains)
        self.n_moves = self.newest(self.view.n_moves, n_chains, np.int64)
        self.holders = self.view.n_moves + n_chains
        cdef int64_t chain
        for chain in range(n_chains):
            self.holders[chain], self.view.heats[chain] = chain, 1

    cdef add_rows(self, int8_t **start):
        """A matrix with a byte for each chain and unit, at which `start` then points."""
        start[0] = <int8_t *> self.allocate(self.view.n_chains * self.stride)
        rows = self.newest(start[0], (self.view.n_chains, self.stride), np.int8)
        return rows[:, : self.graph.view.n_units]

    @property
    def heats(self):
        return self.books[0]

    @property
    def energies(self):
        return self.books[1]

    @property
    def best_energies(self):
        return self.books[2]

    def toss(self, uint64_t key):
        """Toss a coin for each spin that is 0."""
        with nogil:
            spin_kernels(current_isa()).toss(&self.view, self.graph.view.n_units, self.stride, key)

    def synchronize(self):
        """From now on, update all units at once. `energies` then means nothing."""
        if self.graph.view.form == FORM_DENSE:
            self.view.old_fields = <float *> self.allocate(4 * self.view.n_chains * self.stride)
        elif self.graph.view.form != FORM_PATTERNS:
            raise ValueError(f"The form {self.graph.form!r} has no synchronous updates.")
        self.view.is_synchronous = True

    def clamp(self, where):
        """From now on, hold the units at which `where` is true."""
        np.negative(where, out=self.add_rows(<int8_t **> &self.view.frozen), dtype=np.int8)

    def track_best(self):
        """From now on, keep each chain's state of lowest energy in `best`."""
        self.best = self.add_rows(&self.view.best)
        self.best[:], self.books[2] = self.spins, self.books[1]

    def sweep(
        self, rule, uint64_t key, int64_t start, const double[::1] temperatures not None,
        int n_threads, int8_t[:, :, ::1] draws=None,
    ):
        """A sweep at each temperature. After `spins` is written to, `start` must be 0.

        `draws` gets the spins after each equal share of the sweeps.
        """
        cdef Sweeps sweeps
        cdef bint done
        sweeps.rule, sweeps.key = RULES.index(rule), key
        sweeps.start, sweeps.stop = start, start + temperatures.shape[0]
        sweeps.temperatures, sweeps.draws = &temperatures[0], NULL
        if draws is not None:
            sweeps.thin, rest = divmod(len(temperatures), len(draws))
            if rest or (draws.shape[1], draws.shape[2]) != self.spins.shape:
                raise ValueError("The draws do not match the chains or the sweeps.")
            sweeps.draws = &draws[0, 0, 0]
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


def add_moments(
    const int8_t[:, ::1] spins not None, double factor, double[:, ::1] moments not None,
    int n_threads,
):
    """Add `factor` times the means of s_i s_j. A last row and column get the means of s_i."""
    cdef int64_t n = spins.shape[1]
    cdef bint done
    if not moments.shape[0] == moments.shape[1] == n + 1:
        raise ValueError("The moments do not match the spins.")
    with nogil:
        done = spin_kernels(current_isa()).add_moments(
            &spins[0, 0], spins.shape[0], n, factor, &moments[0, 0], max(n_threads, 1)
        )
    if not done:
        raise MemoryError


def take_step(
    const double[:, ::1] weights not None,
    const double[::1] biases not None,
    const double[:, ::1] gaps not None,
    const double[::1] centres not None,
    double rate,
    double penalty,
):
    """New weights and biases, and the most that one moved. `gaps` is a difference of moments."""
    cdef int64_t n = biases.shape[0]
    if not (
        n == weights.shape[0] == weights.shape[1] == centres.shape[0]
        and n + 1 == gaps.shape[0] == gaps.shape[1]
    ):
        raise ValueError("The weights, biases, moments and centres do not match.")
    cdef Step step = Step(n, &gaps[0, 0], &centres[0], rate, penalty)
    cdef double[:, ::1] new_weights = np.empty((n, n))
    cdef double[::1] new_biases = np.empty(n)
    cdef double longest
    with nogil:
        longest = spin_kernels(current_isa()).take_step(
            &step, &weights[0, 0], &biases[0], &new_weights[0, 0], &new_biases[0]
        )
    return new_weights.base, new_biases.base, longest


def conditional_losses(
    const int8_t[:, ::1] spins not None,
    const double[:, ::1] weights not None,
    const double[::1] biases not None,
    const double[::1] shares,
    int n_threads,
):
    """Of each row, the sum over units of -log p(unit | the others).

    Given the rows' `shares`, also the slopes of their weighted sum: in each weight, and in a last
    row in the biases.
    """
    cdef int64_t n_states = spins.shape[0], n = spins.shape[1]
    if not (
        0 < n == weights.shape[0] == weights.shape[1] == biases.shape[0]
        and (shares is None or n_states == shares.shape[0])
    ):
        raise ValueError("The spins, weights, biases and shares do not match.")
    cdef const ConditionalKernels *kernels = conditional_kernels(current_isa())
    cdef int64_t n_panels = 1 + (n - 1) // kernels.panel, stride = (n + 7) // 8 * 8
    cdef int64_t n_parts = 1 + min(31 // n_panels, n_states // 512)  # which fix the order of sums
    cdef double[:, ::1] losses = np.empty((n_panels, n_states))
    cdef double[:, :, ::1] slopes = np.zeros((0 if shares is None else n_parts, n + 1, stride))
    cdef Conditionals job = Conditionals(
        &spins[0, 0], &weights[0, 0], &biases[0], n_states, n, &losses[0, 0], NULL,
        &slopes[0, 0, 0], n_parts, stride,
    )
    cdef bint done
    if shares is not None:
        job.shares = &shares[0]
    with nogil:
        done = kernels.conditionals(&job, max(n_threads, 1))
    if not done:
        raise MemoryError
    return losses.base.sum(axis=0), None if shares is None else slopes.base.sum(axis=0)[:, :n]
