/* The vector vocabulary: one native vector of 16, 32 or 64 bytes, on GCC/Clang vector extensions.
 * Arithmetic, shifts and comparisons are the C operators. Names that start with `v` take floats or
 * doubles alike. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "core/lane_sets.h"

#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(name) _mm512_##name
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(name) _mm256_##name
#elif defined(__SSE2__)
#define VECTOR_BYTES 16
#define X86(name) _mm_##name
#else
#define VECTOR_BYTES 16
#endif

#ifdef X86
#include <immintrin.h>
#endif

#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CEIL_DIV(n, size) (((n) + (size)-1) / (size))
#define ROUND_UP(n, size) (CEIL_DIV(n, size) * (size))

enum { LANES = VECTOR_BYTES / 4, DOUBLE_LANES = VECTOR_BYTES / 8 };

typedef float vfloat __attribute__((vector_size(VECTOR_BYTES)));
typedef double vdouble __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vshort __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t vint __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t vuint __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t vlong __attribute__((vector_size(VECTOR_BYTES)));
typedef uint64_t vulong __attribute__((vector_size(VECTOR_BYTES)));

/* What reads the same for floats and doubles. `vmask` is the type of a comparison's result. */
#define DEFINE_VOCABULARY(real, vreal, vmask, lanes)                                               \
    INLINE vreal splat_##real(real x) { return x - (vreal){0}; }                                   \
    INLINE vreal load_##real(const real *from)                                                     \
    {                                                                                              \
        vreal x;                                                                                   \
        memcpy(&x, from, sizeof x);                                                                \
        return x;                                                                                  \
    }                                                                                              \
    INLINE void store_##real(real *to, vreal x) { memcpy(to, &x, sizeof x); }                      \
    INLINE vreal select_##real(vmask where, vreal yes, vreal no)                                   \
    {                                                                                              \
        return (vreal)((where & (vmask)yes) | (~where & (vmask)no));                               \
    }                                                                                              \
    INLINE vreal abs_##real(vreal x) { return (vreal)((vmask)x & ~(vmask)splat_##real(-0.0)); }
DEFINE_VOCABULARY(float, vfloat, vint, LANES)
DEFINE_VOCABULARY(double, vdouble, vlong, DOUBLE_LANES)

#ifdef X86
#define DEFINE_ARITHMETIC(real, vreal, vmask, lanes, suffix)                                       \
    INLINE vreal min_##real(vreal a, vreal b) { return X86(min_##suffix)(a, b); }                  \
    INLINE vreal max_##real(vreal a, vreal b) { return X86(max_##suffix)(a, b); }                  \
    INLINE vreal sqrt_##real(vreal x) { return X86(sqrt_##suffix)(x); }
#else
#define DEFINE_ARITHMETIC(real, vreal, vmask, lanes, suffix)                                       \
    INLINE vreal min_##real(vreal a, vreal b) { return select_##real((vmask)(a < b), a, b); }      \
    INLINE vreal max_##real(vreal a, vreal b) { return select_##real((vmask)(a > b), a, b); }      \
    INLINE vreal sqrt_##real(vreal x)                                                              \
    {                                                                                              \
        for (int lane = 0; lane < lanes; lane++)                                                   \
            x[lane] = __builtin_sqrt(x[lane]);                                                     \
        return x;                                                                                  \
    }
#endif
DEFINE_ARITHMETIC(float, vfloat, vint, LANES, ps)
DEFINE_ARITHMETIC(double, vdouble, vlong, DOUBLE_LANES, pd)

#ifdef __FMA__
INLINE vfloat fma_float(vfloat a, vfloat b, vfloat c) { return X86(fmadd_ps)(a, b, c); }
INLINE vdouble fma_double(vdouble a, vdouble b, vdouble c) { return X86(fmadd_pd)(a, b, c); }
#else
INLINE vfloat fma_float(vfloat a, vfloat b, vfloat c) { return a * b + c; }
INLINE vdouble fma_double(vdouble a, vdouble b, vdouble c) { return a * b + c; }
#endif

