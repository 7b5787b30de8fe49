"""Independent draws, and sums over them. Points are (n, dim), and lie coordinate by coordinate."""

import numpy as np

from libc.stdint cimport int64_t, uint64_t

from fastrbm._native.runtime cimport current_isa


cdef extern from "variates/api.h" nogil:
    enum:
        C_N_COPIES "N_COPIES"
        TABLE_NOT_RISING, TABLE_NO_DENSITY

    ctypedef struct Points:
        double *values
        int64_t n_dims, n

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
        void fill_normal(uint64_t, const double *, const double *, Points, double *) noexcept nogil
        void fill_sobol(
            uint64_t, const double *, const double *, const double *, Points
        ) noexcept nogil
        void fill_congruential(Congruence, uint64_t, uint64_t *, int64_t) noexcept nogil
        int64_t accept(
            uint64_t, Points, const double *, double, const double *, double *, int64_t
        ) noexcept nogil
        void make_guide(Guide *) noexcept nogil
        bint count(Guide, const double *, int64_t, int64_t *, int) noexcept nogil
        int integrate_table(Table) noexcept nogil
        void invert_table(Table, Guide, double *, int64_t) noexcept nogil
        Spread add_to_spread(Spread, int64_t, const double *, int64_t) noexcept nogil

    const VariateKernels *variate_kernels(int)


N_COPIES = C_N_COPIES

cdef object empty = np.empty


cdef const VariateKernels *kernels() noexcept nogil:
    return variate_kernels(current_isa())


cdef object new_points(Points *points, int64_t n, int64_t n_dims, int64_t n_dims_too):
    if n < 1 or n_dims < 1 or n_dims != n_dims_too:
        raise ValueError(f"There are no {n} points of {n_dims} and {n_dims_too} coordinates.")
    array = empty((n_dims, n))
    cdef double[:, ::1] values = array
    points[0] = Points(&values[0, 0], n_dims, n)
    return array.T


def fill_uniform(uint64_t key, double[::1] numbers not None):
    """Uniform numbers that are never 0 and never 1."""
    kernels().fill_uniform(key, &numbers[0], numbers.shape[0])


def in_box(
    uint64_t key, int64_t n, const double[::1] low not None, const double[::1] high not None
):
    """Uniform points."""
    cdef Points points
    array = new_points(&points, n, low.shape[0], high.shape[0])
    kernels().fill_box(key, &low[0], &high[0], points)
    return array


def normal(
    uint64_t key, int64_t n, const double[::1] means not None, const double[::1] deviations not None
):
    """Points with independent normal coordinates, and the density at each."""
    cdef Points points
    array, densities = new_points(&points, n, means.shape[0], deviations.shape[0]), empty(n)
    cdef double[::1] out = densities
    kernels().fill_normal(key, &means[0], &deviations[0], points, &out[0])
    return array, densities


def sobol_copies(
    uint64_t key,
    const double[:, ::1] sequence not None,
    const double[::1] low not None,
    const double[::1] high not None,
):
    """N_COPIES random copies, one after the other, of a stretch of the plain Sobol' sequence."""
    cdef Points points
    if low.shape[0] != high.shape[0]:
        raise ValueError("The corners of the box do not match.")
    array = new_points(&points, C_N_COPIES * sequence.shape[0], sequence.shape[1], low.shape[0])
    kernels().fill_sobol(key, &sequence[0, 0], &low[0], &high[0], points)
    return array


def fill_congruential(multiplier, increment, modulus, state, uint64_t[::1] states not None):
    """The states after `state`, for a modulus that divides 2^64 or is below 2^32."""
    cdef Congruence rule = Congruence(multiplier, increment, 0 if modulus == 2**64 else modulus)
    kernels().fill_congruential(rule, state, &states[0], states.shape[0])


def accept(
    uint64_t key,
    const double[::1, :] points not None,
    const double[::1] values not None,
    double height,
    const double[::1] densities,
    double[:, ::1] rows not None,
):
    """Fill `rows` by rejection. Returns how many, or -1 if a value is not within the envelope."""
    cdef int64_t n = points.shape[0]
    cdef const double *envelope = NULL
    if densities is not None:
        envelope = &densities[0]
    if (n, points.shape[1]) != (values.shape[0], rows.shape[1]) or (
        envelope and densities.shape[0] != n
    ):
        raise ValueError("The values or the rows do not fit the points.")
    cdef Points all_points = Points(<double *> &points[0, 0], points.shape[1], n)
    return kernels().accept(
        key, all_points, &values[0], height, envelope, &rows[0, 0], rows.shape[0]
    )


cdef class Bins:
    """The bins between rising `edges`, made ready for `n_values` to be found in them."""

    cdef Guide guide
    cdef const double[::1] edges
    cdef int64_t[::1] before

    def __cinit__(self, const double[::1] edges not None, int64_t n_values):
        if not edges.shape[0]:
            raise ValueError("Bins need an edge.")
        self.guide.n_edges = edges.shape[0]
        self.guide.n_slots = max(1, min(n_values, 8 * edges.shape[0]))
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

    def __call__(self, levels):
        """Overwrites the levels."""
        cdef double[::1] numbers = levels
        kernels().invert_table(self.table, self.cells.guide, &numbers[0], numbers.shape[0])
        return levels


def add_to_spreads(earlier, int64_t n_earlier, const double[:, ::1] rows not None):
    """Each row's `Spread` as three numbers, together with the `earlier` values."""
    result = earlier.copy()
    cdef double[:, ::1] spreads = result
    if not rows.shape[1] or (spreads.shape[0], spreads.shape[1]) != (rows.shape[0], 3):
        raise ValueError(f"{rows.shape[0]} values a point follow {spreads.shape[0]} a point.")
    cdef Spread *out = <Spread *> &spreads[0, 0]
    cdef Py_ssize_t row
    for row in range(rows.shape[0]):
        out[row] = kernels().add_to_spread(out[row], n_earlier, &rows[row, 0], rows.shape[1])
    return result
