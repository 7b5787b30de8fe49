from libc.stdint cimport int32_t, int64_t

from fastrbm._native.runtime cimport Rows, RowView


cdef extern from "sketch/api.h" nogil:
    enum: C_PANEL "PANEL"
    enum: RUN
    enum: EUCLIDEAN, COSINE, MANHATTAN
    enum: BY_PRODUCT, BY_SQUARES, BY_OBSERVED_SQUARES, BY_GAPS, BY_OBSERVED_GAPS
    enum: IN_ROWS, IN_PANELS, IN_WORDS

    ctypedef struct Codebook:
        int metric
        int64_t n_units, n_features
        const double *units

    ctypedef struct Frame:
        bint normalize
        double *centre
        double scale

    ctypedef struct Sketch:
        Frame frame
        int method, layout
        bint sparse
        int64_t depth
        void *points
        float *steps
        void *lengths
        int32_t *features
        int32_t *places
        double *squares
        double longest

    ctypedef struct SketchKernels:
        double (*place_centre)(const Codebook *, const Frame *, bint) noexcept nogil
        void (*list_features)(const RowView *, int64_t, Sketch *) noexcept nogil
        void (*fill_sketch)(const Codebook *, Sketch *, int) noexcept nogil
        void (*read_sketch)(const Sketch *, int64_t, int64_t, double *, int) noexcept nogil
        bint (*frame_rows)(const RowView *, Frame, void *, int) noexcept nogil


cdef int require(bint holds, str what) except -1
cdef bint all_within(const int64_t *numbers, int64_t n, int64_t low, int64_t stop) noexcept
cdef const double *weights_of(weights, Rows rows) except? NULL
cdef int check_units(units) except -1
cdef Codebook codebook_of(units, metric) except *
cpdef double scale_for(double spread) noexcept


cdef class Units:
    cdef Codebook codebook
    cdef Sketch sketch
    cdef const SketchKernels *kernels
    cdef Rows rows
    cdef int isa
    cdef bint are_finite
    cdef object units, dtype, space, lists
    cdef view(self, void *start, shape, dtype)
    cdef int check_finite(self) except -1
    cdef int list_features(self) except -1
    cdef double lay_out(self, dtype, int layout, bint at_zero) except? -1
    cdef int fill(self, double spread, double zoom, int n_threads) except -1
    cdef int draw(self, dtype, bint by_product, int layout, bint sparse, int n_threads) except -1
