/* sums[unit] = the sum over inputs of input * weight, for a block of rows.
 *
 * A dense product and one by lists give the same bits, so the choice between them is free, and no
 * row's result depends on the others, on the layout of the data, or on the threads. */
#pragma once

#include "inference/lists.h"
#include "inference/scatter.h"
#include "network/subnormals.h"

enum { RUN = 144 }; /* so many inputs of a block stay in the first cache while the weights pass */

/* A thread's scratch space. */
typedef struct {
    Arena arena;
    EntryLists lists;
    Lit lit;
    real *columns; /* of the inputs: a run of them, or all if they may be scattered */
    bool holds_inputs;
    unsigned mode;
} Room;

static inline void open_room(Room *room, Weights first, int64_t widest, int64_t width)
{
    *room = (Room){.mode = flush_subnormals(),
                   .holds_inputs = !first.transposed && first.n_units > 6 * REAL_LANES &&
                                   first.n_inputs <= DEEPEST && width > REAL_LANES};
    const int64_t n_held = room->holds_inputs ? first.n_inputs : MIN(first.n_inputs, RUN);
    room->columns = SCRATCH(&room->arena, real, n_held * width);
    room->lit.inputs = ALLOCATE(&room->arena, int32_t, MAX(n_held, widest));
    room->lit.rows = ALLOCATE(&room->arena, uint64_t, MAX(n_held, widest));
}

INLINE bool has_failed(const Room *room) { return room->arena.failed || room->lists.failed; }

/* Leaves the thread's outcome in the queue, unless that has a worse one. */
static inline void close_room(Room *room, Queue *queue, int64_t outcome)
{
    outcome = has_failed(room) ? OUT_OF_MEMORY : outcome;
    if (outcome != ALL_ANSWERED) {
#pragma omp critical(fastrbm_inference)
        queue->outcome = queue->outcome == ALL_ANSWERED ? outcome : MIN(queue->outcome, outcome);
    }
    restore_subnormals(room->mode);
    release(&room->arena);
    free(room->lists.own_values);
    free(room->lists.own_indices);
}

/* The share of lit inputs under which lists are quicker. The costs are in dense multiply-adds: of
 * an entry for each vector of units and for itself, and of looking through a vector of inputs. */
INLINE double worth_listing(Weights weights, Block block)
{
    const double per_vector = 3, per_entry = 4, per_look = 10;
    double dense = (double)weights.n_units * block.width / block.n_rows;
    return (dense - per_look) / (per_vector * padded(weights.n_units) + per_entry * REAL_LANES);
}

INLINE int64_t run_length(int64_t n_inputs)
{
    return n_inputs <= RUN ? RUN : padded(CEIL_DIV(n_inputs, CEIL_DIV(n_inputs, RUN)));
}

/* Setting up the general product would take longer than so few weights do. */
static void multiply_few(const Weights *weights, const real *inputs, real *sums)
{
    const int64_t stride = weights->values.stride;
    const Operand columns = {.depth = weights->n_inputs,
                             .values = weights->values.at,
                             .row_stride = weights->transposed ? stride : 1,
                             .depth_stride = weights->transposed ? 1 : stride};
    multiply_dense(&columns, 0, weights->n_units, inputs, NO_START, (Tile){sums, PANEL},
                   (Upcoming){0}, PANEL_VECTORS);
}

INLINE bool are_few(const Weights *weights, Block block)
{
    return weights->n_inputs * weights->n_units <= RUN && block.width == PANEL;
}

/* Adds what a run of inputs gives, while the weights of the next run arrive. */
static inline void add_run(Weights weights, Range run, const real *inputs, Block block, real *sums)
{
    const int64_t n = run.stop - run.start, stride = weights.values.stride;
    Operand columns = dense_operand(tile_from(weights.values, 0, run.start), weights.n_units, n);
    Upcoming next = {0};
    if (!weights.transposed) {
        const Operand rows =
            dense_operand(tile_from(weights.values, run.start, 0), n, weights.n_units);
        columns = transposed(&rows, NULL);
        next = (Upcoming){rows.values + n * stride, n * stride * sizeof(real),
                          run.stop < weights.n_inputs, 0};
    }
    const Tile out = {sums, block.width};
    multiply_ahead(&columns, 0, weights.n_units, (Tile){(real *)inputs, block.width},
                   run.start ? out : NO_START, out, next);
}

