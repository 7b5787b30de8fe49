"""The winner search, sums of rows per unit and Kohonen's rule. See csrc/winner/api.h."""

import numpy as np

from cpython.buffer cimport PyBUF_SIMPLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t, uintptr_t

from fastrbm._native.runtime cimport Rows, check_memory, current_isa, round_up

METRICS = ("euclidean", "cosine", "manhattan")
NEIGHBORHOODS = ("gaussian", "round", "square", "diamond")
PANEL = C_PANEL
NO_WINNER = C_NO_WINNER
MAX_UNITS = 2**21  # float32 holds the sum of two units' numbers and marks

cdef object empty = np.empty, FLOAT = np.dtype(np.float32), DOUBLE = np.dtype(float)


cdef int require(bint holds, str what) except -1:
    if not holds:
        raise ValueError(f"The shape or content of {what} does not fit the rest.")
    return 0


class UnreadValues(Exception):
    """Rows that came without a summary need one: they may hold NaN, infinity or a huge value."""


cdef int check_pass(int status) except -1:
    if status == PASS_GAVE_UP:
        raise UnreadValues
    return check_memory(status != PASS_NO_MEMORY)


cdef bint all_within(const int64_t *numbers, int64_t n, int64_t low, int64_t stop) noexcept:
    cdef int64_t i
    for i in range(n):
        if not low <= numbers[i] < stop:
            return False
    return True


def aligned_empty(shape, dtype):
    """An array that starts on a cache line, so that no vector straddles two."""
    cdef int64_t n_bytes = np.dtype(dtype).itemsize
    for side in shape:
        n_bytes *= side
    space = np.empty(n_bytes + 64, np.uint8)
    return np.ndarray(shape, dtype, space, -<uintptr_t> start_of(space) & 63)


cdef void *start_of(array) except NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_SIMPLE)
    cdef void *start = view.buf
    PyBuffer_Release(&view)
    return start


cdef const double *weights_of(weights, Rows rows) except? NULL:
    if weights is None:
        return NULL
    require(weights.shape == (rows.view.n_rows,) and weights.dtype == DOUBLE, "the weights")
    return <double *> start_of(weights)


cpdef double scale_for(double spread) noexcept:
    """The power of two that brings `spread` to about 1."""
    cdef int exponent
    frexp(spread, &exponent)
    return ldexp(1, -max(exponent, -900))


