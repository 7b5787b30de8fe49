"""The winner search, sums of rows per unit and Kohonen's rule. See csrc/winner/api.h."""

import numpy as np

from libc.stdint cimport int32_t, int64_t, uint32_t

from fastrbm._native.runtime cimport Rows, RowView, current_isa


cdef extern from "winner/api.h" nogil:
    enum: C_PANEL "PANEL"
    enum: C_SPARSE_RUN "SPARSE_RUN"
    enum: C_NO_WINNER "NO_WINNER"

    ctypedef struct Codebook:
        int metric
        int64_t n_units, n_features
        const double *units

    ctypedef struct Frame:
        const double *centre
        double scale

    ctypedef struct Screen:
        Frame frame
        bint by_product
        int64_t n_coordinates, rank, n_pivots
        const float *points
        const float *lengths
        float longest
        const float *basis
        const float *columns
        const uint32_t *remainders
        const int32_t *pivots
        const int32_t *orders
        const float *spans

    ctypedef struct Matches:
        int64_t start, stop
        int n_best
        int64_t *winners
        double *distances

    ctypedef struct UnitSums:
        int64_t n_units
        bint by_feature
        double *totals
        double *counts

    ctypedef struct OnlineMap:
        int metric, neighborhood
        int64_t n_units, depth
        Frame frame
        float *panels
        int64_t n_rows, n_columns
        float row_shift, row_height
        bint toroidal

    ctypedef struct Steps:
        int64_t n_steps
        const int64_t *order
        const double *rates
        const double *radii
        bint has_nan

    ctypedef struct WinnerKernels:
        bint (*search)(
            const RowView *, const Codebook *, const Screen *, const Matches *, int
        ) noexcept nogil
        bint (*measure)(
            const RowView *, int64_t, int64_t, const Codebook *, double *, int
        ) noexcept nogil
        bint (*sum_rows)(
            const RowView *, const Matches *, const double *, const UnitSums *, int
        ) noexcept nogil
        bint (*train_online)(const RowView *, const OnlineMap *, const Steps *, int) noexcept nogil

    const WinnerKernels *winner_kernels(int)


METRICS = ("euclidean", "cosine", "manhattan")
NEIGHBORHOODS = ("gaussian", "round", "square", "diamond")
PANEL = C_PANEL
SPARSE_RUN = C_SPARSE_RUN
NO_WINNER = C_NO_WINNER
MAX_UNITS = 2**22  # float32 holds a unit's number


cdef int require(bint holds, str what) except -1:
    if not holds:
        raise ValueError(f"The shape or content of {what} does not fit the rest.")
    return 0


cdef int check_memory(bint sufficed) except -1:
    if not sufficed:
        raise MemoryError("There is no room for the work space of the map.")
    return 0


cdef bint all_within(numbers, int64_t low, int64_t stop) except -1:
    numbers = np.asarray(numbers)
    return low <= numbers.min() and numbers.max() < stop


