/* Spins as bits. `pack` makes a word for each unit of up to 32 rows, with bit c for row c. */
#pragma once

#include "core/simd.h"

typedef int8_t vbytes __attribute__((vector_size(LANES)));

INLINE vint widen(vbytes x)
{
#if VECTOR_BYTES == 64 /* GCC would go byte by byte */
    return (vint)_mm512_cvtepi8_epi32((__m128i)x);
#elif VECTOR_BYTES == 32
    return (vint)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)&x));
#else
    return __builtin_convertvector(x, vint);
#endif
}

/* Bit i is set where byte i is negative. n is 16, 32 or 64. */
INLINE uint64_t negative_bytes(const int8_t *bytes, int n)
{
    uint64_t bits = 0;
#ifdef X86
    UNROLLED for (int i = 0; i < n; i += 16) bits |=
        (uint64_t)_mm_movemask_epi8(_mm_loadu_si128((const void *)(bytes + i))) << i;
#else
    for (int i = 0; i < n; i++)
        bits |= (uint64_t)(bytes[i] < 0) << i;
#endif
    return bits;
}

/* Sets a bit where a row equals `sign`. Lanes to spare copy the last row. The last vector of units
 * overlaps the one before it, and fewer units than a vector go one by one. */
static void pack(const int8_t *rows, int n_rows, int64_t n, int8_t sign, uint32_t *restrict words)
{
    int n_spare = 32 - n_rows;
    for (int64_t i = 0; n < LANES && i < n; i++) {
        uint32_t word = 0;
        for (int lane = 0; lane < n_rows; lane++)
            word |= (uint32_t)(rows[lane * n + i] == sign) << lane;
        words[i] = (uint32_t)((int32_t)(word << n_spare) >> n_spare);
    }
    for (int64_t start = 0; n >= LANES && start < n; start += LANES) {
        int64_t i = MIN(start, n - LANES);
        vuint word = {0};
        for (int lane = 0; lane < n_rows; lane++) {
            vbytes spins;
            memcpy(&spins, rows + lane * n + i, sizeof spins);
            word = word >> 1 | ((vuint)(widen(spins) == sign) & 1u << 31);
        }
        vint spread = (vint)word >> n_spare;
        memcpy(words + i, &spread, sizeof spread);
    }
}

static void unpack(const uint32_t *words, uint32_t lanes, int64_t n, int8_t *restrict rows)
{
    for (int64_t i = 0; n < LANES && i < n; i++)
        for (uint32_t rest = lanes, word = words[i]; rest; rest &= rest - 1)
            rows[__builtin_ctz(rest) * n + i] = word & rest & -rest ? 1 : -1;
    for (int64_t start = 0; n >= LANES && start < n; start += LANES) {
        int64_t i = MIN(start, n - LANES);
        vuint word;
        memcpy(&word, words + i, sizeof word);
        for (uint32_t rest = lanes; rest; rest &= rest - 1) {
            vbytes spins = __builtin_convertvector(((word & rest & -rest) == 0) | 1, vbytes);
            memcpy(rows + __builtin_ctz(rest) * n + i, &spins, sizeof spins);
        }
    }
}
