/* The means of one layer given the other. Within a block of rows the loop over panels is outermost,
 * so a panel stays in cache. */
#pragma once

#include "rbm/conditional.h"

/* Categorical fields are stored as they are: their means need the whole row. */
static void means_of_panel(const Conditional *layer, int64_t panel, const Operand *x, Tile out)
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
        compute_fields(layer, panel, x, first, n_rows, fields);
        WITH_KIND(
            layer->units, for (int64_t r = 0; r < n_rows; r++) {
                for (int64_t j = 0; j < n; j += LANES)
                    vstore_part(tile_row(to, r) + j,
                                unit_mean(kind, vload(tile_row(fields, r) + j)), n - j);
            });
    }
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
            means_of_panel(layer, panel, &x, to);
        for (int64_t r = 0; r < x.n_rows && layer->units.kind == CATEGORICAL; r++)
            category_means(layer->units, tile_row(to, r));
    }
    release(&arena);
    return done;
}

static bool means(const Conditional *layer, const RowSource *inputs, int64_t start, int64_t stop,
                  float *out, int n_threads)
{
    RETURN_ON_THREADS(n_threads, means_of_rows(layer, inputs, my_part(start, stop), out));
}