cdef class Units:
    """A codebook, the rows that are to meet it, and its sketch, if one is drawn."""

    cdef Codebook codebook
    cdef Sketch sketch
    cdef Rows rows
    cdef int isa
    cdef bint unread
    cdef object units, dtype, space

    def __cinit__(self, Rows rows not None, units, metric, *_):
        cdef int64_t n_units = len(units), n_features = rows.view.n_columns
        require(0 < n_units <= MAX_UNITS and n_features > 0, "the units")
        require(units.shape == (n_units, n_features) and units.dtype == DOUBLE, "the units")
        self.rows, self.units, self.isa = rows, units, current_isa()
        self.unread = not (rows.is_sparse or rows.summary.n_nan or rows.summary.low < INFINITY)
        self.codebook = Codebook(
            METRICS.index(metric), n_units, n_features, <double *> start_of(units)
        )

    cdef view(self, void *start, shape, dtype):
        require(self.space is not None, "the sketch")
        return np.ndarray(shape, dtype, self.space, <char *> start - <char *> start_of(self.space))

    @property
    def centre(self):
        return self.view(self.sketch.frame.centre, self.codebook.n_features, DOUBLE)

    @property
    def points(self):
        return self.view(self.sketch.points, self.units.shape, self.dtype)

    @property
    def lengths(self):
        return self.view(self.sketch.lengths, self.codebook.n_units, self.dtype)

    @property
    def scale(self):
        return self.sketch.frame.scale

    cdef const SketchKernels *kernels(self, dtype) except NULL:
        if dtype is DOUBLE or dtype == DOUBLE:
            return sketch_kernels_double(self.isa)
        require(dtype is FLOAT or dtype == FLOAT, "the type")
        return sketch_kernels_float(self.isa)

    cdef double lay_out(self, dtype, bint in_panels, bint at_zero) except -1:
        """Make room for the sketch and place its centre. Returns a guess of the units' spread."""
        require(self.space is None, "the sketch")
        cdef int64_t n = self.codebook.n_features, size = dtype.itemsize
        cdef int64_t n_slots = round_up(self.codebook.n_units, C_PANEL)
        if in_panels:
            self.sketch.depth = round_up(n, 4)
        else:
            n_slots = round_up(n_slots + n_slots // 4, C_PANEL)  # for the centres of groups
        cdef int64_t point_bytes = n_slots * max(self.sketch.depth, n) * size
        self.dtype, self.space = dtype, empty(64 + point_bytes + n_slots * size + 8 * n, "B")
        cdef char *start = <char *> start_of(self.space)
        start += -<uintptr_t> start & 63
        self.sketch.points, self.sketch.lengths = start, start + point_bytes
        self.sketch.frame.centre = <double *> (start + point_bytes + n_slots * size)
        return winner_kernels(self.isa).place_centre(&self.codebook, &self.sketch.frame, at_zero)

    cdef int fill(self, double spread, double zoom, int n_threads) except -1:
        """Draw the sketch with `spread` at about `zoom`, and again if the guess was far too low."""
        cdef const SketchKernels *kernels = self.kernels(self.dtype)
        cdef bint done
        for last in (self.sketch.frame.normalize, True):
            self.sketch.frame.scale = 1 if self.sketch.frame.normalize else zoom * scale_for(spread)
            with nogil:
                done = kernels.fill_sketch(&self.codebook, &self.sketch, n_threads)
            check_memory(done)
            if last or (spread > 0 and self.sketch.longest < 2**20 * zoom):
                return 0
            spread = max(spread, abs(self.units - self.centre).max())

    cdef int draw(self, dtype, bint by_product, bint in_panels, bint sparse, int n_threads) except -1:
        """A sketch in which the score of a row tells its distance."""
        cdef int metric = self.codebook.metric
        require(metric != MANHATTAN or not by_product, "the metric")
        require(not sparse or (by_product and in_panels and self.rows.view.starts), "the rows")
        self.sketch.frame.normalize, self.sketch.sparse = metric == COSINE, sparse
        self.sketch.method = (
            BY_PRODUCT if by_product
            else BY_GAPS if metric == MANHATTAN
            else BY_OBSERVED_SQUARES if metric == EUCLIDEAN and self.rows.n_nan
            else BY_SQUARES
        )
        return self.fill(self.lay_out(dtype, in_panels, sparse), 1, n_threads)


cdef class Searcher(Units):
    """Finds winners, through the screen that `use_*` add."""

    cdef Screen screen
    cdef Arena arena
    cdef tuple buffers
    cdef readonly double error, weight  # of the rows so far that have a winner

    def __dealloc__(self):
        release(&self.arena)

    def use_sketch(self, bint by_product, bint in_panels, bint sparse, int n_threads):
        require(self.codebook.n_units > 1 and (by_product or self.codebook.metric != COSINE), "the map")
        self.draw(FLOAT, by_product, in_panels, sparse, n_threads)
        self.screen.sketch, self.screen.n_coordinates = self.sketch, self.codebook.n_features

    def use_panels(self, int n_threads):
        """Redraw a sketch that was drawn for a basis."""
        self.check_plain_sketch()
        self.space = None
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
            <uint32_t *> start_of(remainders), <float *> start_of(spares), n_threads,
        )
        basis[:], points[:, :rank], points[:, rank] = axes, coordinates, -spares
        self.buffers = points, basis, remainders
        self.screen.sketch.points, self.screen.basis = start_of(points), <float *> start_of(basis)
        self.screen.remainders = <uint32_t *> start_of(remainders)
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
        plain = self.screen.n_coordinates and not self.sketch.depth and self.buffers is None
        return require(plain, "the screen")

    cdef int match(self, Matches matches, int n_threads) except -1:
        self.rows.check_range(matches.start, matches.stop)
        cdef const Screen *screen = &self.screen if self.screen.n_coordinates else NULL
        with nogil:
            status = winner_kernels(self.isa).search(
                &self.rows.view, self.unread, &self.codebook, screen, &matches, n_threads
            )
        return check_pass(status)

    def search(self, int64_t start, int64_t[::1] winners not None, int n_threads):
        self.match(Matches(start, start + winners.shape[0], 1, &winners[0], NULL), n_threads)

    def add_errors(self, int64_t start, int64_t stop, weights, touching, int n_threads):
        """Add the rows' distances to their winners to `error` or, with a table of the units that
        are `touching`, 1 for each row whose two nearest do not."""
        cdef const double *row_weights = weights_of(weights, self.rows)
        cdef const int64_t[::1] keys = None, shifted_keys = None
        cdef const uint8_t[::1] touches = None
        cdef bint topographic = touching is not None
        if topographic:
            keys, shifted_keys, touches = touching
            require(keys.shape[0] == shifted_keys.shape[0] == self.codebook.n_units, "the grid")
        cdef int64_t i, place, n = stop - start
        space = empty(2 * n)
        cdef int64_t *winners = <int64_t *> start_of(space)
        cdef double *distances = NULL if topographic else <double *> (winners + n)
        self.match(Matches(start, stop, 1 + topographic, winners, distances), n_threads)

        cdef double weight, error, errors = self.error, all_weight = self.weight
        for i in range(n):  # in order, so that the sum does not depend on the cuts between calls
            if winners[i << topographic] == C_NO_WINNER:
                continue
            if not topographic:
                error = distances[i]
            elif winners[2 * i + 1] == C_NO_WINNER:  # a map of one unit
                error = 0
            else:
                place = shifted_keys[winners[2 * i]] - keys[winners[2 * i + 1]]
                error = not (0 <= place < touches.shape[0] and touches[place])
            weight = row_weights[start + i] if row_weights else 1
            errors += weight * error
            all_weight += weight
        self.error, self.weight = errors, all_weight


