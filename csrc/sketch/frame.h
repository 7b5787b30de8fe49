/* Rows as the kernels see them: centred and scaled before any digit is dropped. */
#pragma once

#include <math.h>

#include "core/row_vectors.h"
#include "layer/real.h"
#include "sketch/api.h"
#include "sketch/lanes.h"

#define LARGEST_SIZE 1e30f /* of a row in a frame, squared: under this, no score overflows */
enum { MOST_ROWS = 32 };   /* that are read together */

/* Runs the statement with `typed`, a copy of the rows whose type the compiler knows. */
#define WITH_TYPED(rows, ...)                                                                      \
    UNROLLED for (int type_ = ROWS_UINT8; type_ <= ROWS_FLOAT64;                                   \
                  type_++) if (type_ == (rows)->type)                                              \
    {                                                                                              \
        RowView typed = *(rows);                                                                   \
        typed.type = type_;                                                                        \
        __VA_ARGS__;                                                                               \
    }

/* One thread's means of reading rows into a frame. */
typedef struct {
    const RowView *rows;
    Frame frame;
    real *centre;  /* NULL unless `real` holds the rows and the frame exactly */
    double *row;   /* room for a sparse one */
    int64_t ahead; /* how many bytes past a value are asked for as it is read */
} Reader;

INLINE int64_t value_size(const RowView *rows)
{
    return rows->type == ROWS_UINT8 ? 1 : rows->type == ROWS_FLOAT32 ? 4 : 8;
}

static inline RowView as_rows(const Codebook *codebook)
{
    int64_t n = codebook->n_features;
    return (RowView){ROWS_FLOAT64, codebook->n_units, n, codebook->units, n, NULL, NULL};
}

static inline Reader open_reader(Arena *arena, const RowView *rows, Frame frame)
{
    int64_t n = rows->n_columns;
    Reader reader = {rows, frame, NULL, rows->starts ? ALLOCATE(arena, double, n) : NULL, 4096};
    if (frame.normalize || rows->starts || rows->type == ROWS_FLOAT64 ||
        !(frame.scale > 0x1p-100 && frame.scale < 0x1p60))
        return reader;
    real *centre = ALLOCATE(arena, real, n + PANEL);
    int64_t n_exact = 0;
    for (int64_t j = 0; centre && j < n; j++)
        n_exact += (centre[j] = (real)frame.centre[j]) == frame.centre[j];
    reader.centre = n_exact == n ? centre : NULL;
    return reader;
}

/* Dense rows among which `row` has its n features from `first` on: the rows themselves, or a copy
 * that lasts until the next. */
INLINE RowView dense_span(const Reader *reader, int64_t row, int64_t first, int64_t n)
{
    const RowView *rows = reader->rows;
    if (!rows->starts)
        return *rows;
    int64_t start = rows->starts[row], stop = rows->starts[row + 1];
    for (int64_t end = first ? stop : start; start < end;) { /* bisection */
        int64_t middle = (start + end) / 2;
        rows->columns[middle] < first ? (start = middle + 1) : (end = middle);
    }
    memset(reader->row + first, 0, n * sizeof(double));
    WITH_VALUES(rows, for (int64_t i = start; i < stop && rows->columns[i] < first + n; i++)
                          reader->row[rows->columns[i]] = values[i]);
    return (RowView){ROWS_FLOAT64, rows->n_rows, rows->n_columns, reader->row, 0, NULL, NULL};
}

INLINE vdouble squares_in(const RowView *rows, int64_t start, int64_t n)
{
    vdouble even = {0}, odd = {0};
    for (int64_t j = 0; j < n; j += DOUBLE_LANES) { /* two sums take turns, so that none waits */
        vdouble x = j + DOUBLE_LANES <= n ? load_doubles(rows, start + j, DOUBLE_LANES)
                                          : load_doubles(rows, start + j, n - j);
        vdouble next = even + x * x;
        even = odd, odd = next;
    }
    return even + odd;
}

INLINE double sum_of_squares(const double *x, int64_t n)
{
    return vsum(squares_in(&(RowView){.type = ROWS_FLOAT64, .values = x}, 0, n));
}

/* What each of n rows is multiplied by before it is centred: 1, or 1 / |x|, which is infinite for
 * zeros. `factors` has room for whole vectors. */
static inline void row_factors(const Reader *reader, int64_t first, int64_t n, double *factors)
{
    for (int64_t done = 0; done < n; done += DOUBLE_LANES) {
        vdouble factor = vsplat(1.0);
        if (reader->frame.normalize) {
            vdouble squares[DOUBLE_LANES] = {{0}};
            WITH_TYPED(reader->rows, for (int64_t i = 0; i < MIN(DOUBLE_LANES, n - done); i++)
                                         squares[i] =
                                             squares_in(&typed, row_start(&typed, first + done + i),
                                                        row_length(&typed, first + done + i)));
            factor /= vsqrt(sum_each(squares));
        }
        vstore(factors + done, factor);
    }
}

/* Up to a vector of bytes or floats as reals. The lanes past the first n are 0. */
INLINE vreal load_reals(const RowView *rows, int64_t start, int64_t n)
{
#ifdef DOUBLE_PRECISION
    return pick_doubles(rows, start, n);
#else
    if (rows->type == ROWS_FLOAT32) {
        const float *floats = (const float *)rows->values + start;
        return n >= LANES ? vload(floats) : vload_part(floats, n);
    }
    return load_bytes((const uint8_t *)rows->values + start, n);
#endif
}