/* Whether scattering is quicker than the dense product. The costs are in dense multiply-adds of a
 * vector: for each vector of units, of a value, of an input, and of a row. */
INLINE bool worth_scattering(const Lit *lit, Weights weights, Block block)
{
    const double per_value = 2.5, per_input = 10, per_row = 10;
    double cost = per_value * lit->n_values + per_input * lit->n_inputs + per_row * block.width;
    return cost * (padded(weights.n_units) + 2 * REAL_LANES) <
           (double)weights.n_inputs * weights.n_units * block.width;
}

static void sum_large_tile(Room *room, const real *tile, bool may_have_zeros, Weights weights,
                           Block block, real *sums)
{
    const Lit few = {.n_inputs = weights.n_inputs / 2,
                     .n_values = weights.n_inputs * block.n_rows / 16};
    if ((may_have_zeros || block.n_rows < REAL_LANES / 2) && weights.n_units > REAL_LANES &&
        !weights.transposed && worth_scattering(&few, weights, block)) {
        find_lit(&room->lit, tile, weights.n_inputs, block);
        if (worth_scattering(&room->lit, weights, block)) {
            sum_lit(&room->lit, tile, block, weights, sums);
            return;
        }
    }
    for (int64_t j = 0, n = run_length(weights.n_inputs); j < weights.n_inputs; j += n)
        add_run(weights, (Range){j, MIN(j + n, weights.n_inputs)}, tile + j * block.width, block,
                sums);
}

/* From a tile. */
INLINE void sum_tile(Room *room, const real *tile, bool may_have_zeros, Weights weights,
                     Block block, real *sums)
{
    if (are_few(&weights, block))
        multiply_few(&weights, tile, sums);
    else
        sum_large_tile(room, tile, may_have_zeros, weights, block, sums);
}

static void sum_many_inputs(Room *room, const InputView *inputs, Weights weights, Block block,
                            real *sums)
{
    const double most = weights.transposed || (inputs->shift && block.n_rows > 4)
                            ? 0
                            : worth_listing(weights, block);
    bool listed = inputs->rows.starts && !inputs->shift;
    int64_t next[PANEL];
    if (listed) {
        const int64_t *starts = inputs->rows.starts;
        if (reserve(&room->lists, starts[block.start + block.n_rows] - starts[block.start]))
            list_stored(&room->lists, inputs, block);
    } else if (room->holds_inputs) {
        read_columns(inputs, block, (Range){0, weights.n_inputs}, next, room->columns);
        sum_tile(room, room->columns, true, weights, block, sums);
        return;
    } else if (!inputs->rows.starts && inputs->column_stride == 1 && most > 0.08) {
        listed = list_dense(&room->lists, inputs, block, most);
    }
    if (listed && !room->lists.failed)
        sum_lists(&room->lists, block, weights, sums);
    for (int64_t j = 0, n = run_length(weights.n_inputs); !listed && j < weights.n_inputs; j += n) {
        Range run = {j, MIN(j + n, weights.n_inputs)};
        read_columns(inputs, block, run, next, room->columns);
        add_run(weights, run, room->columns, block, sums);
    }
}

/* From the user's rows. */
INLINE void sum_inputs(Room *room, const InputView *inputs, Weights weights, Block block,
                       real *sums)
{
    if (are_few(&weights, block) && !inputs->rows.starts) {
        read_columns(inputs, block, (Range){0, weights.n_inputs}, NULL, room->columns);
        multiply_few(&weights, room->columns, sums);
    } else {
        sum_many_inputs(room, inputs, weights, block, sums);
    }
}
