/* The means of one layer given the other. Within a block of rows the loop over panels is outermost,
 * so a panel stays in cache. */
#pragma once

#include "layer/tables.h"
#include "rbm/conditional.h"

/* Categorical fields are stored as they are: their means need the whole row. */
static void store_means(Units units, Tile fields, int64_t n_rows, int64_t n, Tile out)
{
    WITH_KIND(
        units, for (int64_t r = 0; r < n_rows; r++) {
            for (int64_t j = 0; j < n; j += LANES)
                vstore_part(tile_row(out, r) + j, unit_mean(kind, vload(tile_row(fields, r) + j)),
                            n - j);
        });
}

static void finish_means(Units units, int64_t n_rows, Tile out)
{
    for (int64_t r = 0; r < n_rows && units.kind == CATEGORICAL; r++)
        category_means(units, tile_row(out, r));
}

/* `weights` are those of the panel, unless they are not packed. */
static void means_of_panel(const Conditional *layer, int64_t panel, Tile weights, const Operand *x,
                           Tile out)
{
    enum { N_ROWS = 48 }; /* whole dense tiles */
    _Alignas(64) float room[N_ROWS * PANEL];
    Tile fields = {room, PANEL};
    int64_t n = MIN(PANEL, layer->units.n_units - panel * PANEL);
    for (int64_t first = 0; first < x->n_rows; first += N_ROWS) {
        int64_t n_rows = MIN(N_ROWS, x->n_rows - first);
        Tile to = tile_from(out, first, panel * PANEL);
        for (int64_t r = 0; r < n_rows; r++)
            for (int64_t j = 0; j < n; j += 16)
                __builtin_prefetch(tile_row(to, r) + j, 1, 2);
        if (weights.at)
            multiply(x, first, n_rows, weights, bias_of(layer, panel), fields);
        else
            compute_fields(layer, panel, x, first, n_rows, fields);
        store_means(layer->units, fields, n_rows, n, to);
    }
}

static bool means_by_tables(const Conditional *layer, const RowSource *inputs, Range rows,
                            float *out)
{
    const int64_t n_units = layer->units.n_units;
    TabledBlocks block = open_blocks(inputs, rows, n_units);
    while (next_fields(&block, layer->plain, layer->bias)) {
        Tile to = {out + block.first * n_units, n_units};
        store_means(layer->units, block.fields, block.n_rows, n_units, to);
        finish_means(layer->units, block.n_rows, to);
    }
    return close_blocks(&block);
}

static bool means_of_rows(const Conditional *layer, const RowSource *inputs, Range rows, float *out)
{
    Arena arena = {0};
    int64_t size = block_rows(rows.stop - rows.start, inputs->longest);
    Operand x = new_source_operand(&arena, inputs, size);
    bool done = !arena.failed;
    for (int64_t row = rows.start; row < rows.stop && done; row += size) {
        load_rows(&x, inputs, NULL, row, MIN(size, rows.stop - row));
        Tile to = tile_from((Tile){out, layer->units.n_units}, row, 0);
        for (int64_t panel = 0; panel < count_panels(layer->units.n_units); panel++)
            means_of_panel(layer, panel, (Tile){0}, &x, to);
        finish_means(layer->units, x.n_rows, to);
    }
    release(&arena);
    return done;
}

/* For one block of rows, threads share out the panels, and pack each just before its only use. */
static bool means_by_panels(const Conditional *layer, const RowSource *inputs, Range rows,
                            float *out)
{
    Arena arena = {0};
    const int64_t depth = layer->inputs.n_units, n_units = layer->units.n_units;
    Operand x = new_source_operand(&arena, inputs, rows.stop - rows.start);
    float *room = SCRATCH(&arena, float, depth *PANEL);
    bool done = !arena.failed;
    if (done)
        load_rows(&x, inputs, NULL, rows.start, rows.stop - rows.start);
    for (Range mine = my_share(count_panels(n_units)); done && mine.start < mine.stop;) {
        const int64_t panel = mine.start++;
        const Tile weights = {room, panel_width(n_units, panel)};
        copy_panel((Panels){NULL, depth, n_units}, panel, layer->plain, layer->transposed, weights);
        means_of_panel(layer, panel, weights, &x, (Tile){out + rows.start * n_units, n_units});
    }
    release(&arena);
    return done;
}

static bool means(const Conditional *layer, const RowSource *inputs, int64_t start, int64_t stop,
                  float *out, int n_threads)
{
    bool tabled = suits_tables(inputs) && !layer->transposed;
    bool by_panels =
        !layer->panels && inputs->n_rows > FEW_ROWS && layer->units.kind != CATEGORICAL;
    RETURN_ON_THREADS(n_threads, tabled ? means_by_tables(layer, inputs, my_part(start, stop), out)
                                 : by_panels
                                     ? means_by_panels(layer, inputs, (Range){start, stop}, out)
                                     : means_of_rows(layer, inputs, my_part(start, stop), out));
}
