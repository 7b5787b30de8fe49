/* Weighted sums of the rows that each unit won. One thread adds a unit's rows, in their order, so
 * the bits depend on neither the threads nor the cuts between calls. */
#pragma once

#include <math.h>

#include "batch/api.h"
#include "core/threads.h"
#include "sketch/frame.h"

/* Adds a dense row, and asks for a later one on the way. */
INLINE void add_dense_row(const RowView *rows, int64_t row, int64_t later_row, double weight,
                          double *restrict total)
{
    int64_t n = rows->n_columns, size = value_size(rows), start = row * rows->stride, j = 0;
    const char *later = (const char *)rows->values + later_row * rows->stride * size;
    for (; j + DOUBLE_LANES <= n; j += DOUBLE_LANES) {
        __builtin_prefetch(later + j * size);
        vstore(total + j, vload(total + j) + weight * pick_doubles(rows, start + j, DOUBLE_LANES));
    }
    __builtin_prefetch(later + n * size - 1);
    if (j < n)
        vstore_part(total + j,
                    vload_part(total + j, n - j) + weight * pick_doubles(rows, start + j, n - j),
                    n - j);
}

static void add_sparse_row(const RowView *rows, int64_t row, double weight, double *restrict total)
{
    WITH_VALUES(rows, for (int64_t i = rows->starts[row]; i < rows->starts[row + 1]; i++)
                          total[rows->columns[i]] += weight * values[i]);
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
INLINE void sum_share(bool dense_and_complete, RowView rows, Wins wins, const double *weights,
                      UnitSums sums, Range units, double *x)
{
    enum { BATCH = 4096, AHEAD = 32 };
    int64_t n = rows.n_columns, ahead = MIN(1 + 2048 / n, AHEAD);
    for (int64_t first = wins.start; first < wins.stop; first += BATCH) {
        const int64_t *winners = wins.winners + (first - wins.start);
        int32_t won[BATCH + AHEAD];
        int64_t n_won = 0, size = MIN(BATCH, wins.stop - first);
        for (int32_t i = 0; i < size; i++) {
            won[n_won] = i;
            n_won += (uint64_t)winners[i] - units.start < (uint64_t)(units.stop - units.start);
        }
        memset(won + n_won, 0, AHEAD * sizeof *won);
        for (int64_t i = 0; i < n_won; i++) {
            int64_t row = first + won[i], unit = winners[won[i]];
            double weight = weights ? weights[row] : 1;
            double *total = sums.totals + unit * n;
            if (dense_and_complete) {
                add_dense_row(&rows, row, first + won[i + ahead], weight, total);
                sums.counts[unit] += weight;
                continue;
            }
            prefetch_row(&rows, first + won[i + ahead]);
            if (sums.by_feature) {
                read_row(&rows, row, x);
                add_observed(x, n, weight, total, sums.counts + unit * n);
            } else {
                add_sparse_row(&rows, row, weight, total);
                sums.counts[unit] += weight;
            }
        }
    }
}

static bool sum_rows(const RowView *rows, const Wins *wins, const double *weights,
                     const UnitSums *sums, int n_threads)
{
    /* Wide sums are cut into more shares, so that each stays in the cache. */
    int64_t n = rows->n_columns, room = ROUND_UP(n, PANEL);
    int64_t n_shares = n_threads * (1 + MIN(n / 16, sums->n_units * n / 16384) / n_threads);
    Arena arena = {0};
    double *buffers = ALLOCATE(&arena, double, sums->by_feature ? n_threads *room : 0);
    if (arena.failed)
        return false;
    _Atomic int64_t next = 0;
    ON_THREADS(
        n_threads, for (int64_t share; (share = next++) < n_shares;) {
            Range units = near_equal_part(sums->n_units, share, n_shares);
            if (wins->start == 0)
                memset(sums->totals + units.start * n, 0,
                       (units.stop - units.start) * n * sizeof(double));
            double *x = buffers + (sums->by_feature ? omp_get_thread_num() * room : 0);
            if (rows->starts || sums->by_feature)
                sum_share(false, *rows, *wins, weights, *sums, units, x);
            else
                WITH_TYPED(rows, sum_share(true, typed, *wins, weights, *sums, units, x));
        });
    release(&arena);
    return true;
}
