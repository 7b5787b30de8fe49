/* Rows that are few, or mostly zeros, as lists of what is not 0, and their product with weights. */
#pragma once

#include "inference/inputs.h"
#include "inference/strips.h"

/* Row r has the entries starts[r] to starts[r + 1]. */
typedef struct {
    int64_t starts[PANEL + 1];
    const int32_t *indices;
    const real *values;
    int32_t *own_indices; /* those of CSR rows are the user's, and so may their values be */
    real *own_values;
    int64_t capacity;
    bool failed;
} EntryLists;

/* Returns whether there is room for so many entries. */
static inline bool reserve(EntryLists *lists, int64_t n_entries)
{
    if (n_entries + 16 > lists->capacity) {
        lists->capacity = 2 * (n_entries + 16);
        real *values = realloc(lists->own_values, lists->capacity * sizeof *values);
        int32_t *indices = realloc(lists->own_indices, lists->capacity * sizeof *indices);
        lists->own_values = values ? values : lists->own_values;
        lists->own_indices = indices ? indices : lists->own_indices;
        lists->failed |= !values || !indices;
    }
    lists->indices = lists->own_indices, lists->values = lists->own_values;
    return !lists->failed;
}

/* There must be room for them. */
static void list_stored(EntryLists *lists, const InputView *inputs, Block block)
{
    const int64_t *starts = inputs->rows.starts + block.start;
    const int64_t first = starts[0], n = starts[block.n_rows] - first;
    for (int64_t r = 0; r <= block.n_rows; r++)
        lists->starts[r] = starts[r] - first;
    const int32_t *columns = lists->indices = inputs->rows.columns + first;
    const double *scale = inputs->scale;
    real *restrict out = lists->own_values;
    if (!scale && inputs->rows.type == REAL_ROWS)
        lists->values = (const real *)inputs->rows.values + first;
    else if (scale)
        WITH_VALUES(&inputs->rows, for (int64_t k = 0; k < n; k++) out[k] =
                                       (real)(values[first + k] * scale[columns[k]]));
    else
        read_values(&inputs->rows, first, n, out);
}

INLINE int64_t list_dense_row(const InputView *view, int64_t row, real *values, int32_t *indices,
                              int64_t end)
{
    for (int64_t j = 0, n = view->rows.n_columns; j < n; j += REAL_LANES) {
        vreal x = load_inputs(view, row * view->rows.stride + j, n - j, j, true);
        uint32_t bits = lit_lanes(x);
        list_lanes(values + end, bits, x);
        end = list_bits(indices + end, bits, REAL_LANES, j) - indices;
    }
    return end;
}

/* Gives up, and returns false, once the rows so far have more than this share of entries. */
static bool list_dense(EntryLists *lists, const InputView *inputs, Block block, double most)
{
    const int64_t n = inputs->rows.n_columns;
    for (int64_t r = 0, end = 0; r < block.n_rows && reserve(lists, end + n); r++) {
        WITH_VIEW(inputs, end = list_dense_row(&view, block.start + r, lists->own_values,
                                               lists->own_indices, end));
        lists->starts[r + 1] = end;
        if (end > most * n * (r + 2))
            return false;
    }
    return true;
}

INLINE void sum_strip(const EntryLists *lists, int64_t n_rows, Tile weights, int64_t n_units,
                      real *out, const int n_vectors)
{
    const int32_t *indices = lists->indices;
    const real *values = lists->values;
    for (int64_t r = 0; r < n_rows; r++, out += STRIP_UNITS) {
        vreal sums[STRIP_VECTORS];
        EACH_VECTOR sums[v] = (vreal){0};
        for (int64_t k = lists->starts[r], stop = lists->starts[r + 1]; k < stop; k++) {
            const real *row = tile_row(weights, indices[k]);
            EACH_VECTOR sums[v] =
                multiply_add(values[k], load_strip(row, n_units, v, n_vectors), sums[v]);
        }
        EACH_VECTOR vstore(VECTOR_AT(out), sums[v]);
    }
}

static void sum_lone(const EntryLists *lists, Block block, Tile weights, real *out)
{
    vstore(out + block.width - REAL_LANES, (vreal){0});
    for (int64_t r = 0; r < block.n_rows; r++) {
        real sum = 0;
        for (int64_t k = lists->starts[r], stop = lists->starts[r + 1]; k < stop; k++)
            sum = multiply_add_one(lists->values[k], *tile_row(weights, lists->indices[k]), sum);
        out[r] = sum;
    }
}

/* Sets the block's tile of sums. */
static void sum_lists(const EntryLists *lists, Block block, Weights weights, real *out)
{
    if (weights.n_units == 1) {
        sum_lone(lists, block, weights.values, out);
        return;
    }
    STRIPS_TO_TILE(block, weights, out, sum_strip(lists, block.n_rows, strip, n, sums, n_vectors));
}
