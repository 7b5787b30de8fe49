/* The fields of one layer given the other. */
#pragma once

#include "core/threads.h"
#include "layer/product.h"
#include "rbm/units.h"

INLINE Panels weights_of(const Conditional *layer)
{
    return (Panels){layer->weights, layer->inputs.n_units, layer->units.n_units};
}

static void pack_share(const Conditional *layer, const float *weights, bool transposed)
{
    Range panels = my_share(count_panels(layer->units.n_units));
    for (int64_t panel = panels.start; panel < panels.stop; panel++)
        pack_panel(weights_of(layer), panel, weights, transposed);
}

static void pack(const Conditional *layer, const float *weights, bool transposed, int n_threads)
{
    ON_THREADS(n_threads, pack_share(layer, weights, transposed));
}

INLINE Tile bias_of(const Conditional *layer, int64_t panel)
{
    return (Tile){layer->bias + panel * PANEL, 0};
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
