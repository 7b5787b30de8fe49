/* Spins as bits. `pack` makes a word for each unit of up to 32 rows, with bit c for row c. */
#pragma once

#include "core/simd.h"

typedef int8_t vbytes __attribute__((vector_size(LANES)));

/* The first n bytes, a lane each. Memory past them is not touched, and loads as 0. */
INLINE vint load_spins(const int8_t *from, int64_t n)
{
#if VECTOR_BYTES == 64 /* GCC would widen byte by byte */
    return (vint)_mm512_cvtepi8_epi32(_mm_maskz_loadu_epi8((1u << MIN(n, LANES)) - 1, from));
#elif VECTOR_BYTES == 32
    return (vint)_mm256_cvtepi8_epi32(_mm_cvtsi64_si128(load_word(from, n)));
#else
    return __builtin_convertvector((vbytes)(uint32_t)load_word(from, MIN(n, LANES)), vint);
#endif
}

INLINE void store_bytes(int8_t *to, vint x, int64_t n)
{
#if VECTOR_BYTES == 32 /* GCC would narrow lane by lane */
    __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)x),
                                     _mm256_extracti128_si256((__m256i)x, 1));
    vbytes bytes = (vbytes)_mm_cvtsi128_si64(_mm_packs_epi16(shorts, shorts));
#else
    vbytes bytes = __builtin_convertvector(x, vbytes);
#endif
#if VECTOR_BYTES == 64
    _mm_mask_storeu_epi8(to, (1u << MIN(n, LANES)) - 1, (__m128i)bytes);
#else
    if (n >= LANES)
        memcpy(to, &bytes, LANES);
    else
        copy_short(to, &bytes, n, 1, LANES);
#endif
}

/* Those of 4 LANES spins whose bit is set. */
INLINE void negate_bytes(int8_t *bytes, uint64_t bits)
{
#if VECTOR_BYTES == 64
    __m512i x = _mm512_loadu_si512(bytes);
    _mm512_storeu_si512(bytes, _mm512_mask_sub_epi8(x, bits, _mm512_setzero_si512(), x));
#else
    UNROLLED for (int at = 0; at < 4 * LANES; at += 8)
    { /* 1 and -1 differ in all bits but the lowest */
        uint64_t word =
            load_word(bytes + at, 8) ^ (SET_MARKS[bits >> at & 255] & 0xfefefefefefefefe);
        memcpy(bytes + at, &word, 8);
    }
#endif
}

/* Bit i is set where byte i is negative. n is 16, 32, 48 or 64. */
INLINE uint64_t negative_bytes(const int8_t *bytes, int n)
{
    uint64_t bits = 0;
#if VECTOR_BYTES == 64
    if (n == 64)
        return _mm512_movepi8_mask(_mm512_loadu_si512(bytes));
#elif VECTOR_BYTES == 32
    if (n % 32 == 0) {
        UNROLLED for (int i = 0; i < n; i += 32) bits |=
            (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const void *)(bytes + i)))
            << i;
        return bits;
    }
#endif
#ifdef X86
    UNROLLED for (int i = 0; i < n; i += 16) bits |=
        (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const void *)(bytes + i))) << i;
#else
    for (int i = 0; i < n; i++)
        bits |= (uint64_t)(bytes[i] < 0) << i;
#endif
    return bits;
}

/* The words of the vector of units from i on, with a bit set where a row equals `sign`. Lanes to
 * spare copy the last row. */
INLINE void pack_vector(const int8_t *rows, int n_rows, int64_t n, int8_t sign, int64_t i,
                        uint32_t *words)
{
    vuint word = {0};
    for (int lane = 0; lane < n_rows; lane++)
        word = word >> 1 | ((vuint)(load_spins(rows + lane * n + i, n - i) == sign) & 1u << 31);
    vint spread = (vint)word >> (32 - n_rows);
    memcpy(words, &spread, sizeof spread);
}

/* Here and in `unpack`, `words` is padded to whole vectors. */
INLINE void pack(const int8_t *rows, int n_rows, int64_t n, int8_t sign, uint32_t *restrict words)
{
    for (int64_t i = 0; i < n; i += LANES)
        pack_vector(rows, n_rows, n, sign, i, words + i);
}

static inline void unpack(const uint32_t *words, uint32_t lanes, int64_t n, int8_t *restrict rows)
{
    for (int64_t i = 0; i < n; i += LANES) {
        vuint word;
        memcpy(&word, words + i, sizeof word);
        for (uint32_t rest = lanes; rest; rest &= rest - 1)
            store_bytes(rows + __builtin_ctz(rest) * n + i, ((word & rest & -rest) == 0) | 1,
                        n - i);
    }
}

/* Bit i of a row's words is set where its unit i is down. */
INLINE void pack_row(const int8_t *spins, int64_t n, uint64_t *words)
{
    for (int64_t w = 0; w < n / 64; w++)
        words[w] = negative_bytes(spins + 64 * w, 64);
    if (n % 64 && n > 64) { /* the last 64 overlap those before */
        words[n / 64] = negative_bytes(spins + n - 64, 64) >> (64 - n % 64);
    } else if (n % 64) {
        *words = 0;
        for (int64_t i = 0; i < n; i += LANES)
            *words |= (uint64_t)vless(to_float(load_spins(spins + i, n - i)), (vfloat){0}) << i;
    }
}

/* The units in which two such rows differ. */
INLINE int64_t distance(const uint64_t *a, const uint64_t *b, int64_t n_words)
{
    int64_t n_differ = 0;
#pragma GCC unroll 4
    for (int64_t w = 0; w < n_words; w++)
        n_differ += __builtin_popcountll(a[w] ^ b[w]);
    return n_differ;
}
