/* Rows as the kernels see them: centred and scaled before any digit is dropped. */
#pragma once

#include <math.h>

#include "layer/real.h"
#include "winner/api.h"
#include "winner/lanes.h"

/* One thread's means of reading rows into a frame. */
typedef struct {
    const RowView *rows;
    Frame frame;
    real *centre; /* NULL unless `real` holds the rows and the frame exactly */
    double *row;
} Reader;

static inline Reader open_reader(Arena *arena, const RowView *rows, Frame frame)
{
    int64_t n = rows->n_columns;
    Reader reader = {rows, frame, NULL, ALLOCATE(arena, double, n)};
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

/* The n features of a row from `first` on, as doubles. They last until the next read. */
INLINE const double *read_span(const Reader *reader, int64_t row, int64_t first, int64_t n)
{
    const RowView *rows = reader->rows;
    int64_t start = row_start(rows, row), stop = start + row_length(rows, row);
    if (!rows->starts) {
        if (rows->type == ROWS_FLOAT64)
            return (const double *)rows->values + start + first;
        read_values(rows, start + first, n, reader->row);
        return reader->row;
    }
    for (int64_t end = first ? stop : start; start < end;) { /* bisection */
        int64_t middle = (start + end) / 2;
        rows->columns[middle] < first ? (start = middle + 1) : (end = middle);
    }
    memset(reader->row, 0, n * sizeof(double));
    WITH_VALUES(rows, for (int64_t i = start; i < stop && rows->columns[i] < first + n; i++)
                          reader->row[rows->columns[i] - first] = values[i]);
    return reader->row;
}

INLINE double sum_of_squares(const double *x, int64_t n)
{
    vdouble squares = {0};
    for (int64_t j = 0; j < n; j += DOUBLE_LANES)
        squares += vload_part(x + j, n - j) * vload_part(x + j, n - j);
    return vsum(squares);
}

/* 1 / |x|; infinite for zeros. */
INLINE double inverse_length(const double *x, int64_t n) { return 1 / sqrt(sum_of_squares(x, n)); }

/* What a row is multiplied by before it is centred. */
INLINE double row_factor(const Reader *reader, int64_t row)
{
    if (!reader->frame.normalize)
        return 1;
    int64_t n = row_length(reader->rows, row);
    read_values(reader->rows, row_start(reader->rows, row), n, reader->row);
    return inverse_length(reader->row, n);
}

/* n features from `first` on, then zeros to the end of the last vector. */
INLINE void read_framed_span(const Reader *reader, int64_t row, double factor, int64_t first,
                             int64_t n, real *restrict out)
{
    const RowView *rows = reader->rows;
    if (reader->centre) {
        const real *x = out, *centre = reader->centre + first;
        real scale = (real)reader->frame.scale;
        if (rows->type == ROWS_FLOAT32 && sizeof(real) == sizeof(float))
            x = (const real *)rows->values + row_start(rows, row) + first;
        else
            read_values(rows, row_start(rows, row) + first, n, out);
        int64_t j = 0;
        for (; j + REAL_LANES <= n; j += REAL_LANES)
            vstore(out + j, (vload(x + j) - vload(centre + j)) * scale);
        if (j < n)
            vstore(out + j, (vload_part(x + j, n - j) - vload(centre + j)) * scale);
        return;
    }
    const double *x = read_span(reader, row, first, n), *centre = reader->frame.centre + first;
    double scale = reader->frame.scale;
    int64_t j = 0;
    for (; j + DOUBLE_LANES <= n; j += DOUBLE_LANES)
        store_doubles(out + j, (vload(x + j) * factor - vload(centre + j)) * scale);
    for (; j < padded(n); j += DOUBLE_LANES)
        store_doubles(out + j,
                      (vload_part(x + j, n - j) * factor - vload_part(centre + j, n - j)) * scale);
}

INLINE void read_framed(const Reader *reader, int64_t row, real *out)
{
    read_framed_span(reader, row, row_factor(reader, row), 0, reader->rows->n_columns, out);
}

/* What a gap adds to a score. */
INLINE vreal gap_term(int method, vreal gap)
{
    if (method == BY_PRODUCT || method == BY_SQUARES)
        return gap * gap;
    gap = vmax(vabs(gap), (vreal){0}); /* 0 for a missing value */
    return method == BY_GAPS ? gap : gap * gap;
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
