/* The product of a tile that is mostly zeros: each input that is lit in some row adds its weights
 * to the sums of those rows. The sums stay in the first cache, and each weight is fetched once. */
#pragma once

#include "inference/strips.h"

/* The inputs that are not 0 in some row, each with a bit for those rows. */
typedef struct {
    int32_t *inputs;
    uint64_t *rows;
    int64_t n_inputs, n_values;
} Lit;

static void find_lit(Lit *lit, const real *tile, int64_t depth, Block block)
{
    const uint64_t present = ~(uint64_t)0 >> (64 - block.n_rows);
    int32_t *restrict inputs = lit->inputs;
    uint64_t *restrict lit_rows = lit->rows;
    int64_t n = 0, n_values = 0;
    WITH_VECTORS(
        block.width, for (int64_t i = 0; i < depth; i++, tile += block.width) {
            uint64_t rows = 0;
            EACH_VECTOR rows |= (uint64_t)lit_lanes(vload(VECTOR_AT(tile))) << v * REAL_LANES;
            inputs[n] = (int32_t)i, lit_rows[n] = rows &= present;
            n += rows != 0;
            n_values += __builtin_popcountll(rows);
        });
    lit->n_inputs = n, lit->n_values = n_values;
}

INLINE void scatter_strip(const Lit lit, const real *tile, Block block, Tile weights,
                          int64_t n_units, real *sums, const int n_vectors)
{
    enum { AHEAD = 6 };
    for (int64_t r = 0; r < block.n_rows; r++)
        EACH_VECTOR vstore(VECTOR_AT(sums + r * STRIP_UNITS), (vreal){0});
    for (int64_t k = 0; k < lit.n_inputs; k++) {
        const char *coming =
            (const char *)tile_row(weights, lit.inputs[MIN(k + AHEAD, lit.n_inputs - 1)]);
        UNROLLED for (int at = 0; at < n_vectors * VECTOR_BYTES; at += 64)
            __builtin_prefetch(coming + at);
        __builtin_prefetch(coming + n_units * sizeof(real) - 1);
        const real *row = tile_row(weights, lit.inputs[k]),
                   *values = tile + lit.inputs[k] * block.width;
        vreal strip[STRIP_VECTORS];
        EACH_VECTOR strip[v] = load_strip(row, n_units, v, n_vectors);
        uint64_t rows = lit.rows[k];
        do {
            const int64_t r = __builtin_ctzll(rows);
            const real value = values[r];
            real *to = sums + r * STRIP_UNITS;
            EACH_VECTOR vstore(VECTOR_AT(to), multiply_add(value, strip[v], vload(VECTOR_AT(to))));
        } while (rows &= rows - 1);
    }
}

/* Sets the block's tile of sums. */
static void sum_lit(const Lit *lit, const real *tile, Block block, Weights weights, real *out)
{
    STRIPS_TO_TILE(block, weights, out,
                   scatter_strip(*lit, tile, block, strip, n, sums, n_vectors));
}
