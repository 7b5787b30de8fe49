/* From the plain weights to the copies that products with many rows read. */
#pragma once

#include "layer/fixed.h"
#include "rbm/conditional.h"

static void pack_share(const Conditional *layer)
{
    Range panels = my_share(count_panels(layer->units.n_units));
    for (int64_t panel = panels.start; panel < panels.stop; panel++)
        pack_panel(weights_of(layer), panel, layer->plain, layer->transposed);
}

static void pack(const Conditional *layer, int n_threads)
{
    ON_THREADS(n_threads, pack_share(layer));
}

INLINE FixedRow *rounded_strip(const Conditional *layer, int64_t strip)
{
    return (FixedRow *)layer->rounded + strip * (layer->inputs.n_units + 1);
}

/* A square of a strip's width goes through the first cache, a panel at a time. */
static void round_square(const Conditional *layer, int64_t strip, int64_t input, vshort *largest)
{
    _Alignas(64) float room[STRIP * PANEL];
    int64_t n_inputs = layer->inputs.n_units, n_units = layer->units.n_units;
    int64_t depth = MIN(STRIP, n_inputs - input), skipped = input > 0;
    FixedRow *before = rounded_strip(layer, strip) + input;
    memset(before + skipped, 0, (depth + 1 - skipped) * sizeof *before);
    for (int64_t unit = strip * STRIP; unit < MIN(n_units, (strip + 1) * STRIP); unit += PANEL) {
        int64_t n = MIN(PANEL, n_units - unit);
        Tile piece = {room, padded(n)};
        if (layer->transposed)
            transpose((Tile){(float *)layer->plain + unit * n_inputs + input, n_inputs}, n, depth,
                      piece);
        else
            for (int64_t i = 0; i < depth; i++)
                for (int64_t j = 0; j < n; j += LANES)
                    vstore(tile_row(piece, i) + j,
                           vload_part(layer->plain + (input + i) * n_units + unit + j, n - j));
        round_rows(piece, depth, unit / PANEL % 2, before, largest);
    }
}

/* The squares are taken in the order in which the matrix lies. */
static void round_share(Conditional *layer)
{
    int64_t n_strips = count_strips(layer->units.n_units);
    int64_t n_runs = count_strips(layer->inputs.n_units);
    bool transposed = layer->transposed;
    vshort largest = {0};
    for (Range squares = my_share(n_strips * n_runs); squares.start < squares.stop;) {
        int64_t k = squares.start++;
        round_square(layer, transposed ? k / n_runs : k % n_strips,
                     STRIP * (transposed ? k % n_runs : k / n_strips), &largest);
    }
#pragma omp critical(fastrbm_span)
    layer->span = MIN(layer->span, safe_span(largest));
}

static void round_layer(Conditional *layer, int n_threads)
{
    layer->span = safe_span((vshort){0});
    ON_THREADS(n_threads, round_share(layer));
}
