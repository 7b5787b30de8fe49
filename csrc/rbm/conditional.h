/* The fields of one layer given the other. */
#pragma once

#include "core/threads.h"
#include "layer/product.h"
#include "rbm/units.h"

INLINE Panels weights_of(const Conditional *layer)
{
    return (Panels){layer->weights, layer->inputs.n_units, layer->units.n_units};
}

static void pack(const Conditional *layer, const float *weights, bool transposed, int n_threads)
{
#pragma omp parallel for num_threads(n_threads)
    for (int64_t panel = 0; panel < count_panels(layer->units.n_units); panel++) {
#ifdef DOUBLE_PRECISION
        Tile to = panel_of(weights_of(layer), panel);
        int64_t depth = layer->inputs.n_units, n_units = layer->units.n_units;
        int64_t first = panel * PANEL, n = MIN(PANEL, n_units - first);
        for (int64_t i = 0; i < depth; i++) {
            vstore(tile_row(to, i + 1) - REAL_LANES, (vreal){0});
            for (int64_t j = 0; j < n; j++)
                tile_row(to, i)[j] = transposed ? weights[(first + j) * depth + i]
                                                : weights[i * n_units + first + j];
        }
#else
        pack_panel(weights_of(layer), panel, weights, transposed);
#endif
    }
}

INLINE Tile bias_of(const Conditional *layer, int64_t panel)
{
    return (Tile){(real *)layer->bias + panel * PANEL, 0};
}

INLINE void compute_fields(const Conditional *layer, int64_t panel, const Operand *inputs,
                           int64_t first, int64_t n_rows, Tile fields)
{
    multiply(inputs, first, n_rows, panel_of(weights_of(layer), panel), bias_of(layer, panel),
             fields);
}

/* Rows to load at a time: enough to pay for reading the weights, within a few megabytes. */
INLINE int64_t block_rows(int64_t n_rows, int64_t row_length)
{
    return MIN(n_rows, MAX(1, MIN(18, (1 << 16) / MAX(row_length, 1))) * ROW_GROUP);
}