cdef class Ruler(Units):
    """Measures every distance."""

    def use_sketch(self, dtype, bint sparse, int n_threads):
        self.draw(dtype, sparse, True, sparse, n_threads)

    def measure(self, int64_t start, out, int n_threads):
        cdef int64_t stop = start + len(out)
        self.rows.check_range(start, stop)
        require(out.shape[1:] == (self.codebook.n_units,) and out.flags.carray, "the distances")
        require(self.space is None or self.dtype == out.dtype, "the distances")
        cdef const SketchKernels *kernels = self.kernels(out.dtype)
        cdef const Sketch *sketch = &self.sketch if self.sketch.depth else NULL
        cdef void *distances = start_of(out)
        with nogil:
            status = kernels.measure(
                &self.rows.view, self.unread, start, stop, &self.codebook, sketch, distances,
                n_threads,
            )
        check_pass(status)


def mean_distances(
    const double[:, ::1] units not None, metric, const int64_t[:, ::1] pairs not None, int n_threads
):
    """Each unit's mean distance to those that it is paired with, or 0."""
    cdef int64_t i, unit, n_units = units.shape[0], n_pairs = pairs.shape[0]
    require(pairs.shape[1] == 2 and all_within(&pairs[0, 0], 2 * n_pairs, 0, n_units), "the pairs")
    cdef Codebook codebook = Codebook(METRICS.index(metric), n_units, units.shape[1], &units[0, 0])
    result, counts, distances = np.zeros(n_units), np.zeros(n_units), empty(n_pairs + 1)
    cdef double *means = <double *> start_of(result)
    cdef double *count = <double *> start_of(counts)
    cdef double *distance = <double *> start_of(distances)
    with nogil:
        winner_kernels(current_isa()).measure_pairs(
            &codebook, &pairs[0, 0], n_pairs, distance, n_threads
        )
    for i in range(2 * n_pairs):
        unit = pairs[i >> 1, i & 1]
        means[unit] += distance[i >> 1]
        count[unit] += 1
    for unit in range(n_units):
        means[unit] /= max(count[unit], 1)
    return result


def sum_rows(
    Rows rows not None,
    int64_t start,
    int64_t[::1] winners not None,
    weights,
    double[:, ::1] totals not None,
    double[:, ::1] counts not None,
    int n_threads,
):
    cdef int64_t n = rows.view.n_columns
    rows.check_range(start, start + len(winners))
    require(all_within(&winners[0], len(winners), NO_WINNER, len(totals)), "the winners")
    require(totals.shape[1] == n and len(counts) == len(totals), "the totals")
    require(counts.shape[1] == n or (counts.shape[1] == 1 and not rows.n_nan), "the counts")
    cdef const double *row_weights = weights_of(weights, rows)
    cdef Matches matches = Matches(start, start + len(winners), 1, &winners[0], NULL)
    cdef UnitSums sums = UnitSums(len(totals), counts.shape[1] == n, &totals[0, 0], &counts[0, 0])
    with nogil:
        done = winner_kernels(current_isa()).sum_rows(
            &rows.view, &matches, row_weights, &sums, n_threads
        )
    check_memory(done)


