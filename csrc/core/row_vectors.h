/* The user's values, a vector at a time. */
#pragma once

#include "core/rows.h"
#include "core/simd.h"

/* Up to a vector of stored values from `start`, as doubles. The lanes past the first n are 0. */
INLINE vdouble pick_doubles(const RowView *rows, int64_t start, int64_t n)
{
    if (rows->type == ROWS_FLOAT64)
        return vload_part((const double *)rows->values + start, n);
#if VECTOR_BYTES == 64
    __mmask8 lanes = (__mmask8)((1u << MIN(n, DOUBLE_LANES)) - 1);
    if (rows->type == ROWS_FLOAT32)
        return _mm512_cvtps_pd(_mm256_maskz_loadu_ps(lanes, (const float *)rows->values + start));
    __m128i bytes = _mm_maskz_loadu_epi8(lanes, (const uint8_t *)rows->values + start);
    return _mm512_cvtepi32_pd(_mm256_cvtepu8_epi32(bytes));
#elif VECTOR_BYTES == 32
    if (rows->type == ROWS_FLOAT32 && n >= DOUBLE_LANES)
        return _mm256_cvtps_pd(_mm_loadu_ps((const float *)rows->values + start));
    if (rows->type == ROWS_FLOAT32)
        return _mm256_cvtps_pd(
            _mm256_castps256_ps128(vload_part((const float *)rows->values + start, n)));
    uint64_t bytes = load_word((const uint8_t *)rows->values + start, MIN(n, DOUBLE_LANES));
    return _mm256_cvtepi32_pd(_mm_cvtepu8_epi32(_mm_cvtsi32_si128((int32_t)bytes)));
#else
    vdouble x = {0};
    WITH_VALUES(rows, UNROLLED for (int i = 0; i < DOUBLE_LANES; i++) if (i < n) x[i] =
                          values[start + i]);
    return x;
#endif
}

/* The same in rows that come in order. Asking ahead makes narrow ones several times faster. */
INLINE vdouble load_doubles(const RowView *rows, int64_t start, int64_t n)
{
    const int size = rows->type == ROWS_FLOAT64 ? 8 : rows->type == ROWS_FLOAT32 ? 4 : 1;
    __builtin_prefetch((const void *)((uintptr_t)rows->values + start * size + 2048));
    return pick_doubles(rows, start, n);
}

INLINE vfloat to_floats(vdouble low, vdouble high)
{
#if VECTOR_BYTES == 64
    return _mm512_insertf32x8(_mm512_castps256_ps512(_mm512_cvtpd_ps(low)), _mm512_cvtpd_ps(high),
                              1);
#elif VECTOR_BYTES == 32
    return _mm256_set_m128(_mm256_cvtpd_ps(high), _mm256_cvtpd_ps(low));
#else
    return (vfloat){low[0], low[1], high[0], high[1]};
#endif
}

/* Up to a vector of bytes, as floats. The lanes past the first n are 0. */
INLINE vfloat load_bytes(const uint8_t *bytes, int64_t n)
{
#if VECTOR_BYTES == 64
    __m128i some = _mm_maskz_loadu_epi8((__mmask16)((1u << MIN(n, LANES)) - 1), bytes);
    return to_float((vint)_mm512_cvtepu8_epi32(some));
#elif VECTOR_BYTES == 32
    return to_float((vint)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load_word(bytes, n))));
#else
    vint x = {0};
    UNROLLED for (int i = 0; i < LANES; i++) if (i < n) x[i] = bytes[i];
    return to_float(x);
#endif
}
