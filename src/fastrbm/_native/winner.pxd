from libc.stdint cimport int64_t, uint32_t

from fastrbm._native.runtime cimport RowView


cdef extern from "winner/api.h" nogil:
    enum: C_PANEL "PANEL"
    enum: C_NO_WINNER "NO_WINNER"
    enum: PASS_GAVE_UP, PASS_NO_MEMORY
    enum: EUCLIDEAN, COSINE, MANHATTAN
    enum: BY_PRODUCT, BY_SQUARES, BY_OBSERVED_SQUARES, BY_GAPS

    ctypedef struct Arena:
        bint failed

    void release(Arena *)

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
        int method
        bint sparse
        int64_t depth
        void *points
        void *lengths
        double longest

    ctypedef struct Screen:
        Sketch sketch
        int64_t n_coordinates, rank
        const float *basis
        const uint32_t *remainders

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

    ctypedef struct Blur:
        int64_t n_rows, n_columns, n_kinds
        const double *across
        const double *down

    ctypedef struct OnlineMap:
        int metric, neighborhood
        int64_t n_units
        Sketch sketch
        int64_t n_rows, n_columns
        float row_shift, row_height
        bint toroidal

    ctypedef struct Steps:
        int64_t n_steps
        const int64_t *order
        const double *rates
        const double *radii
        bint has_nan

    ctypedef struct SketchKernels:
        bint (*fill_sketch)(const Codebook *, Sketch *, int) noexcept nogil
        int (*measure)(
            const RowView *, bint, int64_t, int64_t, const Codebook *, const Sketch *, void *, int
        ) noexcept nogil

    ctypedef struct WinnerKernels:
        double (*place_centre)(const Codebook *, const Frame *, bint) noexcept nogil
        bint (*group_units)(Screen *, int64_t, bint, Arena *, int) noexcept nogil
        void (*pack_remainders)(
            const float *, const float *, int64_t, int64_t, uint32_t *, float *, int
        ) noexcept nogil
        int (*search)(
            const RowView *, bint, const Codebook *, const Screen *, const Matches *, int
        ) noexcept nogil
        void (*measure_pairs)(
            const Codebook *, const int64_t *, int64_t, double *, int
        ) noexcept nogil
        bint (*sum_rows)(
            const RowView *, const Matches *, const double *, const UnitSums *, int
        ) noexcept nogil
        void (*take_means)(const UnitSums *, const Codebook *, int) noexcept nogil
        bint (*frame_rows)(const RowView *, Frame, float *, int) noexcept nogil
        bint (*smooth)(const Blur *, double *, int64_t, int) noexcept nogil
        bint (*train_online)(const RowView *, const OnlineMap *, const Steps *, int) noexcept nogil
        void (*read_sketch)(const Sketch *, int64_t, int64_t, double *, int) noexcept nogil

    const SketchKernels *sketch_kernels_float(int)
    const SketchKernels *sketch_kernels_double(int)
    const WinnerKernels *winner_kernels(int)
