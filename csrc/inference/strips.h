/* Sparse products take the units a strip at a time, with the units of a row side by side. They add
 * their terms in the order of the dense product, which therefore gives the same bits. */
#pragma once

#include "inference/block.h"

enum { STRIP_VECTORS = 8, STRIP_UNITS = STRIP_VECTORS * REAL_LANES };

typedef struct {
    Tile values; /* inputs by units or, if transposed, units by inputs: those have no strips */
    int64_t n_inputs, n_units;
    bool transposed;
} Weights;

INLINE Weights weights_of(const PlainLayer *layer)
{
    Tile values = {(real *)layer->weights, layer->transposed ? layer->n_inputs : layer->n_units};
    return (Weights){values, layer->n_inputs, layer->n_units, layer->transposed};
}

/* Vector v of a strip of weights. Only the last may be cut short. */
INLINE vreal load_strip(const real *row, int64_t n_units, const int v, const int n_vectors)
{
    return v < n_vectors - 1 ? vload(VECTOR_AT(row))
                             : vload_part(VECTOR_AT(row), n_units - v * REAL_LANES);
}

/* Runs `statement` for each `strip` of the weights, whose `n` units from `j` fill a constant
 * `n_vectors`, and then the rest. */
#define EACH_STRIP(weights, statement, ...)                                                        \
    do {                                                                                           \
        const int64_t n_units = (weights).n_units;                                                 \
        const int64_t size = padded(CEIL_DIV(n_units, CEIL_DIV(n_units, STRIP_UNITS)));            \
        for (int64_t j = 0; j < n_units; j += size) {                                              \
            const int64_t n = MIN(size, n_units - j);                                              \
            const Tile strip = tile_from((weights).values, 0, j);                                  \
            UNROLLED for (int n_vectors = 1; n_vectors <= STRIP_VECTORS;                           \
                          n_vectors++) if (padded(n) == n_vectors * REAL_LANES) statement;         \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
    } while (0)

/* The same for a statement that sets the rows of `sums`, which then go to the block's tile. */
#define STRIPS_TO_TILE(block, weights, out, statement)                                             \
    _Alignas(64) real sums[PANEL * STRIP_UNITS];                                                   \
    EACH_STRIP(weights, statement,                                                                 \
               transpose((Tile){sums, STRIP_UNITS}, (block).n_rows, n,                             \
                         (Tile){(out) + j * (block).width, (block).width}))
