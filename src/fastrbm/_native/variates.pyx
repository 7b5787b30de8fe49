"""Independent draws, and sums over them. Points are (n, dim), and lie coordinate by coordinate."""

import numpy as np

from cpython.exc cimport PyErr_CheckSignals
from libc.stdint cimport int64_t, uint64_t

from fastrbm._native.arrays cimport to_fill, to_read, to_write
from fastrbm._native.box cimport check_bounds
from fastrbm._native.runtime cimport current_isa


cdef extern from "variates/api.h" nogil:
    enum:
        C_N_COPIES "N_COPIES"
        TABLE_NOT_RISING, TABLE_NO_DENSITY

    ctypedef struct Points:
        double *values
        int64_t n_dims, n

    ctypedef struct Bell:
        double freedom
        const double *centres
        const double *scales

    ctypedef struct Spread:
        double mean, norm, largest

    ctypedef struct Guide:
        const double *edges
        int64_t n_edges, n_slots
        int64_t *before

    ctypedef struct Table:
        const double *x
        const double *density
        int64_t n_cells
        double *areas

    ctypedef struct Congruence:
        uint64_t multiplier, increment, modulus

    ctypedef struct VariateKernels:
        void fill_uniform(uint64_t, double *, int64_t) noexcept nogil
        void fill_box(uint64_t, const double *, const double *, Points) noexcept nogil
        void fill_student(uint64_t, Bell, Points, double *, int) noexcept nogil
        void fill_sobol(
            uint64_t, const double *, const double *, const double *, Points
        ) noexcept nogil
        uint64_t fill_congruential(Congruence, uint64_t, uint64_t *, int64_t, bint) noexcept nogil
        int64_t accept(
            uint64_t, Points, const double *, double, const double *, double *, int64_t
        ) noexcept nogil
        void make_guide(Guide *) noexcept nogil
        bint count(Guide, const double *, int64_t, int64_t *, int) noexcept nogil
        int integrate_table(Table) noexcept nogil
        void invert_table(Table, Guide, double *, int64_t, int) noexcept nogil
        Spread add_to_spread(Spread, int64_t, const double *, int64_t) noexcept nogil
        bint sum_copies(const double *, int64_t, double, double *) noexcept nogil

    const VariateKernels *variate_kernels(int)


N_COPIES = C_N_COPIES

cdef enum:
    C_BLOCK = 1 << 15  # numbers handled at a time: enough to hide a call's cost, few for the cache
    MIN_TRIED = 1024  # proposals: even for one draw, enough to test the envelope
    MAX_FUTILE = 10_000_000  # proposals, none of them accepted

BLOCK = C_BLOCK

cdef object empty = np.empty


cdef const VariateKernels *kernels() noexcept nogil:
    return variate_kernels(current_isa())


cdef object new_points(Points *points, int64_t n, int64_t n_dims):
    if n < 1 or n_dims < 1:
        raise ValueError(f"There are no {n} points of {n_dims} coordinates.")
    array = empty((n_dims, n))
    points[0] = Points(to_fill(array), n_dims, n)
    return array.T


def fill_uniform(uint64_t key, numbers):
    """Uniform numbers that are never 0 and never 1."""
    kernels().fill_uniform(key, to_write(numbers, len(numbers)), len(numbers))


