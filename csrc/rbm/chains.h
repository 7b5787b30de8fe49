/* Block Gibbs chains of a fixed machine: plain, tempered, annealed or clamped.
 *
 * With a base, a chain at beta has minus the energy
 *
 *     base_v . v + base_h . h + beta (v . weights . h + bias_v . v + bias_h . h).
 *
 * Threads share out rows and never wait for each other. Within a block of rows the loop over
 * strips is outermost, so a strip stays in cache. */
#pragma once

#include "rbm/narrow.h"
#include "rbm/packing.h"

INLINE States states_of(const RowSource *source, int64_t row)
{
    if (source->bits.at)
        return (States){.bits = bits_from(source->bits, row)};
    Tile values = {(float *)source->rows->values, source->rows->stride};
    return (States){.values = tile_from(values, row, 0)};
}

/* A block of chains, and the inputs of its half-step: `lists` if rounded, or else `operand`. */
typedef struct {
    int64_t first_row, n_rows;
    Lists lists;
    Operand operand;
    bool rounded;
    Tile fields, tempered; /* for one group of rows */
} Block;

/* The units that are drawn together. */
INLINE int64_t run_length(Units units) { return units.kind == CATEGORICAL ? units.n_units : STRIP; }

static void fields_of_run(const Conditional *layer, const Block *block, int64_t r, int64_t n_rows,
                          int64_t first, int64_t n)
{
    for (int64_t j = 0; j < n; j += block->rounded ? STRIP : PANEL) {
        int64_t panel = (first + j) / PANEL;
        Tile out = tile_from(block->fields, 0, j);
        if (block->rounded)
            multiply_fixed(block->lists, r, n_rows, rounded_strip(layer, panel / 2), layer->span,
                           strip_width(layer->units.n_units, panel / 2), bias_of(layer, panel),
                           out);
        else
            compute_fields(layer, panel, &block->operand, r, n_rows, out);
    }
}

static bool are_finite(Tile fields, int64_t n_rows, int64_t n)
{
    vint marks = {0};
    for (int64_t r = 0; r < n_rows; r++)
        for (int64_t j = 0; j < n; j += LANES)
            marks |= (vint)(vload(tile_row(fields, r) + j) * 0);
    return vsum(vabs((vfloat)marks)) == 0;
}

static void half_step(const Chains *chains, const Block *block, int64_t step, Stage stage)
{
    const Conditional *layer = step % 2 ? chains->down : chains->up;
    const RowSource *out = step % 2 ? chains->visible : chains->hidden;
    Units units = layer->units;
    for (int64_t first = 0; first < units.n_units; first += run_length(units))
        for (int64_t r = 0; r < block->n_rows; r += ROW_GROUP) {
            int64_t n_rows = MIN(ROW_GROUP, block->n_rows - r), row = block->first_row + r;
            int64_t n = MIN(run_length(units), units.n_units - first);
            fields_of_run(layer, block, r, n_rows, first, n);
            if (!block->rounded && !are_finite(block->fields, n_rows, n))
                *chains->overflowed = true;
            for (int64_t i = 0; i < n_rows && layer->base; i++) {
                float beta = (float)stage.beta * chains->betas[row + i];
                const float *base = layer->base + first, *field = tile_row(block->fields, i);
                float *tempered = tile_row(block->tempered, i);
                for (int64_t j = 0; j < n; j += LANES)
                    vstore(tempered + j, vload(base + j) + beta * vload(field + j));
            }
            draw_units(
                units, layer->base ? block->tempered : block->fields, n_rows, first, n,
                unit_streams(chains->key, (chains->first_chain + row) / ROW_GROUP, first, step),
                states_of(out, row));
            for (int64_t i = 0; i < n_rows && stage.share != 0; i++)
                chains->gains[row + i] += stage.share * dot_states(states_of(out, row + i), first,
                                                                   n, tile_row(block->fields, i));
        }
}