cdef class Searcher:
    """A codebook, and the screen that `use_*` add to it."""

    cdef Codebook codebook
    cdef Screen screen
    cdef list buffers

    def __cinit__(self, const double[:, ::1] units not None, metric):
        require(0 < units.shape[0] <= MAX_UNITS and units.shape[1] > 0, "the codebook")
        self.buffers = [units]
        self.codebook = Codebook(METRICS.index(metric), len(units), units.shape[1], &units[0, 0])

    def use_screen(
        self,
        const double[::1] centre not None,
        double scale,
        const float[:, ::1] points not None,
        const float[::1] lengths,
        const float[:, ::1] basis=None,
        const uint32_t[:, ::1] remainders=None,
    ):
        cdef int64_t n_units = self.codebook.n_units, n = self.codebook.n_features
        cdef int64_t rank = 0 if basis is None else basis.shape[1]
        require(not self.screen.frame.centre and n_units > 1 and len(centre) == n, "the centre")
        require(len(points) == n_units and points.shape[1] == (rank + 1 if rank else n), "points")
        require(lengths is None or len(lengths) == n_units, "the lengths")
        if rank:
            require(len(basis) == n and rank % C_PANEL == 0 and lengths is not None, "the basis")
            n_words = (n + 2 * C_PANEL - 1) // (2 * C_PANEL) * C_PANEL
            require(np.shape(remainders) == (n_units, n_words), "the remainders")
            self.screen.basis, self.screen.remainders = &basis[0, 0], &remainders[0, 0]
        if lengths is not None:
            self.screen.by_product, self.screen.lengths = True, &lengths[0]
            self.screen.longest = np.sqrt(np.max(lengths))
        self.buffers += [centre, points, lengths, basis, remainders]
        self.screen.frame = Frame(&centre[0], scale)
        self.screen.rank, self.screen.n_coordinates = rank, points.shape[1]
        self.screen.points = &points[0, 0]

    def use_columns(
        self, double scale, const float[:, ::1] columns not None, const float[::1] lengths not None
    ):
        cdef int64_t n_units = self.codebook.n_units, n = self.codebook.n_features
        cdef int64_t n_slots = (n_units + C_SPARSE_RUN - 1) // C_SPARSE_RUN * C_SPARSE_RUN
        require(not self.screen.frame.centre and n_units > 1, "the screen")
        require(np.shape(columns) == (n, n_slots) and len(lengths) == n_slots, "the columns")
        cdef const double[::1] centre = np.zeros(n)
        self.buffers += [centre, columns, lengths]
        self.screen.frame, self.screen.by_product = Frame(&centre[0], scale), True
        self.screen.columns, self.screen.lengths = &columns[0, 0], &lengths[0]

    def use_pivots(self, const int32_t[:, ::1] orders not None, const float[:, ::1] spans not None):
        cdef int64_t n_units = self.codebook.n_units
        require(self.screen.points and not self.screen.rank and len(orders) <= n_units, "pivots")
        require(np.shape(orders) == np.shape(spans) == (len(orders), n_units), "the spans")
        require(all_within(orders, 0, n_units), "the orders")
        cdef const int32_t[::1] pivots = np.array(orders[:, 0])
        self.buffers += [pivots, orders, spans]
        self.screen.n_pivots, self.screen.pivots = len(orders), &pivots[0]
        self.screen.orders, self.screen.spans = &orders[0, 0], &spans[0, 0]

    cdef int check_rows(self, Rows rows, int64_t start, int64_t n_rows) except -1:
        require(n_rows > 0 and rows.view.n_columns == self.codebook.n_features, "the rows")
        return rows.check_range(start, start + n_rows)

    def search(
        self,
        Rows rows not None,
        int64_t start,
        int64_t[:, ::1] winners not None,
        double[::1] distances,
        int n_threads,
    ):
        self.check_rows(rows, start, len(winners))
        require(1 <= winners.shape[1] <= 2, "the winners")
        cdef Matches matches = Matches(
            start, start + len(winners), winners.shape[1], &winners[0, 0], NULL
        )
        if distances is not None:
            require(len(distances) == len(winners), "the distances")
            matches.distances = &distances[0]
        cdef Screen screen = self.screen
        if matches.n_best == 2:  # pivots vouch for the nearest unit alone
            screen.n_pivots = 0
        require(not screen.columns or rows.view.starts, "the rows")
        cdef const Screen *chosen = &screen if screen.frame.centre else NULL
        with nogil:
            done = winner_kernels(current_isa()).search(
                &rows.view, &self.codebook, chosen, &matches, n_threads
            )
        check_memory(done)

    def measure(self, Rows rows not None, int64_t start, double[:, ::1] out not None, int n_threads):
        self.check_rows(rows, start, len(out))
        require(out.shape[1] == self.codebook.n_units, "the distances")
        with nogil:
            done = winner_kernels(current_isa()).measure(
                &rows.view, start, start + out.shape[0], &self.codebook, &out[0, 0], n_threads
            )
        check_memory(done)


def sum_rows(
    Rows rows not None,
    int64_t start,
    int64_t[::1] winners not None,
    const double[::1] weights,
    double[:, ::1] totals not None,
    double[:, ::1] counts not None,
    int n_threads,
):
    cdef int64_t n = rows.view.n_columns
    rows.check_range(start, start + len(winners))
    require(all_within(winners, NO_WINNER, len(totals)), "the winners")
    require(totals.shape[1] == n and len(counts) == len(totals), "the totals")
    require(counts.shape[1] == n or (counts.shape[1] == 1 and not rows.n_nan), "the counts")
    require(weights is None or len(weights) == rows.view.n_rows, "the weights")
    cdef const double *row_weights = NULL
    if weights is not None:
        row_weights = &weights[0]
    cdef Matches matches = Matches(start, start + len(winners), 1, &winners[0], NULL)
    cdef UnitSums sums = UnitSums(len(totals), counts.shape[1] == n, &totals[0, 0], &counts[0, 0])
    with nogil:
        done = winner_kernels(current_isa()).sum_rows(
            &rows.view, &matches, row_weights, &sums, n_threads
        )
    check_memory(done)


cdef class OnlineTrainer:
    """Applies Kohonen's rule to `panels` in place."""

    cdef OnlineMap map
    cdef Rows rows
    cdef tuple buffers

    def __cinit__(
        self,
        Rows rows not None,
        float[:, :, ::1] panels not None,
        const double[::1] centre not None,
        double scale,
        metric,
        neighborhood,
        grid,
    ):
        cdef int32_t n_rows = grid.shape[0], n_columns = grid.shape[1]
        cdef int64_t n_units = <int64_t> n_rows * n_columns
        cdef int64_t n = rows.view.n_columns, n_panels = (n_units + C_PANEL - 1) // C_PANEL
        require(n_rows > 0 and 0 < n_units <= MAX_UNITS and len(centre) == n, "the grid")
        require(np.shape(panels) == (n_panels, (n + 3) // 4 * 4, C_PANEL), "the panels")
        self.rows, self.buffers = rows, (panels, centre)
        self.map = OnlineMap(
            metric=METRICS.index(metric),
            neighborhood=NEIGHBORHOODS.index(neighborhood),
            n_units=n_units,
            depth=panels.shape[1],
            frame=Frame(&centre[0], scale),
            panels=&panels[0, 0, 0],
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
        require(all_within(order, 0, self.rows.view.n_rows), "the order")
        cdef Steps steps = Steps(len(order), &order[0], &rates[0], &radii[0], self.rows.n_nan > 0)
        with nogil:
            done = winner_kernels(current_isa()).train_online(
                &self.rows.view, &self.map, &steps, n_threads
            )
        check_memory(done)
