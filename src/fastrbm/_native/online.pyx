"""Online training of a map. See csrc/online/api.h."""

import numpy as np

from libc.stdint cimport int32_t, int64_t

from fastrbm._native.runtime cimport Rows, RowView, check_memory, data_of, has_layout
from fastrbm._native.sketch cimport BY_SQUARES, COSINE, EUCLIDEAN, IN_PANELS, Sketch, Units
from fastrbm._native.sketch cimport all_within, require


cdef extern from "online/api.h" nogil:
    enum: TOGETHER

    ctypedef struct OnlineMap:
        int metric, neighborhood
        int64_t n_units
        Sketch sketch
        int64_t n_rows, n_columns
        float row_shift, row_height
        bint toroidal
        int together

    ctypedef struct Steps:
        int64_t n_steps
        const int64_t *order
        const double *rates
        const double *radii
        bint has_nan

    ctypedef struct OnlineKernels:
        bint (*train)(const RowView *, const OnlineMap *, const Steps *, int) noexcept nogil

    const OnlineKernels *online_kernels(int)


NEIGHBORHOODS = ("gaussian", "round", "square", "diamond")

cdef object empty = np.empty, FLOAT = np.dtype(np.float32), DOUBLE = np.dtype(float)
cdef object LONG = np.dtype(np.int64)


cdef class OnlineTrainer(Units):
    """Applies Kohonen's rule to a float32 sketch of the units."""

    cdef OnlineMap map

    def __cinit__(
        self, Rows rows not None, units, metric, neighborhood, grid, shares_trips, int n_threads
    ):
        cdef int32_t n_rows = grid.shape[0], n_columns = grid.shape[1]
        require(n_rows > 0 and <int64_t> n_rows * n_columns == self.codebook.n_units, "the grid")
        self.sketch.method = BY_SQUARES
        cdef double spread = self.lay_out(FLOAT, IN_PANELS, self.codebook.metric == COSINE)
        cdef double low = rows.low, high = rows.high, centre
        for centre in self.sketch.frame.centre[: self.codebook.n_features]:
            spread = max(spread, high - centre, centre - low)  # the units will follow the rows
        self.fill(spread, 2**30, n_threads)  # so that gaps far under the spread can be squared
        can_share = self.codebook.metric == EUCLIDEAN and not rows.summary.n_nan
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
            together=TOGETHER if can_share and shares_trips else 1,
        )

    @property
    def together(self):
        """The steps of a trip through the codebook. Cuts at its multiples leave the bits alone."""
        return self.map.together

    def run(self, order, rates, radii, int n_threads):
        require(has_layout(order, (None,), LONG), "the order")
        shape = order.shape
        require(has_layout(rates, shape, DOUBLE) and has_layout(radii, shape, DOUBLE), "the schedule")
        cdef Steps steps = Steps(
            len(order),
            <int64_t *> data_of(order),
            <double *> data_of(rates),
            <double *> data_of(radii),
            self.rows.summary.n_nan > 0,
        )
        require(all_within(steps.order, steps.n_steps, 0, self.rows.view.n_rows), "the order")
        with nogil:
            done = online_kernels(self.isa).train(&self.rows.view, &self.map, &steps, n_threads)
        check_memory(done)

    def trained_units(self, int n_threads):
        result = empty(self.units.shape)
        cdef double *units = <double *> data_of(result)
        with nogil:
            self.kernels.read_sketch(
                &self.sketch, self.codebook.n_units, self.codebook.n_features, units, n_threads
            )
        return result