/* What AVX-512 does with mask registers. A set of lanes is a word with bit i for lane i. */
#if VECTOR_BYTES == 64
#define DEFINE_MASKED(real, vreal, vmask, lanes, suffix)                                           \
    INLINE uint32_t less_##real(vreal a, vreal b)                                                  \
    {                                                                                              \
        return X86(cmp_##suffix##_mask)(a, b, _CMP_LT_OQ);                                         \
    }                                                                                              \
    INLINE vreal blend_##real(uint32_t bits, vreal yes, vreal no)                                  \
    {                                                                                              \
        return X86(mask_blend_##suffix)(bits, no, yes);                                            \
    }                                                                                              \
    INLINE vreal load_part_##real(const real *from, int64_t n)                                     \
    {                                                                                              \
        return X86(maskz_loadu_##suffix)((1u << MAX(MIN(n, lanes), 0)) - 1, from);                 \
    }                                                                                              \
    INLINE void store_part_##real(real *to, vreal x, int64_t n)                                    \
    {                                                                                              \
        X86(mask_storeu_##suffix)(to, (1u << MAX(MIN(n, lanes), 0)) - 1, x);                       \
    }                                                                                              \
    INLINE real sum_##real(vreal x) { return X86(reduce_add_##suffix)(x); }
#else
#ifdef X86
#define RETURN_SIGN_BITS(x, lanes, suffix) return X86(movemask_##suffix)(x)
#else
#define RETURN_SIGN_BITS(x, lanes, suffix)                                                         \
    uint32_t bits = 0;                                                                             \
    for (int lane = 0; lane < lanes; lane++)                                                       \
        bits |= (uint32_t)(__builtin_signbit((x)[lane]) != 0) << lane;                             \
    return bits
#endif
#if VECTOR_BYTES == 32
#define RETURN_FIRST_LANES(from, n, vreal, suffix)                                                 \
    const vint words = {0, 1, 2, 3, 4, 5, 6, 7};                                                   \
    return X86(maskload_##suffix)(from, (__m256i)(words < (int32_t)(MAX(n, 0) * sizeof *from / 4)))
#define ENTRY(table, bits) _mm_loadl_epi64((const __m128i *)(table + ((bits)&255)))
#define RETURN_BLEND(bits, yes, no, real, vreal, vmask, lanes, suffix)                             \
    const __m128i marks = ENTRY(SET_MARKS, bits);                                                  \
    const __m256i where = lanes == 8 ? _mm256_cvtepi8_epi32(marks) : _mm256_cvtepi8_epi64(marks);  \
    return X86(blendv_##suffix)(no, yes, (vreal)where)

/* The numbers of the lanes in a set, and then zeros. */
INLINE vint members_of(uint32_t bits)
{
    return (vint)_mm256_cvtepu8_epi32(ENTRY(SET_MEMBERS, bits));
}
#else
#define RETURN_BLEND(bits, yes, no, real, vreal, vmask, lanes, suffix)                             \
    vmask bit = {0};                                                                               \
    UNROLLED for (int lane = 0; lane < lanes; lane++) bit[lane] = 1 << lane;                       \
    return select_##real((vmask)((bit & (int32_t)bits) == bit), yes, no)
#define RETURN_FIRST_LANES(from, n, vreal, suffix)                                                 \
    vreal x = {0};                                                                                 \
    for (int lane = 0; lane < n; lane++)                                                           \
        x[lane] = from[lane];                                                                      \
    return x
#endif
#define DEFINE_MASKED(real, vreal, vmask, lanes, suffix)                                           \
    INLINE uint32_t less_##real(vreal a, vreal b)                                                  \
    {                                                                                              \
        vreal less = (vreal)(a < b);                                                               \
        RETURN_SIGN_BITS(less, lanes, suffix);                                                     \
    }                                                                                              \
    INLINE vreal blend_##real(uint32_t bits, vreal yes, vreal no)                                  \
    {                                                                                              \
        RETURN_BLEND(bits, yes, no, real, vreal, vmask, lanes, suffix);                            \
    }                                                                                              \
    INLINE vreal load_part_##real(const real *from, int64_t n)                                     \
    {                                                                                              \
        if (n >= lanes)                                                                            \
            return load_##real(from);                                                              \
        RETURN_FIRST_LANES(from, n, vreal, suffix);                                                \
    }                                                                                              \
    INLINE void store_part_##real(real *to, vreal x, int64_t n)                                    \
    {                                                                                              \
        if (n >= lanes)                                                                            \
            store_##real(to, x);                                                                   \
        else if (n > 0)                                                                            \
            copy_short(to, &x, n * sizeof *to, sizeof *to, sizeof x);                              \
    }                                                                                              \
    INLINE real sum_##real(vreal x)                                                                \
    {                                                                                              \
        UNROLLED for (int half = lanes / 2; half > 0; half /= 2)                                   \
            UNROLLED for (int lane = 0; lane < half; lane++) x[lane] += x[lane + half];            \
        return x[0];                                                                               \
    }
#endif
DEFINE_MASKED(float, vfloat, vint, LANES, ps)
DEFINE_MASKED(double, vdouble, vlong, DOUBLE_LANES, pd)

#define BY_SCALAR(x, name) _Generic((x), float : name##_float, double : name##_double)
#define BY_VECTOR(x, name) _Generic((x), vfloat : name##_float, vdouble : name##_double)

#define vsplat(x) BY_SCALAR(x, splat)(x)
#define vload(from) BY_SCALAR(*(from), load)(from)
#define vstore(to, x) BY_SCALAR(*(to), store)(to, x)
/* The first n lanes only, for any n: the others load as 0, and their memory is not touched. */
#define vload_part(from, n) BY_SCALAR(*(from), load_part)(from, n)
#define vstore_part(to, x, n) BY_SCALAR(*(to), store_part)(to, x, n)
#define vabs(x) BY_VECTOR(x, abs)(x)
#define vsqrt(x) BY_VECTOR(x, sqrt)(x)
#define vsum(x) BY_VECTOR(x, sum)(x)
/* a b + c. The compiler is free to fuse the operators or not, case by case; this rounds alike
 * everywhere. */
#define vfma(a, b, c) BY_VECTOR(c, fma)(a, b, c)
/* These give b where either is NaN. */
#define vmin(a, b) BY_VECTOR(a, min)(a, b)
#define vmax(a, b) BY_VECTOR(a, max)(a, b)
/* Choose by a comparison, as in vselect(x < y, x, y). */
#define vselect(where, yes, no) BY_VECTOR(yes, select)(where, yes, no)
/* The lanes where a < b as bits, and a choice by such bits. */
#define vless(a, b) BY_VECTOR(a, less)(a, b)
#define vblend(bits, yes, no) BY_VECTOR(yes, blend)(bits, yes, no)

INLINE vfloat to_float(vint x) { return __builtin_convertvector(x, vfloat); }

/* 0, 1, 2, ... */
INLINE vint lane_numbers(void)
{
    vint numbers = {0};
    UNROLLED for (int lane = 0; lane < LANES; lane++) numbers[lane] = lane;
    return numbers;
}
