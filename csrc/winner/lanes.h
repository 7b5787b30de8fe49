/* Vector operations that only the winner kernels need. */
#pragma once

#include "layer/real.h"

#if REAL_LANES == 16
#define LOW_PAIRS 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_PAIRS 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#elif REAL_LANES == 8
#define LOW_PAIRS 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_PAIRS 4, 12, 5, 13, 6, 14, 7, 15
#elif REAL_LANES == 4
#define LOW_PAIRS 0, 4, 1, 5
#define HIGH_PAIRS 2, 6, 3, 7
#else
#define LOW_PAIRS 0, 2
#define HIGH_PAIRS 1, 3
#endif
#ifdef __clang__
#define SHUFFLE(a, b, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, lanes) __builtin_shuffle(a, b, (vmask){lanes})
#endif

/* Transposes a square as wide as a vector by perfect shuffles, and stores its first n lines. */
INLINE void transpose_part(const real *from, int64_t from_stride, real *to, int64_t to_stride,
                           int64_t n)
{
    vreal lines[REAL_LANES], mixed[REAL_LANES];
    UNROLLED for (int i = 0; i < REAL_LANES; i++) lines[i] = vload(from + i * from_stride);
    UNROLLED for (int round = 0; round < __builtin_ctz(REAL_LANES); round++)
    {
        UNROLLED for (int i = 0; i < REAL_LANES / 2; i++)
        {
            mixed[2 * i] = SHUFFLE(lines[i], lines[i + REAL_LANES / 2], LOW_PAIRS);
            mixed[2 * i + 1] = SHUFFLE(lines[i], lines[i + REAL_LANES / 2], HIGH_PAIRS);
        }
        UNROLLED for (int i = 0; i < REAL_LANES; i++) lines[i] = mixed[i];
    }
    UNROLLED for (int i = 0; i < REAL_LANES; i++) if (i < n) vstore(to + i * to_stride, lines[i]);
}

INLINE void transpose(const real *from, int64_t from_stride, real *to, int64_t to_stride)
{
    transpose_part(from, from_stride, to, to_stride, REAL_LANES);
}

/* As many reals as a vector has doubles. */
typedef real narrow_vreal __attribute__((vector_size(DOUBLE_LANES * sizeof(real))));

INLINE void store_doubles(real *to, vdouble x)
{
    narrow_vreal rounded = __builtin_convertvector(x, narrow_vreal);
    memcpy(to, &rounded, sizeof rounded);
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
