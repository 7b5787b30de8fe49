/* Vector operations that only the kernels of maps need. */
#pragma once

#include "layer/real.h"

/* The lanes that interleave the low, or the high, halves of two vectors. */
#define LOW_16 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23
#define HIGH_16 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31
#define LOW_8 0, 8, 1, 9, 2, 10, 3, 11
#define HIGH_8 4, 12, 5, 13, 6, 14, 7, 15
#define LOW_4 0, 4, 1, 5
#define HIGH_4 2, 6, 3, 7
#define LOW_2 0, 2
#define HIGH_2 1, 3
#if VECTOR_BYTES == 64
#define OF_FLOATS(half) half##_16
#define OF_DOUBLES(half) half##_8
#elif VECTOR_BYTES == 32
#define OF_FLOATS(half) half##_8
#define OF_DOUBLES(half) half##_4
#else
#define OF_FLOATS(half) half##_4
#define OF_DOUBLES(half) half##_2
#endif
#ifdef DOUBLE_PRECISION
#define OF_REALS OF_DOUBLES
#else
#define OF_REALS OF_FLOATS
#endif
#ifdef __clang__
#define SHUFFLE(a, b, mask_type, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, mask_type, lanes) __builtin_shuffle(a, b, (mask_type){lanes})
#endif

/* Transposes a square as wide as a vector by perfect shuffles. It has `n_given` lines and then
 * zeros, and its first n lines are stored. */
INLINE void transpose_part(const real *from, int64_t from_stride, int64_t n_given, real *to,
                           int64_t to_stride, int64_t n)
{
    vreal lines[REAL_LANES], mixed[REAL_LANES];
    UNROLLED for (int i = 0; i < REAL_LANES; i++) lines[i] =
        i < n_given ? vload(from + i * from_stride) : (vreal){0};
    UNROLLED for (int round = 0; round < __builtin_ctz(REAL_LANES); round++)
    {
        UNROLLED for (int i = 0; i < REAL_LANES / 2; i++)
        {
            mixed[2 * i] = SHUFFLE(lines[i], lines[i + REAL_LANES / 2], vmask, OF_REALS(LOW));
            mixed[2 * i + 1] = SHUFFLE(lines[i], lines[i + REAL_LANES / 2], vmask, OF_REALS(HIGH));
        }
        UNROLLED for (int i = 0; i < REAL_LANES; i++) lines[i] = mixed[i];
    }
    UNROLLED for (int i = 0; i < REAL_LANES; i++) if (i < n) vstore(to + i * to_stride, lines[i]);
}

INLINE void transpose(const real *from, int64_t from_stride, real *to, int64_t to_stride)
{
    transpose_part(from, from_stride, REAL_LANES, to, to_stride, REAL_LANES);
}

/* Lane i is the sum of the lanes of lines[i], added in the same order for each i. */
#define DEFINE_SUM_EACH(name, vector, vmask, lanes, OF)                                            \
    INLINE vector name(vector lines[lanes])                                                        \
    {                                                                                              \
        UNROLLED for (int round = 1; round <= __builtin_ctz(lanes); round++)                       \
            UNROLLED for (int i = 0; i < lanes >> round; i++) lines[i] =                           \
                SHUFFLE(lines[i], lines[i + (lanes >> round)], vmask, OF(LOW)) +                   \
                SHUFFLE(lines[i], lines[i + (lanes >> round)], vmask, OF(HIGH));                   \
        return lines[0];                                                                           \
    }
DEFINE_SUM_EACH(sum_each, vdouble, vlong, DOUBLE_LANES, OF_DOUBLES)
DEFINE_SUM_EACH(sum_each_float, vfloat, vint, LANES, OF_FLOATS)

#ifdef DOUBLE_PRECISION
#define sum_each_real sum_each
#else
#define sum_each_real sum_each_float
#endif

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
