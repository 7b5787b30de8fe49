/* Free energy and pseudo-likelihood, in double precision. */
#define DOUBLE_PRECISION

#include "layer/tables.h"
#include "rbm/pseudo_likelihood.h"

/* F(v) = |v|^2 / 2, for continuous units, - b . v - the sum of the hidden log-normalisers. */
static void free_energy(const Block *block, const Operand *x, double *out)
{
    for (int64_t r = 0; r < block->n_rows; r++) {
        out[r] = -dot_row(x, r, block->machine->visible_bias) - block->totals[r];
        if (is_discrete(block->machine->visible))
            continue;
        memset(block->values.at, 0, x->depth * sizeof(double));
        add_row(x, r, 1, block->values.at);
        out[r] += dot_row(x, r, block->values.at) / 2;
    }
}

/* The same of 0/1 rows. */
static bool free_energies_by_tables(const PlainMachine *machine, const RowSource *inputs,
                                    Range rows, double *out)
{
    TabledBlocks block = open_blocks(inputs, rows, machine->hidden.n_units);
    while (next_fields(&block, machine->weights, machine->hidden_bias))
        for (int64_t r = 0; r < block.n_rows; r++)
            out[block.first + r] =
                -dot_bits(bits_from(block.states, r).at, machine->visible_bias, inputs->n_columns) -
                log_normalizers(machine->hidden, tile_row(block.fields, r));
    return close_blocks(&block);
}

static Tile new_tile(Arena *arena, int64_t n_rows, int64_t n_columns)
{
    return (Tile){ALLOCATE(arena, double, n_rows *spread(n_columns)), spread(n_columns)};
}

static bool score_rows(const PlainMachine *machine, int64_t every, const RowSource *inputs,
                       Range rows, double *out)
{
    Arena arena = {0};
    int64_t n_units = machine->hidden.n_units, n_left = rows.stop - rows.start;
    int64_t size = CEIL_DIV(n_left, n_left / (every ? 48 : 96) + 1), n_kept = every ? size : 1;
    int64_t n_weights = every ? 3 * MAX(FLIPS, count_categories(machine->visible)) : 0;
    Operand x = new_source_operand(&arena, inputs, size);
    Block block = {.machine = machine,
                   .values = new_tile(&arena, n_kept, machine->visible.n_units + FLIPS),
                   .fields = new_tile(&arena, size, n_units),
                   .on = new_tile(&arena, n_kept, n_units),
                   .off = new_tile(&arena, n_kept, n_units),
                   .weights = new_tile(&arena, n_weights, n_units),
                   .moved = new_tile(&arena, 1, n_units).at,
                   .totals = ALLOCATE(&arena, double, size)};
    bool done = !arena.failed;
    for (int64_t row = rows.start; row < rows.stop && done; row += size) {
        block.n_rows = MIN(size, rows.stop - row);
        load_rows(&x, inputs, NULL, row, block.n_rows);
        exact_fields(machine, &x, block.fields);
        for (int64_t r = 0; r < block.n_rows; r++)
            block.totals[r] = log_normalizers(machine->hidden, tile_row(block.fields, r));
        if (every)
            pseudo_likelihood(&block, &x, every, out + row);
        else
            free_energy(&block, &x, out + row);
    }
    release(&arena);
    return done;
}

static bool score(const PlainMachine *machine, int64_t every, const RowSource *inputs,
                  int64_t start, int64_t stop, double *out, int n_threads)
{
    bool tabled = !every && is_discrete(machine->visible) && suits_tables(inputs);
    RETURN_ON_THREADS(n_threads,
                      tabled ? free_energies_by_tables(machine, inputs, my_part(start, stop), out)
                             : score_rows(machine, every, inputs, my_part(start, stop), out));
}

DEFINE_KERNELS(ExactKernels, exact_kernels) = {score};
