/* From the user's rows to a block's lanes, a few columns at a time. */
#pragma once

#include "inference/block.h"

/* Runs the statement with `view` a copy of the inputs whose type, and whether they are scaled, the
 * compiler knows. */
#define WITH_VIEW(inputs, ...)                                                                     \
    do {                                                                                           \
        InputView view = *(inputs);                                                                \
        UNROLLED for (int type = ROWS_UINT8; type <= ROWS_FLOAT64; type++)                         \
        {                                                                                          \
            view.rows.type = type;                                                                 \
            if ((inputs)->rows.type == type && view.scale) {                                       \
                __VA_ARGS__;                                                                       \
            } else if ((inputs)->rows.type == type) {                                              \
                __VA_ARGS__;                                                                       \
            }                                                                                      \
        }                                                                                          \
    } while (0)

/* The shift is taken off in double precision: a float near 1e6 has no digits left for the rest. */
INLINE vdouble load_scaled(const InputView *view, int64_t at, int64_t n, int64_t column,
                           const bool along_row)
{
    vdouble x = load_doubles(&view->rows, at, n);
#define FACTOR(of) (along_row ? vload_part(view->of + column, n) : vsplat(view->of[column]))
    if (view->scale)
        x = (view->shift ? x - FACTOR(shift) : x) * FACTOR(scale);
#undef FACTOR
    return x;
}

/* Up to a vector of n > 0 stored values from `at`, which lie along a row or down a column. */
INLINE vreal load_inputs(const InputView *view, int64_t at, int64_t n, int64_t column,
                         const bool along_row)
{
#ifdef DOUBLE_PRECISION
    return load_scaled(view, at, n, column, along_row);
#else
    if (!view->scale && view->rows.type == ROWS_UINT8)
        return load_bytes((const uint8_t *)view->rows.values + at, n);
    if (!view->scale && view->rows.type == ROWS_FLOAT32) {
        __builtin_prefetch((const void *)((uintptr_t)view->rows.values + 4 * at + 2048));
        return vload_part((const float *)view->rows.values + at, n);
    }
    vdouble high = {0}, low = load_scaled(view, at, n, column, along_row);
    if (n > DOUBLE_LANES)
        high = load_scaled(view, at + DOUBLE_LANES, n - DOUBLE_LANES,
                           column + along_row * DOUBLE_LANES, along_row);
    return to_floats(low, high);
#endif
}

/* n columns from j on of a vector of rows, which start at `starts`. `n_read` values are loaded. */
INLINE void read_square(const InputView *view, const int64_t *starts, int64_t j, int64_t n,
                        int64_t n_read, Tile out)
{
    vreal square[REAL_LANES];
    UNROLLED for (int i = 0; i < REAL_LANES; i++) square[i] =
        load_inputs(view, starts[i] + j, n_read, j, true);
    transpose_square(square);
    UNROLLED for (int i = 0; i < REAL_LANES; i++) if (i < n) vstore(tile_row(out, i), square[i]);
}

/* Byte k of each lane, as a number. */
INLINE vreal byte_of(vreal packed, const int k)
{
#ifdef DOUBLE_PRECISION
    return (vreal)(((vulong)packed >> 8 * k & 255) | (vulong)vsplat(0x1p52)) - 0x1p52;
#else
    return to_float((vint)((vuint)packed >> 8 * k & 255));
#endif
}

/* `read_square` for a whole vector of bytes from each row. They are transposed while they are
 * packed. */
INLINE void read_packed_square(const uint8_t *bytes, const int64_t *starts, int64_t ahead, Tile out)
{
    vreal square[REAL_LANES];
    UNROLLED for (int i = 0; i < REAL_LANES; i++)
    {
        vreal packed;
        memcpy(&packed, bytes + starts[i], sizeof packed);
        __builtin_prefetch((const void *)((uintptr_t)bytes + starts[i] + ahead));
        square[i] = packed;
    }
    transpose_square(square);
    UNROLLED for (int i = 0; i < REAL_LANES; i++)
        UNROLLED for (int k = 0; k < (int)sizeof(real); k++)
            vstore(tile_row(out, i * sizeof(real) + k), byte_of(square[i], k));
}

INLINE void read_across(const InputView *view, Block block, Range columns, real *out)
{
    const int64_t stride = view->rows.stride;
    const bool runs_on =
        !view->scale && may_run_on(&view->rows, block.start + block.width, REAL_LANES);
    EACH_LANE_OF (block, r) {
        int64_t starts[REAL_LANES], j = columns.start;
        UNROLLED for (int i = 0; i < REAL_LANES; i++) starts[i] = (block.start + r + i) * stride;
        if (r + REAL_LANES > block.n_rows)
            UNROLLED for (int i = 1; i < REAL_LANES; i++) if (r + i >= block.n_rows) starts[i] =
                starts[0];
#define TO ((Tile){out + (j - columns.start) * block.width + r, block.width})
        if (view->rows.type == ROWS_UINT8 && !view->scale)
            for (; j + VECTOR_BYTES <= columns.stop; j += VECTOR_BYTES)
                read_packed_square((const uint8_t *)view->rows.values + j, starts,
                                   stride < 512 ? stride * PANEL : 512, TO);
        for (; j + REAL_LANES <= columns.stop; j += REAL_LANES)
            read_square(view, starts, j, REAL_LANES, REAL_LANES, TO);
        if (j < columns.stop && runs_on)
            read_square(view, starts, j, columns.stop - j, REAL_LANES, TO);
        else if (j < columns.stop)
            read_square(view, starts, j, columns.stop - j, columns.stop - j, TO);
#undef TO
    }
}

INLINE void read_down(const InputView *view, Block block, Range columns, real *out)
{
    for (int64_t j = columns.start; j < columns.stop; j++, out += block.width)
        EACH_LANE_OF (block, r)
            vstore(out + r, load_inputs(view, j * view->column_stride + block.start + r,
                                        block.n_rows - r, j, false));
}

INLINE real scaled(const InputView *inputs, double x, int64_t column)
{
    x -= inputs->shift ? inputs->shift[column] : 0;
    return (real)(inputs->scale ? x * inputs->scale[column] : x);
}

/* `next` keeps each row's place from one run of columns to the next. */
static void spread_out(const InputView *inputs, Block block, Range columns, int64_t *next,
                       real *out)
{
    const RowView rows = inputs->rows;
    for (int64_t j = columns.start; j < columns.stop; j++) {
        const vreal zeros = vsplat(scaled(inputs, 0, j));
        EACH_LANE_OF (block, r)
            vstore(out + (j - columns.start) * block.width + r, zeros);
    }
    for (int64_t r = 0, row = block.start; r < block.n_rows; r++, row++) {
        int64_t k = columns.start ? next[r] : rows.starts[row];
        WITH_VALUES(&rows, for (; k < rows.starts[row + 1] && rows.columns[k] < columns.stop; k++)
                               out[(rows.columns[k] - columns.start) * block.width + r] =
                                   scaled(inputs, values[k], rows.columns[k]));
        next[r] = k;
    }
}

/* The runs of columns must follow one another from the first. CSR rows need a `next` each. */
static void read_columns(const InputView *inputs, Block block, Range columns, int64_t *next,
                         real *out)
{
    if (inputs->rows.starts)
        spread_out(inputs, block, columns, next, out);
    else if (inputs->column_stride == 1)
        WITH_VIEW(inputs, read_across(&view, block, columns, out));
    else
        WITH_VIEW(inputs, read_down(&view, block, columns, out));
}
