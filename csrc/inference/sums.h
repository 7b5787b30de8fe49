/* sums[unit] = the sum over inputs of input * weight, for a block of rows.
 *
 * A dense product and one by lists give the same bits, so the choice between them is free, and no
 * row's result depends on the others, on the layout of the data, or on the threads. */
#pragma once

#include "inference/lists.h"
#include "network/subnormals.h"

enum { RUN = 144 }; /* so many inputs of a block stay in the first cache while the weights pass */

typedef struct {
    Tile values; /* inputs by units */
    int64_t n_inputs, n_units;
} Weights;

INLINE Weights weights_of(const PlainLayer *layer)
{
    return (Weights){{(real *)layer->weights, layer->n_units}, layer->n_inputs, layer->n_units};
}

/* A thread's scratch space. */
typedef struct {
    Arena arena;
    EntryLists lists;
    real *columns, *rows;
    unsigned mode;
} Room;

static inline void open_room(Room *room, int64_t n_columns, int64_t widest, int64_t width)
{
    *room = (Room){.mode = flush_subnormals()};
    int64_t n = MIN(n_columns, RUN) * width;
    room->columns = ALLOCATE(&room->arena, real, n + REAL_LANES * spread(widest));
    room->rows = room->columns ? room->columns + n : NULL;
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
    free(room->lists.values);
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

/* Adds what a run of inputs gives, while the weights of the next run arrive. */
static inline void add_run(Weights weights, Range run, const real *inputs, Block block, real *sums)
{
    const int64_t n = run.stop - run.start, stride = weights.values.stride;
    const Operand columns = {weights.n_units, n, .values = tile_row(weights.values, run.start),
                             .row_stride = 1, .depth_stride = stride};
    const Upcoming next = {columns.values + n * stride, n * stride * sizeof(real),
                           run.stop < weights.n_inputs, 0};
    const Tile out = {sums, block.width};
    multiply_ahead(&columns, 0, weights.n_units, (Tile){(real *)inputs, block.width},
                   run.start ? out : NO_START, out, next);
}

/* From the user's rows. */
static void sum_inputs(Room *room, const InputView *inputs, Weights weights, Block block,
                       real *sums)
{
    const double most = inputs->shift && block.n_rows > 4 ? 0 : worth_listing(weights, block);
    bool listed = inputs->rows.starts && !inputs->shift;
    if (listed)
        list_stored(&room->lists, inputs, block);
    else if (!inputs->rows.starts && inputs->column_stride == 1 && most > 0.08)
        listed = list_dense(&room->lists, inputs, block, most);
    if (listed && !room->lists.failed)
        sum_lists(&room->lists, block, weights.values, weights.n_units, sums);
    int64_t next[PANEL];
    for (int64_t j = 0, n = run_length(weights.n_inputs); !listed && j < weights.n_inputs; j += n) {
        Range run = {j, MIN(j + n, weights.n_inputs)};
        read_columns(inputs, block, run, next, room->columns);
        add_run(weights, run, room->columns, block, sums);
    }
}

/* From a tile, in which this share of the values is not 0. */
static void sum_tile(Room *room, const real *tile, double share, Weights weights, Block block,
                     real *sums)
{
    if (share < worth_listing(weights, block)) {
        list_tile(&room->lists, tile, weights.n_inputs, block, room->rows);
        if (!room->lists.failed)
            sum_lists(&room->lists, block, weights.values, weights.n_units, sums);
        return;
    }
    for (int64_t j = 0, n = run_length(weights.n_inputs); j < weights.n_inputs; j += n)
        add_run(weights, (Range){j, MIN(j + n, weights.n_inputs)}, tile + j * block.width, block,
                sums);
}