static void clamp(const Chains *chains, int64_t row)
{
    const uint8_t *clamped = bits_from(chains->clamped, row).at;
    States to = states_of(chains->visible, row), from = states_of(chains->given, row);
    int64_t n = chains->visible->n_columns;
    if (to.bits.at)
        for (int64_t i = 0; 8 * i < n; i++)
            to.bits.at[i] = (to.bits.at[i] & ~clamped[i]) | (from.bits.at[i] & clamped[i]);
    else
        for (int64_t i = 0; i < n; i++)
            to.values.at[i] = clamped[i / 8] >> i % 8 & 1 ? from.values.at[i] : to.values.at[i];
}

static void advance(const Chains *chains, Block *block, int64_t step, Stage stage)
{
    const Conditional *layer = step % 2 ? chains->down : chains->up;
    const RowSource *from = step == 0 ? chains->start : step % 2 ? chains->hidden : chains->visible;
    int64_t n_inputs = block->operand.depth = layer->inputs.n_units, first = block->first_row;
    block->rounded = layer->rounded && from->bits.at;
    if (block->rounded)
        list_rows(block->lists, bits_from(from->bits, first), block->n_rows, n_inputs);
    else
        load_rows(&block->operand, from, NULL, first, block->n_rows);
    if (step == 0 || step % 2)
        stage.share = 0;
    half_step(chains, block, step, stage);
    for (int64_t row = first; row < first + block->n_rows; row++) {
        if (step % 2 && chains->given)
            clamp(chains, row);
        if (stage.share != 0)
            chains->gains[row] +=
                stage.share * dot_states(states_of(from, row), 0, n_inputs, chains->down->bias);
    }
}

static bool run_share(const Chains *chains, Range all, Range steps, const Stage *stages)
{
    Range groups = my_share(CEIL_DIV(all.stop - all.start, ROW_GROUP));
    Range rows = {all.start + groups.start * ROW_GROUP,
                  MIN(all.stop, all.start + groups.stop * ROW_GROUP)};
    if (is_narrow(chains)) {
        run_narrow(chains, rows, steps, stages);
        return true;
    }
    Arena arena = {0};
    Units visible = chains->up->inputs, hidden = chains->up->units;
    int64_t widest = MAX(visible.n_units, hidden.n_units);
    int64_t size = block_rows((groups.stop - groups.start) * ROW_GROUP, widest);
    int64_t n_listed = chains->up->rounded ? size : 0;
    int64_t n_loaded = !n_listed || (steps.start == 0 && !chains->start->bits.at) ? size : 0;
    int64_t stride = spread(ROUND_UP(MAX(run_length(visible), run_length(hidden)), STRIP));
    int64_t n_tempered = chains->up->base ? ROW_GROUP : 0;
    Block block = {.lists = new_lists(&arena, n_listed, widest),
                   .operand = new_operand(&arena, n_loaded, widest, widest),
                   .fields = {ALLOCATE(&arena, float, ROW_GROUP *stride), stride},
                   .tempered = {ALLOCATE(&arena, float, n_tempered *stride), stride}};
    bool done = !arena.failed;
    for (int64_t row = rows.start; row < rows.stop && done; row += size) {
        block.first_row = row;
        block.n_rows = MIN(size, rows.stop - row);
        for (int64_t step = steps.start; step < steps.stop; step++)
            advance(chains, &block, step, stages ? stages[step - steps.start] : (Stage){0});
    }
    release(&arena);
    return done;
}

static bool run_chains(const Chains *chains, int64_t start, int64_t stop, int64_t first,
                       int64_t last, const Stage *stages, int n_threads)
{
    Range rows = {start, stop}, steps = {first, last};
    n_threads = (int)MAX(1, MIN(n_threads, CEIL_DIV(stop - start, ROW_GROUP)));
    RETURN_ON_THREADS(n_threads, run_share(chains, rows, steps, stages));
}
