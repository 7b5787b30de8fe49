from libc.stdint cimport int8_t, int32_t, int64_t, uint32_t, uint64_t

from fastrbm._native.runtime cimport RowView


cdef extern from "spins/api.h" nogil:
    enum: FORM_DENSE, FORM_IN_PLACE, FORM_SPARSE, FORM_PATTERNS
    enum: FORM_DENSE_LANES, FORM_SPARSE_LANES, FORM_PATTERN_LANES
    enum: UNIT_PADDING, CHAIN_PADDING, PATTERN_BLOCK

    int64_t PATTERN_STRIDE(int64_t)

    ctypedef struct GraphView:
        int form
        int64_t n_units, n_padded
        double scale, factor
        float *biases
        float *slack
        float *values
        const double *doubles
        const int8_t *patterns
        int64_t stride
        int64_t *starts
        int32_t *columns
        int32_t *order
        uint32_t *whole_values
        float *diagonal_blocks
        float *subsets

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
        int64_t n_landmarks
        const int8_t *landmarks
        const float *landmark_fields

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

    ctypedef struct SpinKernels:
        int subset_floats
        Survey (*survey)(
            const RowView *, const double *, const double *, double *, double *, int
        ) noexcept nogil
        void (*fill_dense)(const RowView *, const GraphView *, int) noexcept nogil
        void (*fill_sparse)(const RowView *, GraphView *) noexcept nogil
        void (*fill_patterns)(const int8_t *, const GraphView *) noexcept nogil
        void (*clamp)(int8_t *, int8_t *, int64_t) noexcept nogil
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

    const SpinKernels *spin_kernels(int)
