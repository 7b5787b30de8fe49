/* The terms of a polynomial, as the units of a layer: the inputs, then the products of two, and so
 * on. Input j multiplies the terms of one degree less that start from input j or a later one. */
#pragma once

#include "inference/inputs.h"

/* Sets the block's tile. `starts` is room for a number for each input. */
static void find_products(const InputView *inputs, int64_t n_terms, Block block, int32_t *starts,
                          real *terms)
{
    const int64_t n = inputs->rows.n_columns;
    int64_t next[PANEL];
    read_columns(inputs, block, (Range){0, n}, next, terms);
    for (int32_t j = 0; j < n; j++)
        starts[j] = j;
    WITH_VECTORS(
        block.width, for (int64_t end = n; end < n_terms;) {
            const Tile tile = {terms, n_vectors * REAL_LANES};
            for (int64_t j = 0, stop = end; j < n; j++) {
                int64_t term = starts[j];
                for (starts[j] = (int32_t)end; term < stop && end < n_terms; term++, end++)
                    EACH_VECTOR vstore(VECTOR_AT(tile_row(tile, end)),
                                       vload(VECTOR_AT(tile_row(tile, j))) *
                                           vload(VECTOR_AT(tile_row(tile, term))));
            }
        });
}
