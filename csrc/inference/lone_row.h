/* A row that comes alone, which would leave most lanes of a block idle. Here its units lie side by
 * side. Terms are added in the order of a block's, and so give the same bits. */
#pragma once

#include "inference/answers.h"

INLINE void read_along(const InputView *view, int64_t row, real *out)
{
    for (int64_t j = 0, n = view->rows.n_columns; j < n; j += REAL_LANES)
        vstore(out + j, load_inputs(view, row * view->rows.stride + j, n - j, j, true));
}

static void read_lone_row(const InputView *inputs, int64_t row, real *out)
{
    int64_t next[PANEL];
    if (!inputs->rows.starts && inputs->column_stride == 1)
        WITH_VIEW(inputs, read_along(&view, row, out));
    else /* in a tile one lane wide, each vector writes over the idle lanes of the one before */
        read_columns(inputs, (Block){row, 1, 1}, (Range){0, inputs->rows.n_columns}, next, out);
}

static void list_lone_row(EntryLists *list, const real *row, int64_t n)
{
    const InputView view = {.rows = {.type = REAL_ROWS, .n_columns = n, .values = row}};
    list->indices = list->own_indices, list->values = list->own_values;
    list->starts[1] = list_dense_row(&view, 0, list->own_values, list->own_indices, 0);
}

static void sum_lone_list(const EntryLists *list, Weights weights, real *sums)
{
    EACH_STRIP(weights, sum_strip(list, 1, strip, n, sums + j, n_vectors), );
}

/* For weights that lie unit by unit. */
static void sum_lone_transposed(const real *row, Weights weights, real *sums)
{
    const int64_t last = weights.n_units - 1;
    for (int64_t j = 0; j <= last; j += REAL_LANES) {
        vreal sum = {0};
        for (int64_t i = 0; i < weights.n_inputs; i += REAL_LANES) {
            const int64_t n = weights.n_inputs - i;
            vreal square[REAL_LANES];
            UNROLLED for (int k = 0; k < REAL_LANES; k++) square[k] =
                vload_part(tile_row(weights.values, MIN(j + k, last)) + i, n);
            transpose_square(square);
            UNROLLED for (int k = 0; k < REAL_LANES; k++) if (k < n) sum =
                multiply_add(row[i + k], square[k], sum);
        }
        vstore(sums + j, sum);
    }
}

/* To `fire`, a lone row's fields are those of one unit with no bias, in many rows. */
static bool fire_lone_row(const PlainLayer *layer, real *sums)
{
    const int64_t n = layer->n_units;
    for (int64_t j = 0; j < n; j += REAL_LANES)
        vstore(sums + j, vload(sums + j) + vload_part((const real *)layer->biases + j, n - j));
    const PlainLayer unit = {.n_units = 1, .biases = zero_row};
    return fire(layer->activation, &unit, (Block){.width = padded(n)}, sums);
}

/* `below` and `sums` take turns, and either has room for the top layer's tile. */
static bool climb_alone(const Job *job, int64_t row, EntryLists *list, real *below, real *sums)
{
    const InputView *inputs = job->inputs;
    const Block block = {row, 1, REAL_LANES};
    const PlainLayer *layer = job->layers, *top = layer + job->n_layers - 1;
    const bool is_stored = inputs->rows.starts && !inputs->shift;
    if (is_stored)
        list_stored(list, inputs, block);
    else
        read_lone_row(inputs, row, below);
    for (;; layer++) {
        if (layer->transposed) {
            sum_lone_transposed(below, weights_of(layer), sums);
        } else {
            if (layer > job->layers || !is_stored)
                list_lone_row(list, below, layer->n_inputs);
            sum_lone_list(list, weights_of(layer), sums);
        }
        if (layer == top && (job->answers.kind != OUTPUTS || top->activation == SOFTMAX))
            break;
        if (!fire_lone_row(layer, sums))
            return false;
        if (layer == top) {
            memcpy((real *)job->answers.values + row * top->n_units, sums,
                   top->n_units * sizeof *sums);
            return true;
        }
        real *outputs = sums;
        sums = below, below = outputs;
    }
    for (int64_t j = 0; j < top->n_units; j++)
        vstore(below + j * REAL_LANES, vsplat(sums[j]));
    return write_answers(job, block, below);
}

static int64_t answer_lone_row(const Job *job, int64_t row)
{
    const int64_t widest = MAX(job->layers->n_inputs, MAX(job->widest[0], job->widest[1]));
    const int64_t n = padded(widest) + 16;
    const int64_t size = MAX(n, job->layers[job->n_layers - 1].n_units * REAL_LANES);
    real *room = malloc((2 * size + 2 * n) * sizeof *room);
    if (!room)
        return OUT_OF_MEMORY;
    int32_t *indices = (int32_t *)(room + 2 * size + n);
    EntryLists list = {
        .values = room + 2 * size, .own_indices = indices, .own_values = room + 2 * size};
    const unsigned mode = flush_subnormals();
    const bool finite = climb_alone(job, row, &list, room, room + size);
    restore_subnormals(mode);
    free(room);
    return finite ? ALL_ANSWERED : row;
}
