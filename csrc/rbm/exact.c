/* Free energy and pseudo-likelihood, in double precision. */
#define DOUBLE_PRECISION

#include "rbm/pseudo_likelihood.h"

enum { BLOCK = 48 };

/* F(v) = |v|^2 / 2, for continuous units, - b . v - the sum of the hidden log-normalisers. */
static void free_energy(const Block *block, const Operand *x, double *out)
{
    for (int64_t r = 0; r < block->n_rows; r++) {
        out[r] = -dot_row(x, r, block->input_bias) - block->totals[r];
        if (is_discrete(block->layer->inputs))
            continue;
        memset(block->values.at, 0, x->depth * sizeof(double));
        add_row(x, r, 1, block->values.at);
        out[r] += dot_row(x, r, block->values.at) / 2;
    }
}

static Tile new_tile(Arena *arena, int64_t n_rows, int64_t n_columns)
{
    return (Tile){ALLOCATE(arena, double, n_rows *spread(n_columns)), spread(n_columns)};
}

static bool score(const Conditional *layer, const double *input_bias, int64_t every,
                  const RowSource *inputs, int64_t start, int64_t stop, double *out, int n_threads)
{
    bool failed = false;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        Arena arena = {0};
        Range share = my_share(stop - start);
        int64_t n_rows = MIN(BLOCK, share.stop - share.start), n_units = layer->units.n_units;
        int64_t n_kept = every ? n_rows : 1;
        int64_t n_weights = every ? MAX(3 * FLIPS, count_categories(layer->inputs)) : 0;
        Operand x = new_source_operand(&arena, inputs, n_rows);
        Block block = {.layer = layer,
                       .input_bias = input_bias,
                       .values = new_tile(&arena, n_kept, layer->inputs.n_units + FLIPS),
                       .fields = new_tile(&arena, n_rows, n_units),
                       .on = new_tile(&arena, n_kept, n_units),
                       .off = new_tile(&arena, n_kept, n_units),
                       .weights = new_tile(&arena, n_weights, n_units),
                       .moved = new_tile(&arena, 1, n_units).at,
                       .totals = ALLOCATE(&arena, double, n_rows)};
        failed = arena.failed;
        for (int64_t row = start + share.start; row < start + share.stop && !failed; row += BLOCK) {
            block.n_rows = MIN(BLOCK, start + share.stop - row);
            load_rows(&x, inputs, NULL, row, block.n_rows);
            for (int64_t panel = 0; panel < count_panels(n_units); panel++)
                compute_fields(layer, panel, &x, 0, block.n_rows,
                               tile_from(block.fields, 0, panel * PANEL));
            for (int64_t r = 0; r < block.n_rows; r++)
                block.totals[r] = log_normalizers(layer->units, tile_row(block.fields, r));
            if (every)
                pseudo_likelihood(&block, &x, every, out + row);
            else
                free_energy(&block, &x, out + row);
        }
        release(&arena);
    }
    return !failed;
}

DEFINE_KERNELS(ExactKernels, exact_kernels) = {pack, score};
