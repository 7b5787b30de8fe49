/* From the sums per winner to the new units. The sum over all units of h times their values goes
 * along the rows of the grid, then down its columns, on a strip of features that stays in the
 * cache. */
#pragma once

#include "batch/api.h"
#include "core/simd.h"
#include "core/threads.h"

enum { STRIP_VECTORS = 4, STRIP = STRIP_VECTORS * DOUBLE_LANES };

/* Strips that lie `stride` apart, of which the first n_kept features count. */
typedef struct {
    double *at;
    int64_t n, stride, n_kept;
} Strips;

/* Each strip of `out` is the sum of n strips times their h, whose lines lie `pitch` apart. */
INLINE void mix_strips(int n_vectors, const double *h, int64_t pitch, const double *strips,
                       int64_t n, Strips out)
{
    enum { SHARING = VECTOR_BYTES == 16 ? 2 : 3 }; /* sums that share each load */
    for (int64_t first = 0; first < out.n; first += SHARING) {
        vdouble sums[SHARING][STRIP_VECTORS] = {{{0}}};
        for (int64_t i = 0; i < n; i++)
            UNROLLED for (int v = 0; v < n_vectors; v++) UNROLLED for (int k = 0; k < SHARING; k++)
                sums[k][v] += h[MIN(first + k, out.n - 1) * pitch + i] *
                              vload(strips + i * STRIP + v * DOUBLE_LANES);
        UNROLLED for (int k = 0; k < SHARING; k++) if (first + k < out.n)
            UNROLLED for (int v = 0; v < n_vectors; v++)
                vstore_part(out.at + (first + k) * out.stride + v * DOUBLE_LANES, sums[k][v],
                            out.n_kept - v * DOUBLE_LANES);
    }
}

/* `given` and `mixed` have room for a strip of each unit; `mixed` lies column by column. */
INLINE void smooth_vectors(int n_vectors, Blur blur, double *values, int64_t n_features,
                           int64_t n_kept, double *given, double *mixed)
{
    int64_t n_rows = blur.n_rows, n_columns = blur.n_columns;
    for (int64_t unit = 0; unit < n_rows * n_columns; unit++)
        UNROLLED for (int j = 0; j < n_vectors * DOUBLE_LANES; j += DOUBLE_LANES)
        {
            const double *from = values + unit * n_features + MIN(j, n_kept);
            __builtin_prefetch((void *)((uintptr_t)from + STRIP * sizeof *from), 1, 2);
            vstore(given + unit * STRIP + j, vload_part(from, n_kept - j));
        }
    for (int64_t kind = 0; kind < blur.n_kinds; kind++) {
        for (int64_t row = 0; row < n_rows; row++) {
            const double *across =
                blur.across + (kind * blur.n_kinds + row % blur.n_kinds) * n_columns * n_columns;
            mix_strips(n_vectors, across, n_columns, given + row * n_columns * STRIP, n_columns,
                       (Strips){mixed + row * STRIP, n_columns, n_rows * STRIP, STRIP});
        }
        int64_t n_alike = CEIL_DIV(n_rows - kind, blur.n_kinds),
                pitch = blur.n_kinds * n_columns * n_features;
        for (int64_t column = 0; n_alike && column < n_columns; column++)
            mix_strips(n_vectors, blur.down + kind * n_rows, blur.n_kinds * n_rows,
                       mixed + column * n_rows * STRIP, n_rows,
                       (Strips){values + (kind * n_columns + column) * n_features, n_alike, pitch,
                                n_kept});
    }
}

static void smooth_strip(Blur blur, double *values, int64_t n_features, int64_t n_kept,
                         double *given, double *mixed)
{
    if (n_kept <= DOUBLE_LANES)
        smooth_vectors(1, blur, values, n_features, n_kept, given, mixed);
    else
        smooth_vectors(STRIP_VECTORS, blur, values, n_features, n_kept, given, mixed);
}

/* Divides a strip of the totals. Where the count is 0, or nearly so, a unit keeps its old value. */
static void divide_strip(const UnitSums *sums, const Codebook *old, int64_t start)
{
    int64_t n = old->n_features;
    for (int64_t unit = 0; unit < sums->n_units; unit++)
        for (int64_t j = start; j < MIN(start + STRIP, n); j += DOUBLE_LANES) {
            int64_t at = unit * n + j;
            vdouble count = sums->by_feature ? vload_part(sums->counts + at, n - j)
                                             : vsplat(sums->counts[unit]);
            vdouble mean = vload_part(sums->totals + at, n - j) / count;
            uint32_t unreached = vless(count, vsplat(1e-150));
            if (unreached)
                mean = vblend(unreached, vload_part(old->units + at, n - j), mean);
            vstore_part(sums->totals + at, mean, n - j);
        }
}

static bool take_means(const Blur *blur, const UnitSums *sums, const Codebook *old, int n_threads)
{
    int64_t n = old->n_features, size = blur ? sums->n_units * STRIP : 0;
    n_threads = (int)MIN(n_threads, CEIL_DIV(n, STRIP));
    Arena arena = {0};
    double *space = ALLOCATE(&arena, double, 2 * size * n_threads);
    if (arena.failed)
        return false;
    if (blur && !sums->by_feature)
        smooth_strip(*blur, sums->counts, 1, 1, space, space + size);
    ON_THREADS(n_threads, {
        double *mine = space + 2 * size * omp_get_thread_num();
        Range strips = my_share(CEIL_DIV(n, STRIP));
        for (int64_t start = strips.start * STRIP; start < strips.stop * STRIP; start += STRIP) {
            if (blur && sums->by_feature)
                smooth_strip(*blur, sums->counts + start, n, n - start, mine, mine + size);
            if (blur)
                smooth_strip(*blur, sums->totals + start, n, n - start, mine, mine + size);
            divide_strip(sums, old, start);
        }
    });
    release(&arena);
    return true;
}
