/* Vector operations that only the winner kernels need. */
#pragma once

#include "core/simd.h"

#if VECTOR_BYTES == 64
#define LOW_PAIRS 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_PAIRS 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif VECTOR_BYTES == 32
#define LOW_PAIRS 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_PAIRS 4, 12, 5, 13, 6, 14, 7, 15
#else
#define LOW_PAIRS 0, 4, 1, 5
#define HIGH_PAIRS 2, 6, 3, 7
#endif
#ifdef __clang__
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (vint){lanes})
#endif

/* Transposes a square of LANES x LANES floats, by log2(LANES) perfect shuffles. */
INLINE void transpose(const float *from, int64_t from_stride, float *to, int64_t to_stride)
{
    vfloat lines[LANES], mixed[LANES];
    UNROLLED for (int i = 0; i < LANES; i++) lines[i] = vload(from + i * from_stride);
    UNROLLED for (int round = 0; round < __builtin_ctz(LANES); round++)
    {
        UNROLLED for (int i = 0; i < LANES / 2; i++)
        {
            mixed[2 * i] = SHUFFLE(lines[i], lines[i + LANES / 2], LOW_PAIRS);
            mixed[2 * i + 1] = SHUFFLE(lines[i], lines[i + LANES / 2], HIGH_PAIRS);
        }
        UNROLLED for (int i = 0; i < LANES; i++) lines[i] = mixed[i];
    }
    UNROLLED for (int i = 0; i < LANES; i++) vstore(to + i * to_stride, lines[i]);
}

/* a < b ? yes : no, in the form that is quickest on each instruction set. */
INLINE vfloat if_less(vfloat a, vfloat b, vfloat yes, vfloat no)
{
#if VECTOR_BYTES == 64
    return vblend(vless(a, b), yes, no);
#else
    return vselect(a < b, yes, no);
#endif
}

INLINE float least_lane(vfloat x)
{
#if VECTOR_BYTES == 64
    return X86(reduce_min_ps)(x);
#else
    float least = x[0];
    UNROLLED for (int lane = 1; lane < LANES; lane++) least = MIN(least, x[lane]);
    return least;
#endif
}

/* Units that decay toward 0, and their products, reach the subnormal numbers, on which x86 is a
 * hundred times slower. These two make the calling thread round such results to zero, and undo
 * that. */
static inline unsigned flush_subnormals(void)
{
#ifdef X86
    unsigned mode = _mm_getcsr();
    _mm_setcsr(mode | _MM_FLUSH_ZERO_ON);
    return mode;
#else
    return 0;
#endif
}

static inline void restore_subnormals(unsigned mode)
{
#ifdef X86
    _mm_setcsr(mode);
#else
    (void)mode;
#endif
}
