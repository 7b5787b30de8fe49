/* From the user's table to codes that are numbered from 0, and lie in runs of sites. */
#pragma once

#include "core/simd.h"
#include "core/threads.h"
#include "identity/api.h"

typedef uint8_t vbyte __attribute__((vector_size(VECTOR_BYTES)));

INLINE bool is_empty(vbyte bits)
{
#if VECTOR_BYTES == 32
    return _mm256_testz_si256((__m256i)bits, (__m256i)bits);
#else
    return !vless(to_float((vint)bits != 0), (vfloat){0});
#endif
}

INLINE uint32_t copy_run(const void *cells, int size, int64_t n, uint8_t *restrict codes)
{
    uint32_t every = 0;
    for (int64_t i = 0; i < n; i++) {
        uint32_t cell = size == 1 ? ((const uint8_t *)cells)[i] : ((const uint32_t *)cells)[i];
        codes[i] = (uint8_t)cell, every |= cell;
    }
    return every;
}

INLINE bool copy_rows(const char *table, int size, Alignment alignment)
{
    uint32_t every = 0;
    Range rows = my_share(alignment.n_sequences);
    for (int64_t row = rows.start, n = alignment.n_sites; row < rows.stop; row++)
        for (int64_t site = 0; site < n; site += RUN) {
            const char *cells = table + (row * n + site) * size;
            uint8_t *codes = alignment.codes + site * alignment.n_sequences + row * RUN;
            __builtin_prefetch(codes + 64, 1, 2);
            every |= site + RUN <= n ? copy_run(cells, size, RUN, codes)
                                     : copy_run(cells, size, n - site, codes);
        }
    return every < 256;
}

static bool copy_table(const void *table, int size, Alignment alignment, int n_threads)
{
    RETURN_ON_THREADS(n_threads,
                      size == 1 ? copy_rows(table, 1, alignment) : copy_rows(table, 4, alignment));
}

/* A code's number is how many of the symbols met so far come before its own. */
static bool encode(const void *table, int size, Alignment *alignment, int n_threads)
{
    if (!copy_table(table, size, *alignment, n_threads))
        return false;
    vbyte symbols[256], codes;
    int n_symbols = 0;
    uint8_t *at = alignment->codes;
    for (uint8_t *end = at + ROUND_UP(alignment->n_sites, RUN) * alignment->n_sequences;
         at < end;) {
        memcpy(&codes, at, sizeof codes);
        vbyte numbers = {0}, is_new = ~numbers;
#pragma GCC unroll 4
        for (int k = 0; k < n_symbols; k++)
            numbers -= is_new &= ~(vbyte)(codes == symbols[k]);
        if (is_empty(is_new)) {
            memcpy(at, &numbers, sizeof numbers);
            at += sizeof numbers;
            continue;
        }
        int lane = 0;
        while (!is_new[lane])
            lane++;
        symbols[n_symbols++] = at[lane] + (vbyte){0};
    }
    alignment->n_symbols = n_symbols;
    return true;
}
