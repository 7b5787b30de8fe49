"""A map's codebook as its kernels hold it. See csrc/sketch/api.h."""

import numpy as np

from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport int32_t, int64_t, uintptr_t

from fastrbm._native.runtime cimport Rows, all_finite, check_memory, current_isa, data_of
from fastrbm._native.runtime cimport has_layout, round_up


cdef extern from "sketch/api.h" nogil:
    const SketchKernels *sketch_kernels_float(int)
    const SketchKernels *sketch_kernels_double(int)


METRICS = ("euclidean", "cosine", "manhattan")
PANEL = C_PANEL
MAX_UNITS = 2**21  # whose numbers float32 holds exactly

cdef object empty = np.empty, BYTE = np.dtype(np.uint8)
cdef object FLOAT = np.dtype(np.float32), DOUBLE = np.dtype(float)


cdef int require(bint holds, str what) except -1:
    if not holds:
        raise ValueError(f"The shape or content of {what} does not fit the rest.")
    return 0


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
    return np.ndarray(shape, dtype, space, -<uintptr_t> data_of(space) & 63)


cdef const double *weights_of(weights, Rows rows) except? NULL:
    if weights is None:
        return NULL
    require(has_layout(weights, (rows.view.n_rows,), DOUBLE), "the weights")
    return <double *> data_of(weights)


cdef int check_units(units) except -1:
    if not all_finite(units):
        raise ValueError("cluster_centers_ contains NaN or infinity.")
    return 0


cdef Codebook codebook_of(units, metric) except *:
    require(has_layout(units, (None, None), DOUBLE) and len(units) <= MAX_UNITS, "the units")
    return Codebook(METRICS.index(metric), len(units), units.shape[1], <double *> data_of(units))


cpdef double scale_for(double spread) noexcept:
    """The power of two that brings `spread` to about 1."""
    cdef int exponent
    frexp(spread, &exponent)
    return ldexp(1, -max(exponent, -900))


def framed(Rows rows not None, double[::1] centre not None, double scale, int n_threads):
    """(rows - centre) * scale as float32, for dense rows."""
    cdef int64_t n = rows.view.n_columns
    require(centre.shape[0] == n > 0 and not rows.view.starts, "the rows")
    result = empty((rows.view.n_rows, round_up(n, C_PANEL)), FLOAT)
    cdef float *out = <float *> data_of(result)
    cdef Frame frame = Frame(False, &centre[0], scale)
    with nogil:
        done = sketch_kernels_float(current_isa()).frame_rows(&rows.view, frame, out, n_threads)
    check_memory(done)
    return result[:, :n]


cdef class Units:
    """A codebook, the rows that are to meet it, and its sketch, if one is drawn."""

    def __cinit__(self, Rows rows not None, units, metric, *_):
        self.rows, self.units, self.isa = rows, units, current_isa()
        self.codebook = codebook_of(units, metric)
        require(self.codebook.n_features == rows.view.n_columns, "the units")

    cdef view(self, void *start, shape, dtype):
        require(self.space is not None, "the sketch")
        return np.ndarray(shape, dtype, self.space, <char *> start - <char *> data_of(self.space))

    @property
    def centre(self):
        return self.view(self.sketch.frame.centre, self.codebook.n_features, DOUBLE)

    @property
    def points(self):
        require(self.sketch.layout == IN_ROWS, "the sketch")
        return self.view(self.sketch.points, self.units.shape, self.dtype)

    @property
    def lengths(self):
        return self.view(self.sketch.lengths, self.codebook.n_units, self.dtype)

    @property
    def scale(self):
        return self.sketch.frame.scale

    cdef int check_finite(self) except -1:
        """Users may edit a codebook. Drawing a sketch reads every value, and so spares this pass."""
        if not self.are_finite:
            check_units(self.units)
        self.are_finite = True
        return 0

    cdef int list_features(self) except -1:
        cdef int64_t n = self.codebook.n_features, n_units = self.codebook.n_units
        self.lists = empty(n + round_up(n_units, C_PANEL))
        self.sketch.features = <int32_t *> data_of(self.lists)
        self.sketch.places = self.sketch.features + n
        self.sketch.squares = <double *> (self.sketch.places + n)
        self.kernels.list_features(&self.rows.view, n_units, &self.sketch)
        return 0

    cdef double lay_out(self, dtype, int layout, bint at_zero) except? -1:
        """Make room for the sketch and place its centre. Returns a guess of the units' spread."""
        cdef bint wide = dtype is not FLOAT and dtype != FLOAT
        require(self.space is None and (not wide or dtype == DOUBLE), "the sketch")
        self.kernels = (sketch_kernels_double if wide else sketch_kernels_float)(self.isa)
        cdef int64_t n = self.codebook.n_features, size = 8 if wide else 4
        cdef int64_t n_slots = round_up(self.codebook.n_units, C_PANEL)
        if layout == IN_ROWS:
            n_slots = round_up(n_slots + n_slots // 4, C_PANEL)  # for the centres of groups
        self.sketch.layout, self.sketch.depth = layout, round_up(n, 4)
        if self.sketch.sparse:
            self.list_features()
        cdef int64_t point_bytes = n_slots * self.sketch.depth * (2 if layout == IN_WORDS else size)
        cdef int64_t step_bytes = n_slots * (n // RUN + 1) * 4
        self.dtype = dtype
        self.space = empty(64 + point_bytes + step_bytes + n_slots * size + 8 * n, BYTE)
        cdef char *start = <char *> data_of(self.space)
        start += -<uintptr_t> start & 63
        self.sketch.points, self.sketch.steps = start, <float *> (start + point_bytes)
        start += point_bytes + step_bytes
        self.sketch.lengths, self.sketch.frame.centre = start, <double *> (start + n_slots * size)
        return self.kernels.place_centre(&self.codebook, &self.sketch.frame, at_zero)

    cdef int fill(self, double spread, double zoom, int n_threads) except -1:
        """Draw the sketch with `spread` at about `zoom`, and again if the guess was far too low."""
        cdef bint last
        for last in (self.sketch.frame.normalize, True):
            self.sketch.frame.scale = 1 if self.sketch.frame.normalize else zoom * scale_for(spread)
            with nogil:
                self.kernels.fill_sketch(&self.codebook, &self.sketch, n_threads)
            self.are_finite |= self.sketch.longest < INFINITY
            self.check_finite()
            if last or (spread > 0 and self.sketch.longest < 2**20 * zoom):
                return 0
            spread = max(spread, abs(self.units - self.centre).max())

    cdef int draw(self, dtype, bint by_product, int layout, bint sparse, int n_threads) except -1:
        """A sketch in which the score of a row tells its distance."""
        cdef int metric = self.codebook.metric
        require(metric != MANHATTAN or not by_product, "the metric")
        require(not sparse or (by_product and layout == IN_PANELS and self.rows.view.starts), "the rows")
        self.sketch.frame.normalize, self.sketch.sparse = metric == COSINE, sparse
        self.sketch.method = (
            BY_PRODUCT if by_product
            else BY_OBSERVED_GAPS if metric == MANHATTAN and self.rows.summary.n_nan
            else BY_GAPS if metric == MANHATTAN
            else BY_OBSERVED_SQUARES if metric == EUCLIDEAN and self.rows.summary.n_nan
            else BY_SQUARES
        )
        return self.fill(self.lay_out(dtype, layout, sparse), 1, n_threads)