/* n features, from `first` on, of some rows; and where they go. */
typedef struct {
    int64_t row, n_rows, first, n;
    const double *factors;
    Tile out;
} Span;

INLINE void frame_in_reals(const RowView *rows, int64_t ahead, const real *centre, real scale,
                           Span span)
{
    int64_t n = span.n, whole = n / REAL_LANES * REAL_LANES, size = value_size(rows);
    vreal last_centre = vload_part(centre + whole, n - whole);
    for (int64_t i = 0; i < span.n_rows; i++) {
        int64_t start = (span.row + i) * rows->stride + span.first;
        uintptr_t later = (uintptr_t)rows->values + start * size + ahead;
        real *out = tile_row(span.out, i);
        for (int64_t j = 0; j < whole; j += REAL_LANES) {
            __builtin_prefetch((const void *)(later + j * size));
            vstore(out + j, (load_reals(rows, start + j, REAL_LANES) - vload(centre + j)) * scale);
        }
        if (whole < n) {
            __builtin_prefetch((const void *)(later + whole * size));
            vstore(out + whole, (load_reals(rows, start + whole, n - whole) - last_centre) * scale);
        }
    }
}

INLINE void frame_in_doubles(const RowView *rows, int64_t ahead, const double *centre, double scale,
                             Span span)
{
    int64_t n = span.n, whole = n / DOUBLE_LANES * DOUBLE_LANES, size = value_size(rows);
    vdouble last_centre = vload_part(centre + whole, n - whole);
    for (int64_t i = 0; i < span.n_rows; i++) {
        int64_t start = (span.row + i) * rows->stride + span.first;
        uintptr_t later = (uintptr_t)rows->values + start * size + ahead;
        double factor = span.factors[i];
        real *out = tile_row(span.out, i);
        vstore(out + padded(n) - REAL_LANES, (vreal){0});
        for (int64_t j = 0; j < whole; j += DOUBLE_LANES) {
            __builtin_prefetch((const void *)(later + j * size));
            vdouble x = pick_doubles(rows, start + j, DOUBLE_LANES);
            store_doubles(out + j, (x * factor - vload(centre + j)) * scale);
        }
        if (whole < n) {
            __builtin_prefetch((const void *)(later + whole * size));
            vdouble x = pick_doubles(rows, start + whole, n - whole);
            store_doubles(out + whole, (x * factor - last_centre) * scale);
        }
    }
}

/* Each row is followed by zeros to the end of its last vector. */
static void read_framed_span(const Reader *reader, Span span)
{
    const RowView *rows = reader->rows;
    const double *centre = reader->frame.centre + span.first, scale = reader->frame.scale;
    if (rows->starts) {
        for (int64_t i = 0; i < span.n_rows; i++) {
            RowView dense = dense_span(reader, span.row + i, span.first, span.n);
            dense.type = ROWS_FLOAT64;
            frame_in_doubles(
                &dense, 0, centre, scale,
                (Span){0, 1, span.first, span.n, span.factors + i, tile_from(span.out, i, 0)});
        }
        return;
    }
    WITH_TYPED(rows, {
        if (typed.type != ROWS_FLOAT64 && reader->centre)
            frame_in_reals(&typed, reader->ahead, reader->centre + span.first, (real)scale, span);
        else
            frame_in_doubles(&typed, reader->ahead, centre, scale, span);
    });
}

/* Up to MOST_ROWS whole rows. */
INLINE void read_framed(const Reader *reader, int64_t row, int64_t n_rows, Tile out)
{
    double factors[MOST_ROWS];
    if (!reader->centre)
        row_factors(reader, row, n_rows, factors);
    read_framed_span(reader, (Span){row, n_rows, 0, reader->rows->n_columns, factors, out});
}

/* Runs the statement with `method`, a constant. */
#define WITH_METHOD(given, ...)                                                                    \
    UNROLLED for (int method = BY_PRODUCT; method <= BY_OBSERVED_GAPS;                             \
                  method++) if (method == (given)) __VA_ARGS__

INLINE bool is_squared(int method) { return method < BY_GAPS; }

/* What a gap adds to a score. */
INLINE vreal gap_term(int method, vreal gap)
{
    if (method == BY_OBSERVED_SQUARES || method == BY_OBSERVED_GAPS)
        gap = vmax(vabs(gap), (vreal){0}); /* 0 for a missing value */
    return is_squared(method) ? gap * gap : method == BY_GAPS ? vabs(gap) : gap;
}

/* A score with one more feature, of a row and a point. */
INLINE vreal add_term(int method, vreal score, vreal x, vreal w)
{
    if (method == BY_PRODUCT)
        return score + x * w;
    return is_squared(method) ? score + gap_term(method, x - w)
                              : add_aside(score, gap_term(method, x - w));
}

/* The sum of gap_term over n features and the zeros that follow them. */
INLINE real size_of(int method, const real *x, int64_t n)
{
    vreal even = {0}, odd = {0};
    for (int64_t j = 0; j < n; j += REAL_LANES) { /* two sums take turns, so that none waits */
        vreal next = even + gap_term(method, vload(x + j));
        even = odd, odd = next;
    }
    return vsum(even + odd);
}

/* Feature 0 of a unit in panels. Its other features follow, PANEL apart. */
INLINE real *in_panels(const Sketch *sketch, uint64_t unit)
{
    return (real *)sketch->points + unit / PANEL * sketch->depth * PANEL + unit % PANEL;
}
