/* Means and Gibbs chains of a fixed machine. Threads share out rows and never wait for each other.
 * Within a block of rows the loop over panels is outermost, so a panel stays in cache. */
#pragma once

#include "rbm/units.h"

static bool means(const Conditional *layer, const RowSource *inputs, int64_t start, int64_t stop,
                  float *out, int n_threads)
{
    bool failed = false;
    (void)n_threads;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        enum { N_ROWS = 24 }; /* whole dense tiles */
        Arena arena = {0};
        Range share = my_share(stop - start);
        int64_t block = block_rows(share.stop - share.start, inputs->longest);
        Operand x = new_source_operand(&arena, inputs, block);
        Tile fields = {ALLOCATE(&arena, float, N_ROWS *PANEL), PANEL};
        failed = arena.failed;
        for (int64_t row = start + share.start; row < start + share.stop && !failed; row += block) {
            load_rows(&x, inputs, NULL, row, MIN(block, start + share.stop - row));
            for (int64_t panel = 0; panel < count_panels(layer->n_units); panel++)
                for (int64_t first = 0; first < x.n_rows; first += N_ROWS) {
                    int64_t n_rows = MIN(N_ROWS, x.n_rows - first);
                    int64_t n = MIN(PANEL, layer->n_units - panel * PANEL);
                    Tile to = tile_from((Tile){out, layer->n_units}, row + first, panel * PANEL);
                    for (int64_t r = 0; r < n_rows; r++)
                        for (int64_t j = 0; j < n; j += 16)
                            __builtin_prefetch(tile_row(to, r) + j, 1, 2);
                    compute_fields(layer, panel, &x, first, n_rows, fields);
                    for (int64_t r = 0; r < n_rows; r++)
                        for (int64_t j = 0; j < n; j += LANES)
                            vstore_part(tile_row(to, r) + j,
                                        binary_mean(vload(tile_row(fields, r) + j)), n - j);
                }
        }
        release(&arena);
    }
    return !failed;
}

INLINE FixedRow *rounded_strip(const Conditional *layer, int64_t strip)
{
    return (FixedRow *)layer->rounded + strip * (layer->n_inputs + 1);
}

static void round_layer(Conditional *layer)
{
    vshort largest = {0};
    for (int64_t panel = 0; panel < count_panels(layer->n_units); panel++)
        round_panel(weights_of(layer), panel, rounded_strip(layer, panel / 2), &largest);
    layer->span = safe_span(largest);
}

/* The inputs of a half-step: `lists` serve rounded weights, and `operand` the others. */
typedef struct {
    Lists lists;
    Operand operand;
    bool rounded;
    int64_t first_row, n_rows;
} Inputs;

static void sample_layer(const Conditional *layer, const Inputs *x, Bits out, uint64_t key,
                         int64_t step)
{
    _Alignas(64) float room[ROW_GROUP * STRIP];
    for (int64_t strip = 0; strip < count_strips(layer->n_units); strip++)
        for (int64_t r = 0; r < x->n_rows; r += ROW_GROUP) {
            int64_t n_rows = MIN(ROW_GROUP, x->n_rows - r), row = x->first_row + r;
            Range panels = panels_in((Range){strip, strip + 1}, layer->n_units);
            if (x->rounded)
                multiply_fixed(x->lists, r, n_rows, rounded_strip(layer, strip), layer->span,
                               strip_width(layer->n_units, strip), bias_of(layer, panels.start),
                               (Tile){room, STRIP});
            for (int64_t panel = panels.start; panel < panels.stop; panel++) {
                Tile fields = {room + panel % 2 * PANEL, STRIP};
                if (!x->rounded)
                    compute_fields(layer, panel, &x->operand, r, n_rows, fields);
                sample_panel(fields, n_rows, panel, layer->n_units,
                             panel_streams(key, row / ROW_GROUP, panel, step), bits_from(out, row));
            }
        }
}

static bool gibbs(const Conditional *up, const Conditional *down, const RowSource *inputs,
                  Bits hidden, Bits visible, int64_t start, int64_t stop, int64_t first,
                  int64_t last, uint64_t key, int n_threads)
{
    bool failed = false;
    (void)n_threads;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        Arena arena = {0};
        Range groups = my_share(CEIL_DIV(stop - start, ROW_GROUP));
        Range rows = {start + groups.start * ROW_GROUP, MIN(stop, start + groups.stop * ROW_GROUP)};
        int64_t widest = MAX(up->n_inputs, up->n_units);
        int64_t block = block_rows((groups.stop - groups.start) * ROW_GROUP, widest);
        Inputs x = {.lists = new_lists(&arena, block, widest),
                    .operand = new_operand(&arena, block, widest, widest)};
        failed = arena.failed;
        for (x.first_row = rows.start; x.first_row < rows.stop && !failed; x.first_row += block) {
            x.n_rows = MIN(block, rows.stop - x.first_row);
            for (int64_t step = first; step < last; step++) {
                const Conditional *layer = step % 2 ? down : up;
                Bits from = step % 2 ? hidden : visible;
                x.operand.depth = layer->n_inputs;
                x.rounded = step > 0 && layer->rounded;
                if (step == 0)
                    load_rows(&x.operand, inputs, NULL, x.first_row, x.n_rows);
                else if (x.rounded)
                    list_rows(x.lists, bits_from(from, x.first_row), x.n_rows, layer->n_inputs);
                else
                    load_bits(&x.operand, bits_from(from, x.first_row), NULL, x.n_rows);
                sample_layer(layer, &x, step % 2 ? visible : hidden, key, step);
            }
        }
        release(&arena);
    }
    return !failed;
}
