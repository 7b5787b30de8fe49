/* Vector operations that only the kernels of maps need. */
#pragma once

#include "layer/square.h"

/* Transposes a square that has `n_given` lines and then zeros. Its first n lines are stored. */
INLINE void transpose_part(const real *from, int64_t from_stride, int64_t n_given, real *to,
                           int64_t to_stride, int64_t n)
{
    vreal lines[REAL_LANES];
    UNROLLED for (int i = 0; i < REAL_LANES; i++) lines[i] =
        i < n_given ? vload(from + i * from_stride) : (vreal){0};
    transpose_square(lines);
    UNROLLED for (int i = 0; i < REAL_LANES; i++) if (i < n) vstore(to + i * to_stride, lines[i]);
}

INLINE void transpose(const real *from, int64_t from_stride, real *to, int64_t to_stride)
{
    transpose_part(from, from_stride, REAL_LANES, to, to_stride, REAL_LANES);
}

/* As many reals as a vector has doubles. */
typedef real narrow_vreal __attribute__((vector_size(DOUBLE_LANES * sizeof(real))));

INLINE void store_doubles(real *to, vdouble x)
{
    narrow_vreal rounded = __builtin_convertvector(x, narrow_vreal);
    memcpy(to, &rounded, sizeof rounded);
}

/* The square root of a positive, normal x, to the last digit or so. Newton's steps from AVX-512's
 * guess of 14 bits take a third of the time of the instruction. */
INLINE vreal quick_sqrt(vreal x)
{
#if VECTOR_BYTES == 64
#ifdef DOUBLE_PRECISION
    vreal inverse = X86(rsqrt14_pd)(x);
    inverse *= 1.5 - 0.5 * x * inverse * inverse;
#else
    vreal inverse = X86(rsqrt14_ps)(x);
#endif
    vreal root = x * inverse;
    return root + (x - root * root) * (inverse * (real)0.5);
#else
    return vsqrt(x);
#endif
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

/* count + 1 where a < b, and elsewhere count. */
INLINE vuint count_if_less(vfloat a, vfloat b, vuint count)
{
    return LANES == 16 ? (vuint)if_less(a, b, (vfloat)(count + 1), (vfloat)count)
                       : count - (vuint)(a < b);
}

/* a + b as a + 1 b, for a loop that keeps the adders busy and leaves the multipliers idle. */
INLINE vreal add_aside(vreal a, vreal b)
{
    vreal one = vsplat((real)1);
#ifdef __FMA__
    __asm__("" : "+v"(one)); /* or the compiler would drop it */
#endif
    return a + one * b;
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
