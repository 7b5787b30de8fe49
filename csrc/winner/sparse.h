/* Scores of very sparse rows: each stored value adds its multiple of a column of the codebook. The
 * frame has its centre at 0, so that zeros stay zeros. */
#pragma once

#include <math.h>

#include "winner/scan.h"

/* One row's scores, a unit to a lane. `x` has room for its stored values. Returns |x|^2. */
static float score_sparse_row(const RowView *rows, int64_t row, const Screen *screen,
                              bool normalize, int64_t n_slots, double *x, float *scores)
{
    int64_t start = row_start(rows, row), n = row_length(rows, row);
    read_values(rows, start, n, x);
    double squares = 0;
    for (int64_t i = 0; i < n; i++)
        squares += x[i] * x[i];
    double factor = screen->frame.scale / (normalize ? sqrt(squares) : 1);
    for (int64_t unit = 0; unit < n_slots; unit += 4 * LANES) {
        vfloat sums[4];
        UNROLLED for (int v = 0; v < 4; v++) sums[v] = vload(screen->lengths + unit + v * LANES);
        for (int64_t i = 0; i < n; i++) {
            const float *column = screen->columns + rows->columns[start + i] * n_slots + unit;
            float value = (float)(x[i] * factor);
            UNROLLED for (int v = 0; v < 4; v++) sums[v] += value * vload(column + v * LANES);
        }
        UNROLLED for (int v = 0; v < 4; v++) vstore(scores + unit + v * LANES, sums[v]);
    }
    return (float)(squares * factor * factor);
}

/* Leaves in `scan` what scan_units would, from the scores of a tile's rows, n_slots apart. */
static void load_scores(Scan *scan, const float *scores, int64_t n_slots, int64_t n_units)
{
    EACH_VECTOR(v)
    {
        float *to = scan->scores + v * LANES;
        for (int64_t unit = 0; unit < n_units; unit += LANES)
            transpose(scores + v * LANES * n_slots + unit, n_slots, to + unit * TILE, TILE);
        scan->least[v] = vsplat(INFINITY);
        for (int64_t unit = 0; unit < n_units; unit++)
            scan->least[v] = vmin(vload(to + unit * TILE), scan->least[v]);
    }
    scan->n_scored = n_units;
}
