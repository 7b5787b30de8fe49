/* For each unit, the sum over all units of h times their values: along the rows of the grid, then
 * down its columns, on a strip of features that stays in the cache. */
#pragma once

#include "batch/api.h"
#include "core/simd.h"
#include "core/threads.h"

enum { STRIP_VECTORS = 4, STRIP = STRIP_VECTORS * DOUBLE_LANES };

/* The sum of n strips, `stride` apart, times their h. The first n_kept features are stored. */
INLINE void mix_strips(const double *h, int64_t n, const double *strips, int64_t stride,
                       double *out, int64_t n_kept)
{
    vdouble sums[STRIP_VECTORS] = {{0}};
    for (int64_t i = 0; i < n; i++)
        UNROLLED for (int v = 0; v < STRIP_VECTORS; v++) sums[v] +=
            h[i] * vload(strips + i * stride + v * DOUBLE_LANES);
    UNROLLED for (int v = 0; v < STRIP_VECTORS; v++)
        vstore_part(out + v * DOUBLE_LANES, sums[v], n_kept - v * DOUBLE_LANES);
}

/* `given` and `mixed` have room for a strip of each unit; `mixed` lies column by column. */
static void smooth_strip(Blur blur, double *values, int64_t n_features, int64_t n_kept,
                         double *given, double *mixed)
{
    int64_t n_rows = blur.n_rows, n_columns = blur.n_columns;
    for (int64_t unit = 0; unit < n_rows * n_columns; unit++)
        UNROLLED for (int j = 0; j < STRIP; j += DOUBLE_LANES) vstore(
            given + unit * STRIP + j, vload_part(values + unit * n_features + j, n_kept - j));
    for (int64_t kind = 0; kind < blur.n_kinds; kind++) {
        for (int64_t row = 0; row < n_rows; row++) {
            const double *across =
                blur.across + (kind * blur.n_kinds + row % blur.n_kinds) * n_columns * n_columns;
            for (int64_t column = 0; column < n_columns; column++)
                mix_strips(across + column * n_columns, n_columns, given + row * n_columns * STRIP,
                           STRIP, mixed + (column * n_rows + row) * STRIP, STRIP);
        }
        for (int64_t column = 0; column < n_columns; column++)
            for (int64_t row = kind; row < n_rows; row += blur.n_kinds)
                mix_strips(blur.down + row * n_rows, n_rows, mixed + column * n_rows * STRIP, STRIP,
                           values + (row * n_columns + column) * n_features, n_kept);
    }
}

static bool smooth(const Blur *blur, double *values, int64_t n_features, int n_threads)
{
    int64_t size = blur->n_rows * blur->n_columns * STRIP;
    n_threads = (int)MIN(n_threads, CEIL_DIV(n_features, STRIP));
    Arena arena = {0};
    double *space = ALLOCATE(&arena, double, 2 * size * n_threads);
    if (arena.failed)
        return false;
#pragma omp parallel for num_threads(n_threads)
    for (int64_t start = 0; start < n_features; start += STRIP) {
        double *mine = space + 2 * size * omp_get_thread_num();
        smooth_strip(*blur, values + start, n_features, n_features - start, mine, mine + size);
    }
    release(&arena);
    return true;
}