cdef class Box:
    """Uniform points within the user's bounds, best drawn a `block` at a time."""

    cdef readonly object low, high
    cdef readonly int64_t n_dims, block
    cdef readonly double volume
    cdef const double *starts
    cdef const double *stops

    def __cinit__(self, bounds):
        self.low, self.high = check_bounds(bounds, None, True)
        self.n_dims, self.starts, self.stops = len(self.low), to_fill(self.low), to_fill(self.high)
        self.block = max(1, C_BLOCK // self.n_dims)
        self.volume = 1
        for dim in range(self.n_dims):
            self.volume *= self.stops[dim] - self.starts[dim]

    def draw(self, int64_t n, keys):
        """The points, and None for their densities."""
        cdef Points points
        return self.fill(&points, n, keys), None

    cdef fill(self, Points *points, int64_t n, keys):
        array = new_points(points, n, self.n_dims)
        kernels().fill_box(keys.draw(), self.starts, self.stops, points[0])
        return array


def student(uint64_t key, int64_t n, double freedom, centres, scales, int n_threads):
    """Points with independent coordinates from Student's t or a normal, and the density at each."""
    cdef Points points
    cdef int64_t n_dims = len(centres)
    array, densities = new_points(&points, n, n_dims), empty(n)
    cdef Bell bell = Bell(freedom, to_read(centres, n_dims), to_read(scales, n_dims))
    kernels().fill_student(key, bell, points, to_fill(densities), n_threads)
    return array, densities


def sobol_copies(uint64_t key, sequence, low, high):
    """N_COPIES random copies, one after the other, of a stretch of the plain Sobol' sequence."""
    cdef Points points
    cdef int64_t n = len(sequence), n_dims = len(low)
    array = new_points(&points, C_N_COPIES * n, n_dims)
    kernels().fill_sobol(
        key, to_read(sequence, n, n_dims), to_read(low, n_dims), to_read(high, n_dims), points
    )
    return array


def fill_congruential(multiplier, increment, modulus, state, out):
    """Fill `out` with the states after `state`, and return the last. A float64 array gets each
    over the modulus, if that is at most 2^52. It must divide 2^64, or be below 2^32.
    """
    cdef bint as_shares = out.dtype.kind == "f"
    cdef int64_t n = len(out)
    if not n or out.nbytes != 8 * n or out.dtype.kind not in "uf":
        raise ValueError("States need 8 bytes each.")
    cdef Congruence rule = Congruence(multiplier, increment, 0 if modulus == 2**64 else modulus)
    return kernels().fill_congruential(rule, state, <uint64_t *> to_fill(out), n, as_shares)


cdef class Rejection:
    """Room for `n` draws from the points of `source`, of which `n_accepted` are made so far."""

    cdef readonly object draws
    cdef readonly int64_t n_accepted
    cdef object source
    cdef int64_t n, n_dims
    cdef double *rows

    def __cinit__(self, int64_t n, source):
        self.n, self.n_dims, self.source = n, source.n_dims, source
        self.draws = empty(n) if self.n_dims == 1 else empty((n, self.n_dims))
        self.rows = to_fill(self.draws)

    def run(self, density, double height, keys):
        """Returns None, or the points, values and densities of a round that broke the envelope."""
        cdef int64_t n_dims = self.n_dims, block = self.source.block, n_tried = 0, size, n_new
        cdef const double *envelope = NULL
        cdef double needed
        cdef Points tried
        while self.n_accepted < self.n:
            if n_tried >= MAX_FUTILE and not self.n_accepted:
                raise ValueError(
                    f"None of {n_tried:,} points was accepted: the envelope is too wide."
                )
            needed = (self.n - self.n_accepted) * (n_tried + 1.0) / (self.n_accepted + 1)
            size = <int64_t> min(block, max(MIN_TRIED, 1.1 * needed))
            n_tried += size
            if isinstance(self.source, Box):
                points, densities = (<Box> self.source).fill(&tried, size, keys), None
            else:
                points, densities = self.source.draw(size, keys)
                size = len(points)
                if not size:
                    continue
                tried = Points(<double *> to_read(points.T, n_dims, size), n_dims, size)
                envelope = to_read(densities, size)
            values = density(points)
            n_new = kernels().accept(
                keys.draw(),
                tried,
                to_read(values, size),
                height,
                envelope,
                self.rows + self.n_accepted * n_dims,
                self.n - self.n_accepted,
            )
            if n_new < 0:
                return points, values, densities
            self.n_accepted += n_new
            PyErr_CheckSignals()


cdef class Bins:
    """The bins between rising `edges`, made ready for `n_values` to be found in them."""

    cdef Guide guide
    cdef const double[::1] edges
    cdef int64_t[::1] before

    def __cinit__(self, const double[::1] edges not None, int64_t n_values):
        if not edges.shape[0]:
            raise ValueError("Bins need an edge.")
        self.guide.n_edges = edges.shape[0]
        self.guide.n_slots = max(1, min(n_values, 8 * edges.shape[0], 1 << 30))
        self.edges, self.before = edges, empty(self.guide.n_slots + 1, np.int64)
        self.guide.edges, self.guide.before = &edges[0], &self.before[0]
        kernels().make_guide(&self.guide)

    def count(self, const double[::1] values not None, int n_threads):
        """How many values have 0, 1, 2, ... edges below them."""
        result = np.zeros(self.guide.n_edges + 1, np.int64)
        cdef int64_t[::1] counts = result
        cdef bint done
        with nogil:
            done = kernels().count(self.guide, &values[0], values.shape[0], &counts[0], n_threads)
        if not done:
            raise MemoryError
        return result


cdef class Quantiles:
    """Those of a density that is linear between the `x`, made ready for `n_levels`."""

    cdef Table table
    cdef Bins cells
    cdef const double[::1] x, density

    def __cinit__(
        self, const double[::1] x not None, const double[::1] density not None, int64_t n_levels
    ):
        cdef double[::1] areas = empty(x.shape[0])
        cdef int status = TABLE_NOT_RISING
        self.x, self.density = x, density
        if 2 <= x.shape[0] == density.shape[0]:
            self.table = Table(&x[0], &density[0], x.shape[0] - 1, &areas[0])
            status = kernels().integrate_table(self.table)
        if status == TABLE_NOT_RISING:
            raise ValueError("x must have two values or more, each above the one before.")
        if status == TABLE_NO_DENSITY:
            raise ValueError("density must be positive somewhere, and negative nowhere.")
        self.cells = Bins(areas, n_levels)

    def __call__(self, levels, int n_threads):
        """Overwrites the levels."""
        cdef int64_t n = len(levels)
        kernels().invert_table(self.table, self.cells.guide, to_write(levels, n), n, n_threads)
        return levels


def add_to_spreads(earlier, int64_t n_earlier, rows):
    """Each row's `Spread` as three numbers, together with the `earlier` values."""
    cdef int64_t n_rows, n, row
    n_rows, n = rows.shape
    if not n or n_rows != len(earlier):
        raise ValueError(f"{n_rows} values a point follow {len(earlier)} a point.")
    result = earlier.copy()
    cdef Spread *out = <Spread *> to_write(result, n_rows, 3)
    cdef const double *values = to_read(rows, n_rows, n)
    for row in range(n_rows):
        out[row] = kernels().add_to_spread(out[row], n_earlier, values + row * n, n)
    return result


def sum_copies(values, origin):
    """Of N_COPIES runs of (n,) or (n, k) values: their sums less `origin`, and whether a value
    equals the one at its place in the next run.
    """
    cdef int64_t n = len(values) // C_N_COPIES, column
    columns = np.ascontiguousarray(values.reshape(C_N_COPIES * n, -1).T)
    cdef const double *start = to_read(columns, len(columns), C_N_COPIES * n)
    sums, have_steps = empty((len(columns), C_N_COPIES)), []
    for column in range(len(columns)):
        have_steps.append(kernels().sum_copies(
            start + column * C_N_COPIES * n, n, origin.flat[column],
            to_fill(sums) + column * C_N_COPIES,
        ))
    return (sums.T, np.array(have_steps)) if values.ndim > 1 else (sums[0], have_steps[0])