def take_means(
    double[:, ::1] totals not None,
    double[:, ::1] counts not None,
    const double[:, ::1] old not None,
    int n_threads,
):
    """Divide the totals by their counts. Where those are nearly 0, take the `old` values."""
    cdef int64_t n_units = totals.shape[0], n = totals.shape[1]
    require(old.shape[0] == counts.shape[0] == n_units and old.shape[1] == n, "the units")
    require(counts.shape[1] in (1, n), "the counts")
    cdef UnitSums sums = UnitSums(n_units, counts.shape[1] == n, &totals[0, 0], &counts[0, 0])
    cdef Codebook codebook = Codebook(EUCLIDEAN, n_units, n, &old[0, 0])
    with nogil:
        winner_kernels(current_isa()).take_means(&sums, &codebook, n_threads)


def framed(Rows rows not None, double[::1] centre not None, double scale, int n_threads):
    """(rows - centre) * scale as float32, for dense rows."""
    cdef int64_t n = rows.view.n_columns
    require(centre.shape[0] == n > 0 and not rows.view.starts, "the rows")
    result = empty((rows.view.n_rows, round_up(n, C_PANEL)), FLOAT)
    cdef float *out = <float *> start_of(result)
    cdef Frame frame = Frame(False, &centre[0], scale)
    with nogil:
        done = winner_kernels(current_isa()).frame_rows(&rows.view, frame, out, n_threads)
    check_memory(done)
    return result[:, :n]


def smooth(
    double[:, ::1] values not None,
    const double[:, :, :, ::1] across not None,
    const double[:, ::1] down not None,
    int n_threads,
):
    """Replace `values`, a row per unit, by their sums weighted with h = across x down."""
    cdef Blur blur = Blur(len(down), across.shape[2], len(across), &across[0, 0, 0, 0], &down[0, 0])
    require(across.shape[1] == blur.n_kinds > 0 and across.shape[3] == blur.n_columns, "across")
    require(down.shape[1] == blur.n_rows and len(values) == blur.n_rows * blur.n_columns, "down")
    require(values.shape[1] > 0, "the values")
    with nogil:
        done = winner_kernels(current_isa()).smooth(&blur, &values[0, 0], values.shape[1], n_threads)
    check_memory(done)


cdef class OnlineTrainer(Units):
    """Applies Kohonen's rule to a float32 sketch of the units."""

    cdef OnlineMap map

    def __cinit__(self, Rows rows not None, units, metric, neighborhood, grid, int n_threads):
        cdef int32_t n_rows = grid.shape[0], n_columns = grid.shape[1]
        require(n_rows > 0 and <int64_t> n_rows * n_columns == self.codebook.n_units, "the grid")
        self.sketch.method = BY_SQUARES
        cdef double spread = self.lay_out(FLOAT, True, self.codebook.metric == COSINE)
        cdef double low = rows.low, high = rows.high, centre
        for centre in self.sketch.frame.centre[: self.codebook.n_features]:
            spread = max(spread, high - centre, centre - low)  # the units will follow the rows
        self.fill(spread, 2**30, n_threads)  # so that gaps far under the spread can be squared
        self.map = OnlineMap(
            metric=self.codebook.metric,
            neighborhood=NEIGHBORHOODS.index(neighborhood),
            n_units=self.codebook.n_units,
            sketch=self.sketch,
            n_rows=n_rows,
            n_columns=n_columns,
            row_shift=grid.row_shift,
            row_height=grid.row_height,
            toroidal=grid.toroidal,
        )

    def run(
        self,
        const int64_t[::1] order not None,
        const double[::1] rates not None,
        const double[::1] radii not None,
        int n_threads,
    ):
        require(len(order) == len(rates) == len(radii), "the schedule")
        require(all_within(&order[0], len(order), 0, self.rows.view.n_rows), "the order")
        cdef Steps steps = Steps(len(order), &order[0], &rates[0], &radii[0], self.rows.n_nan > 0)
        with nogil:
            done = winner_kernels(self.isa).train_online(
                &self.rows.view, &self.map, &steps, n_threads
            )
        check_memory(done)

    def trained_units(self, int n_threads):
        cdef double[:, ::1] units = np.empty((self.codebook.n_units, self.codebook.n_features))
        with nogil:
            winner_kernels(self.isa).read_sketch(
                &self.sketch, units.shape[0], units.shape[1], &units[0, 0], n_threads
            )
        return units.base
