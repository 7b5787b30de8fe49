/* Rows as the float32 kernels see them: centred and scaled before any digit is dropped. */
#pragma once

#include <math.h>

#include "core/memory.h"
#include "winner/api.h"
#include "winner/lanes.h"

/* One thread's means of reading rows into a frame. */
typedef struct {
    const RowView *rows;
    Frame frame;
    bool normalize;
    float *centre; /* NULL unless float32 holds the rows and the frame exactly */
    double *row;
} Reader;

static Reader open_reader(Arena *arena, const RowView *rows, Frame frame, bool normalize)
{
    int64_t n = rows->n_columns;
    Reader reader = {rows, frame, normalize, ALLOCATE(arena, float, ROUND_UP(n, PANEL)),
                     ALLOCATE(arena, double, n)};
    bool exact = !arena->failed && !normalize && rows->type != ROWS_FLOAT64 &&
                 frame.scale > 0x1p-100 && frame.scale < 0x1p60;
    for (int64_t j = 0; exact && j < n; j++)
        exact = (reader.centre[j] = (float)frame.centre[j]) == frame.centre[j];
    if (!exact)
        reader.centre = NULL;
    return reader;
}

/* `out` has room for whole vectors, and zeros after the last feature, which stay. */
INLINE void read_framed(const Reader *reader, int64_t row, float *out)
{
    const RowView *rows = reader->rows;
    int64_t n = rows->n_columns;
    if (reader->centre) {
        const float *x = out, *centre = reader->centre;
        float scale = (float)reader->frame.scale;
        if (rows->type == ROWS_FLOAT32 && !rows->starts)
            x = (const float *)rows->values + row_start(rows, row);
        else
            read_row(rows, row, out);
        int64_t j = 0;
        for (; j + LANES <= n; j += LANES)
            vstore(out + j, (vload(x + j) - vload(centre + j)) * scale);
        if (j < n)
            vstore(out + j, (vload_part(x + j, n - j) - vload(centre + j)) * scale);
        return;
    }
    const double *x = reader->row, *centre = reader->frame.centre;
    double factor = 1, scale = reader->frame.scale;
    if (rows->type == ROWS_FLOAT64 && !rows->starts)
        x = (const double *)rows->values + row_start(rows, row);
    else
        read_row(rows, row, reader->row);
    if (reader->normalize) {
        vdouble squares = {0};
        for (int64_t j = 0; j < n; j += DOUBLE_LANES)
            squares += vload_part(x + j, n - j) * vload_part(x + j, n - j);
        factor = 1 / sqrt(vsum(squares));
    }
    for (int64_t j = 0; j < n; j++)
        out[j] = (float)((x[j] * factor - centre[j]) * scale);
}
