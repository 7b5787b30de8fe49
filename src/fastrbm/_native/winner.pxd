from libc.stdint cimport int64_t, uint8_t, uint32_t

from fastrbm._native.runtime cimport RowView
from fastrbm._native.sketch cimport Codebook, Sketch


cdef extern from "winner/api.h" nogil:
    ctypedef bint c_bool "bool"

    enum: C_NO_WINNER "NO_WINNER"
    enum: PASS_GAVE_UP, PASS_NO_MEMORY

    ctypedef struct Arena:
        bint failed

    void release(Arena *)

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

    ctypedef struct Touching:
        const int64_t *keys
        const int64_t *shifted_keys
        const uint8_t *touches
        int64_t size

    ctypedef struct Errors:
        double error, weight

    ctypedef struct RulerKernels:
        int (*measure)(
            const RowView *, bint, int64_t, int64_t, const Codebook *, const Sketch *, void *,
            int64_t *, int,
        ) noexcept nogil

    ctypedef struct WinnerKernels:
        bint (*group_units)(Screen *, int64_t, bint, Arena *, int) noexcept nogil
        void (*pack_remainders)(
            const float *, const float *, int64_t, int64_t, uint32_t *, float *, int
        ) noexcept nogil
        int (*search)(
            const RowView *, bint, const Codebook *, const Screen *, const Matches *, int
        ) noexcept nogil
        void (*add_errors)(
            const Matches *, const Touching *, const double *, Errors *, int
        ) noexcept nogil
        bint (*mean_distances)(
            const Codebook *, const int64_t *, int64_t, double *, c_bool *, int
        ) noexcept nogil

    const RulerKernels *ruler_kernels_float(int)
    const RulerKernels *ruler_kernels_double(int)
    const WinnerKernels *winner_kernels(int)
