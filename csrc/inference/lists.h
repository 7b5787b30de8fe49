/* Rows that are few, or mostly zeros, as lists of what is not 0, and their product with weights. */
#pragma once

#include "inference/inputs.h"

/* Row r has the entries starts[r] to starts[r + 1]. */
typedef struct {
    int64_t starts[PANEL + 1];
    const int32_t *indices;
    real *values;
    int32_t *own_indices; /* those of CSR rows are the user's */
    int64_t capacity;
    bool failed;
} EntryLists;

/* Returns whether there is room for so many entries. */
static inline bool reserve(EntryLists *lists, int64_t n_entries)
{
    if (n_entries + 16 > lists->capacity) {
        lists->capacity = 2 * (n_entries + 16);
        real *values = realloc(lists->values, lists->capacity * sizeof *values);
        int32_t *indices = realloc(lists->own_indices, lists->capacity * sizeof *indices);
        lists->values = values ? values : lists->values;
        lists->own_indices = indices ? indices : lists->own_indices;
        lists->failed |= !values || !indices;
    }
    lists->indices = lists->own_indices;
    return !lists->failed;
}

/* Appends the lanes of x that are not 0, NaN among them, to a list that ends at `end`. */
INLINE int64_t append_lit(real *values, int32_t *indices, int64_t end, vreal x, int64_t first)
{
    uint32_t bits = lit_lanes(x);
    list_lanes(values + end, bits, x);
    return list_bits(indices + end, bits, REAL_LANES, first) - indices;
}

static void list_stored(EntryLists *lists, const InputView *inputs, Block block)
{
    const int64_t *starts = inputs->rows.starts + block.rows.start;
    const int64_t first = starts[0], n = starts[block.n_rows] - first;
    if (!reserve(lists, n))
        return;
    for (int64_t r = 0; r <= block.n_rows; r++)
        lists->starts[r] = starts[r] - first;
    const int32_t *columns = lists->indices = inputs->rows.columns + first;
    const double *scale = inputs->scale;
    real *restrict out = lists->values;
    if (scale)
        WITH_VALUES(&inputs->rows, for (int64_t k = 0; k < n; k++) out[k] =
                                       (real)(values[first + k] * scale[columns[k]]));
    else
        read_values(&inputs->rows, first, n, out);
}

INLINE int64_t list_dense_row(const InputView *view, int64_t row, real *values, int32_t *indices,
                              int64_t end)
{
    for (int64_t j = 0, n = view->rows.n_columns; j < n; j += REAL_LANES)
        end = append_lit(values, indices, end,
                         load_inputs(view, row * view->rows.stride + j, n - j, j, true), j);
    return end;
}

/* Gives up, and returns false, once the rows so far have more than this share of entries. */
static bool list_dense(EntryLists *lists, const InputView *inputs, Block block, double most)
{
    const int64_t n = inputs->rows.n_columns;
    for (int64_t r = 0, end = 0; r < block.n_rows && reserve(lists, end + n); r++) {
        WITH_VIEW(inputs, end = list_dense_row(&view, block.rows.start + r, lists->values,
                                               lists->own_indices, end));
        lists->starts[r + 1] = end;
        if (end > most * n * (r + 2))
            return false;
    }
    return true;
}

/* `room` holds a vector's worth of rows. */
static void list_tile(EntryLists *lists, const real *tile, int64_t depth, Block block, real *room)
{
    const Tile rows = {room, spread(depth)};
    int64_t end = 0;
    EACH_LANE_OF (block, first) {
        const int64_t n_rows = MIN(REAL_LANES, block.n_rows - first);
        if (!reserve(lists, end + n_rows * depth))
            return;
        real *values = lists->values;
        int32_t *indices = lists->own_indices;
        transpose((Tile){(real *)tile + first, block.width}, depth, n_rows, rows);
        for (int64_t r = 0; r < n_rows; r++) {
            for (int64_t j = 0; j < depth; j += REAL_LANES)
                end = append_lit(values, indices, end, vload(tile_row(rows, r) + j), j);
            lists->starts[first + r + 1] = end;
        }
    }
}

enum { STRIP_VECTORS = 8, STRIP_UNITS = STRIP_VECTORS * REAL_LANES };

/* The terms are added in the order of the dense product, which therefore gives the same bits. */
INLINE void sum_strip(const EntryLists *lists, int64_t n_rows, Tile weights, int64_t n_units,
                      real *out, const int n_vectors)
{
    const int32_t *indices = lists->indices;
    const real *values = lists->values;
    const int64_t n_last = n_units - (n_vectors - 1) * REAL_LANES;
    for (int64_t r = 0; r < n_rows; r++, out += STRIP_UNITS) {
        vreal sums[STRIP_VECTORS];
        EACH_VECTOR sums[v] = (vreal){0};
        for (int64_t k = lists->starts[r], stop = lists->starts[r + 1]; k < stop; k++) {
            const real *row = tile_row(weights, indices[k]);
            EACH_VECTOR sums[v] = multiply_add(
                values[k], vload_part(VECTOR_AT(row), v < n_vectors - 1 ? REAL_LANES : n_last),
                sums[v]);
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
static void sum_lists(const EntryLists *lists, Block block, Tile weights, int64_t n_units,
                      real *out)
{
    if (n_units == 1) {
        sum_lone(lists, block, weights, out);
        return;
    }
    _Alignas(64) real sums[PANEL * STRIP_UNITS];
    const int64_t size = padded(CEIL_DIV(n_units, CEIL_DIV(n_units, STRIP_UNITS)));
    for (int64_t j = 0; j < n_units; j += size) {
        const int64_t n = MIN(size, n_units - j);
        UNROLLED for (int n_vectors = 1; n_vectors <= STRIP_VECTORS;
                      n_vectors++) if (padded(n) == n_vectors * REAL_LANES)
            sum_strip(lists, block.n_rows, tile_from(weights, 0, j), n, sums, n_vectors);
        transpose((Tile){sums, STRIP_UNITS}, block.n_rows, n,
                  (Tile){out + j * block.width, block.width});
    }
}
