/* Weighted sums of the rows that each unit won. One thread adds a unit's rows, in their order, so
 * the bits depend on neither the threads nor the cuts between calls. */
#pragma once

#include <math.h>

#include "core/threads.h"
#include "winner/api.h"
#include "winner/lanes.h"

INLINE vdouble widen(const float *from)
{
    narrow_vreal x;
    memcpy(&x, from, sizeof x);
#if VECTOR_BYTES > 16
    return X86(cvtps_pd)(x); /* GCC would convert the halves apart */
#else
    return __builtin_convertvector(x, vdouble);
#endif
}

INLINE void add_row(const RowView *rows, int64_t row, double weight, double *restrict total)
{
    int64_t start = row_start(rows, row), n = row_length(rows, row), j = 0;
    if (rows->starts) {
        WITH_VALUES(rows, for (int64_t i = start; i < start + n; i++) total[rows->columns[i]] +=
                          weight * values[i]);
        return;
    }
    if (rows->type == ROWS_FLOAT32)
        for (const float *x = rows->values; j + DOUBLE_LANES <= n; j += DOUBLE_LANES)
            vstore(total + j, vload(total + j) + weight * widen(x + start + j));
    if (j < n)
        WITH_VALUES(rows, for (; j < n; j++) total[j] += weight * values[start + j]);
}

static void add_observed(const double *x, int64_t n, double weight, double *total, double *counts)
{
    for (int64_t j = 0; j < n; j += DOUBLE_LANES) {
        vdouble values = vload_part(x + j, n - j), zero = {0};
        vlong observed = (vlong)(values == values);
        vdouble sum = vload_part(total + j, n - j) + weight * vselect(observed, values, zero);
        vdouble count = vload_part(counts + j, n - j) + vselect(observed, vsplat(weight), zero);
        vstore_part(total + j, sum, n - j);
        vstore_part(counts + j, count, n - j);
    }
}

/* Adds the rows that a range of units won. `x` has room for a row. */
static void sum_share(RowView rows, Matches matches, const double *weights, UnitSums sums,
                      Range units, double *x)
{
    enum { BATCH = 4096, AHEAD = 16 };
    int64_t n = rows.n_columns, ahead = n < 256 ? AHEAD : 1;
    for (int64_t first = matches.start; first < matches.stop; first += BATCH) {
        const int64_t *winners = matches.winners + (first - matches.start);
        int32_t won[BATCH + AHEAD];
        int64_t n_won = 0, size = MIN(BATCH, matches.stop - first);
        for (int32_t i = 0; i < size; i++) {
            won[n_won] = i;
            n_won += (uint64_t)(winners[i] - units.start) < (uint64_t)(units.stop - units.start);
        }
        memset(won + n_won, 0, AHEAD * sizeof *won);
        for (int64_t i = 0; i < n_won; i++) {
            int64_t row = first + won[i], unit = winners[won[i]];
            double weight = weights ? weights[row] : 1;
            prefetch_row(&rows, first + won[i + ahead]);
            if (sums.by_feature) {
                read_row(&rows, row, x);
                add_observed(x, n, weight, sums.totals + unit * n, sums.counts + unit * n);
            } else {
                add_row(&rows, row, weight, sums.totals + unit * n);
                sums.counts[unit] += weight;
            }
        }
    }
}

static bool sum_rows(const RowView *rows, const Matches *matches, const double *weights,
                     const UnitSums *sums, int n_threads)
{
    /* Wide sums are cut into more shares, so that each stays in the cache. */
    int64_t n = rows->n_columns, room = ROUND_UP(n, PANEL);
    int64_t n_shares = n_threads * (1 + MIN(n / 16, sums->n_units * n / 16384) / n_threads);
    Arena arena = {0};
    double *buffers = ALLOCATE(&arena, double, n_threads *room);
    if (arena.failed)
        return false;
#pragma omp parallel for num_threads(n_threads) schedule(dynamic)
    for (int64_t share = 0; share < n_shares; share++)
        sum_share(*rows, *matches, weights, *sums, near_equal_part(sums->n_units, share, n_shares),
                  buffers + omp_get_thread_num() * room);
    release(&arena);
    return true;
}
