/* The fields of one layer given the other. */
#pragma once

#include "core/threads.h"
#include "layer/product.h"
#include "rbm/units.h"

INLINE Panels weights_of(const Conditional *layer)
{
    return (Panels){layer->panels, layer->inputs.n_units, layer->units.n_units};
}

INLINE Tile bias_of(const Conditional *layer, int64_t panel)
{
    return (Tile){layer->bias + panel * PANEL, 0};
}

/* fields += row r times the plain weights of the n units from `first`. */
INLINE void add_weight_rows(const Conditional *layer, const Operand *x, int64_t r, int64_t first,
                            int64_t n, float *fields, const int n_vectors)
{
    vfloat sums[PANEL_VECTORS];
    EACH_VECTOR sums[v] = vload(VECTOR_AT(fields));
    const int64_t start = x->sparse ? x->starts[r] : r * x->row_stride;
    for (int64_t k = start, stop = x->sparse ? x->starts[r + 1] : k + x->depth; k < stop; k++) {
        const int64_t input = x->sparse ? x->indices[k] : k - start;
        const float *row = layer->plain + input * layer->units.n_units + first;
        EACH_VECTOR sums[v] +=
            (x->binary ? 1 : x->values[k]) * vload_part(VECTOR_AT(row), n - v * LANES);
    }
    EACH_VECTOR vstore(VECTOR_AT(fields), sums[v]);
}

/* The same for transposed weights: a vector of dot products at a time. */
static void add_dots(const Conditional *layer, const Operand *x, int64_t r, int64_t first,
                     int64_t n, float *fields)
{
    const int64_t depth = x->depth;
    if (first == 0 || x->n_rows > 1) { /* a lone row stays in place from the first panel on */
        memset(x->row, 0, padded(depth) * sizeof *x->row);
        add_row(x, r, 1, x->row);
    }
    for (int64_t j = 0; j < n; j += LANES) {
        vfloat dots[LANES], total = vload(fields + j);
        const float *rows[LANES];
        UNROLLED for (int u = 0; u < LANES; u++)
        {
            dots[u] = (vfloat){0};
            rows[u] = layer->plain + (first + MIN(j + u, n - 1)) * depth;
        }
        int64_t i = 0;
        for (; i + LANES <= depth; i += LANES)
            UNROLLED for (int u = 0; u < LANES; u++) dots[u] +=
                vload(x->row + i) * vload(rows[u] + i);
        UNROLLED for (int u = 0; u < LANES; u++) dots[u] +=
            i < depth ? vload(x->row + i) * vload_part(rows[u] + i, depth - i) : (vfloat){0};
        total += sum_each_real(dots);
        vstore(fields + j, vblend(real_units(j, n), total, (vfloat){0}));
    }
}

static void compute_fields(const Conditional *layer, int64_t panel, const Operand *inputs,
                           int64_t first, int64_t n_rows, Tile fields)
{
    const Tile bias = bias_of(layer, panel);
    if (layer->panels) {
        multiply(inputs, first, n_rows, panel_of(weights_of(layer), panel), bias, fields);
        return;
    }
    const int64_t unit = panel * PANEL, n = MIN(PANEL, layer->units.n_units - unit);
    for (int64_t r = 0; r < n_rows; r++) {
        float *row = memcpy(tile_row(fields, r), bias.at, padded(n) * sizeof *row);
        if (layer->transposed)
            add_dots(layer, inputs, first + r, unit, n, row);
        else
            WITH_VECTORS(padded(n),
                         add_weight_rows(layer, inputs, first + r, unit, n, row, n_vectors));
    }
}

/* Rows to load at a time: enough to pay for reading the weights, within a few megabytes. */
INLINE int64_t block_rows(int64_t n_rows, int64_t row_length)
{
    return MIN(n_rows, MAX(1, MIN(18, (1 << 16) / MAX(row_length, 1))) * ROW_GROUP);
}
