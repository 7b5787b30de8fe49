/* Each bit of a vector stands for one target sequence. A table says which targets have a given
 * symbol at a given site, so one load compares a site of the query with them all. Matches are added
 * up in vertical counters: vector k holds bit k of every target's count. */
#include "core/memory.h"
#include "core/simd.h"
#include "identity/api.h"

enum { N_TARGETS = 8 * VECTOR_BYTES, GROUP_BITS = 4, MAX_BITS = 32 };

/* The team shares out runs of sites, whose part of the table stays in the nearest cache. */
static void fill_table(vulong *table, Alignment alignment, int64_t first, int64_t n_targets)
{
    int64_t stride = ROUND_UP(alignment.n_sites, SITE_GROUP), n_symbols = alignment.n_symbols;
#pragma omp for
    for (int64_t run = 0; run < alignment.n_sites; run += SITE_GROUP) {
        int64_t n_sites = MIN(SITE_GROUP, alignment.n_sites - run);
        vulong *part = memset(table + run * n_symbols, 0, n_sites * n_symbols * sizeof *table);
        for (int bit = 0; bit < 8; bit++) /* so that no byte is written twice in a row */
            for (int64_t byte = 0; 8 * byte + bit < n_targets; byte++) {
                const uint8_t *codes = alignment.codes + (first + 8 * byte + bit) * stride + run;
                for (int64_t i = 0; i < n_sites; i++)
                    ((uint8_t *)(part + i * n_symbols + codes[i]))[byte] |= 1 << bit;
            }
    }
}

/* A full adder: adds a and b to `digit`, and returns the carry. */
INLINE vulong add_two(vulong *digit, vulong a, vulong b)
{
    vulong before = *digit;
    *digit = before ^ a ^ b;
    return (before & a) | ((before | a) & b);
}

/* The counters start at 2^n_bits - least, so they overflow where `least` sites match. */
INLINE int64_t count_in_table(const vulong *table, const uint8_t *query, Alignment alignment,
                              int64_t least, int n_bits)
{
    vulong low[GROUP_BITS], high[MAX_BITS], overflow = {0};
    UNROLLED for (int k = 0; k < GROUP_BITS; k++) low[k] = overflow - (-least >> k & 1);
    for (int k = GROUP_BITS; k < n_bits; k++)
        high[k] = overflow - (-least >> k & 1);
    for (const uint8_t *stop = query + alignment.n_sites; query < stop; query += SITE_GROUP) {
        vulong carries[SITE_GROUP];
        UNROLLED for (int i = 0; i < SITE_GROUP; i++, table += alignment.n_symbols) carries[i] =
            table[query[i]];
        UNROLLED for (int k = 0; k < GROUP_BITS; k++)
            UNROLLED for (int i = 0; i < SITE_GROUP >> (k + 1); i++) carries[i] =
                add_two(&low[k], carries[2 * i], carries[2 * i + 1]);
        for (int k = GROUP_BITS; k < n_bits; k++)
            carries[0] = add_two(&high[k], carries[0], (vulong){0});
        overflow |= carries[0];
    }
    int64_t count = 0;
    UNROLLED for (int lane = 0; lane < DOUBLE_LANES; lane++) count +=
        __builtin_popcountll(overflow[lane]);
    return count;
}

static bool count_neighbours(Alignment alignment, int64_t least, int64_t first, int64_t last,
                             int64_t start, int64_t stop, int64_t *counts, int n_threads)
{
    int64_t stride = ROUND_UP(alignment.n_sites, SITE_GROUP);
    int n_bits = MAX(GROUP_BITS, 64 - __builtin_clzll(least));
    Arena arena = {0};
    vulong *table = ALLOCATE(&arena, vulong, stride * alignment.n_symbols);
    if (!table)
        return false;
#pragma omp parallel num_threads(n_threads)
    for (int64_t target = start; target < stop; target += N_TARGETS) {
        fill_table(table, alignment, target, MIN(N_TARGETS, stop - target));
#pragma omp for
        for (int64_t row = first; row < last; row++)
            counts[row] +=
                count_in_table(table, alignment.codes + row * stride, alignment, least, n_bits);
    }
    release(&arena);
    return true;
}

DEFINE_KERNELS(IdentityKernels, identity_kernels) = {count_neighbours};
