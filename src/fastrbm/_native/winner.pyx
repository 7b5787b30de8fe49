"""The nearest units of a map, and the distances to them. See csrc/winner/api.h."""

import numpy as np

from libc.math cimport INFINITY
from libc.stdint cimport int64_t, uint8_t, uint32_t

from fastrbm._native.runtime cimport Rows, check_memory, current_isa, data_of
from fastrbm._native.runtime cimport has_layout, round_up
from fastrbm._native.sketch cimport BY_PRODUCT, C_PANEL, COSINE, IN_PANELS, IN_ROWS, IN_WORDS
from fastrbm._native.sketch cimport Units, all_within, check_units, codebook_of, require
from fastrbm._native.sketch cimport weights_of

from fastrbm._native.sketch import aligned_empty

NO_WINNER = C_NO_WINNER

cdef object empty = np.empty, FLOAT = np.dtype(np.float32), DOUBLE = np.dtype(float)
cdef object LONG = np.dtype(np.int64), BOOL = np.dtype(bool)


class UnreadValues(Exception):
    """Rows that came without a summary need one: they may hold NaN, infinity or a huge value."""


cdef int check_pass(int status) except -1:
    if status == PASS_GAVE_UP:
        raise UnreadValues
    return check_memory(status != PASS_NO_MEMORY)


cdef bint are_unread(Rows rows) noexcept nogil:
    return rows.view.starts == NULL and rows.summary.n_nan == 0 and rows.summary.low == INFINITY


cdef class Neighbors:
    """Which units of a grid touch: those with True at `shifted_keys[first] - keys[second]`."""

    cdef Touching touching
    cdef readonly object keys, shifted_keys, touches

    def __cinit__(self, keys, shifted_keys, touches):
        require(has_layout(keys, (None,), LONG) and has_layout(touches, (None,), BOOL), "the grid")
        require(has_layout(shifted_keys, keys.shape, LONG), "the grid")
        self.keys, self.shifted_keys, self.touches = keys, shifted_keys, touches
        self.touching.keys = <int64_t *> data_of(keys)
        self.touching.shifted_keys = <int64_t *> data_of(shifted_keys)
        self.touching.touches, self.touching.size = <uint8_t *> data_of(touches), len(touches)


cdef class Searcher(Units):
    """Finds winners, through the screen that `use_*` add."""

    cdef Screen screen
    cdef Arena arena
    cdef tuple buffers
    cdef Errors errors

    def __dealloc__(self):
        release(&self.arena)

    def use_sketch(self, bint by_product, bint by_runs, bint sparse, int n_threads):
        """`by_runs` of features suits wide rows. Otherwise a basis or groups may be added."""
        require(self.codebook.n_units > 1, "the map")
        require(by_product or self.codebook.metric != COSINE, "the metric")
        cdef int layout = IN_WORDS if by_product and not sparse else IN_PANELS
        self.draw(FLOAT, by_product, layout if by_runs else IN_ROWS, sparse, n_threads)
        self.screen.sketch, self.screen.n_coordinates = self.sketch, self.codebook.n_features

    def use_runs(self, int n_threads):
        """Redraw a sketch that was drawn for a basis."""
        self.check_plain_sketch()
        self.space, self.screen.n_coordinates = None, 0
        self.use_sketch(self.sketch.method == BY_PRODUCT, True, False, n_threads)

    def use_basis(self, axes, coordinates, const float[:, ::1] in_basis not None, int n_threads):
        """Screen by the points' `coordinates` on some `axes`, which add up to `in_basis`."""
        cdef int64_t n_units = self.codebook.n_units, n = self.codebook.n_features
        cdef int64_t rank = axes.shape[1]
        self.check_plain_sketch()
        require(rank > 0 and rank % C_PANEL == 0 and self.sketch.method == BY_PRODUCT, "the basis")
        require(in_basis.shape[0] == n_units and in_basis.shape[1] == n, "the points")
        points, basis = empty((n_units, rank + 1), FLOAT), aligned_empty((n, rank), FLOAT)
        remainders = aligned_empty((n_units, round_up(n, 2 * C_PANEL) // 2), np.uint32)
        spares = empty(n_units, FLOAT)
        winner_kernels(self.isa).pack_remainders(
            <float *> self.sketch.points, &in_basis[0, 0], n_units, n,
            <uint32_t *> data_of(remainders), <float *> data_of(spares), n_threads,
        )
        basis[:], points[:, :rank], points[:, rank] = axes, coordinates, -spares
        self.buffers = points, basis, remainders
        self.screen.sketch.points, self.screen.basis = data_of(points), <float *> data_of(basis)
        self.screen.remainders = <uint32_t *> data_of(remainders)
        self.screen.rank, self.screen.n_coordinates = rank, rank + 1

    def use_groups(self, int n_threads):
        self.check_plain_sketch()
        self.buffers = ()
        cdef bint has_nan = self.rows.n_nan > 0 and self.sketch.method != BY_PRODUCT
        with nogil:
            done = winner_kernels(self.isa).group_units(
                &self.screen, self.codebook.n_units, has_nan, &self.arena, n_threads
            )
        check_memory(done)

    cdef int check_plain_sketch(self) except -1:
        plain = self.screen.n_coordinates and self.sketch.layout == IN_ROWS
        return require(plain and self.buffers is None, "the screen")

    cdef int match(self, Matches matches, int n_threads) except -1:
        if not are_unread(self.rows):
            self.check_finite()
        cdef const Screen *screen = &self.screen if self.screen.n_coordinates else NULL
        with nogil:
            status = winner_kernels(self.isa).search(
                &self.rows.view, are_unread(self.rows), &self.codebook, screen, &matches, n_threads
            )
        return check_pass(status)

    def search(self, int64_t start, int64_t stop, winners, int64_t place, int n_threads):
        """Write the winners of these rows from `winners[place]` on."""
        self.rows.check_range(start, stop)
        fits = has_layout(winners, (None,), LONG) and winners.flags.writeable
        require(fits and 0 <= place <= len(winners) - (stop - start), "the winners")
        self.match(Matches(start, stop, 1, <int64_t *> data_of(winners) + place, NULL), n_threads)

    def add_errors(self, int64_t start, int64_t stop, weights, Neighbors neighbors, int n_threads):
        """Add the rows' distances to their winners or, with `neighbors`, 1 for each row whose two
        nearest units do not touch. Returns that sum and the weight of all rows so far."""
        self.rows.check_range(start, stop)
        require(neighbors is None or len(neighbors.keys) == self.codebook.n_units, "the grid")
        cdef const Touching *touching = NULL if neighbors is None else &neighbors.touching
        cdef const double *row_weights = weights_of(weights, self.rows)
        space = empty(2 * (stop - start))
        cdef int64_t *winners = <int64_t *> data_of(space)
        cdef double *distances = NULL if touching else <double *> (winners + stop - start)
        cdef Matches matches = Matches(start, stop, 2 if touching else 1, winners, distances)
        self.match(matches, n_threads)
        with nogil:
            winner_kernels(self.isa).add_errors(
                &matches, touching, row_weights, &self.errors, n_threads
            )
        return self.errors.error, self.errors.weight


cdef class Ruler(Units):
    """Measures every distance."""

    def use_sketch(self, dtype, bint by_product, bint sparse, int n_threads):
        self.draw(dtype, by_product, IN_PANELS, sparse, n_threads)

    def measure(self, int64_t start, int64_t stop, out, int n_threads):
        """Fill in these rows of `out`. Returns how many distances the sketch could not tell."""
        self.rows.check_range(start, stop)
        if not are_unread(self.rows):
            self.check_finite()
        dtype = out.dtype if self.space is None else self.dtype
        cdef bint wide = dtype == DOUBLE
        shape = self.rows.view.n_rows, self.codebook.n_units
        fits = has_layout(out, shape, DOUBLE if wide else FLOAT) and out.flags.writeable
        require(fits, "the distances")
        cdef const Sketch *sketch = NULL if self.space is None else &self.sketch
        cdef int64_t n_redone = 0
        cdef char *distances = <char *> data_of(out) + start * self.codebook.n_units * (4 << wide)
        with nogil:
            status = (ruler_kernels_double if wide else ruler_kernels_float)(self.isa).measure(
                &self.rows.view, are_unread(self.rows), start, stop, &self.codebook, sketch,
                distances, &n_redone, n_threads,
            )
        check_pass(status)
        return n_redone


def mean_distances(units, metric, pairs, int n_threads):
    """Each unit's mean distance to those that it is paired with, or 0."""
    cdef Codebook codebook = codebook_of(units, metric)
    cdef int64_t n_pairs = len(pairs)
    require(not n_pairs or has_layout(pairs, (None, 2), LONG), "the pairs")
    cdef const int64_t *numbers = <int64_t *> data_of(pairs)
    require(all_within(numbers, 2 * n_pairs, 0, codebook.n_units), "the pairs")
    result = empty(codebook.n_units)
    cdef double *means = <double *> data_of(result)
    cdef c_bool are_finite = False
    with nogil:
        done = winner_kernels(current_isa()).mean_distances(
            &codebook, numbers, n_pairs, means, &are_finite, n_threads
        )
    check_memory(done)
    if not (are_finite and n_pairs):
        check_units(units)
    return result
