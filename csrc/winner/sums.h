/* Weighted sums of the rows that each unit won. One thread adds a unit's rows, in their order, so
 * the bits depend on neither the threads nor the cuts between calls. */
#pragma once

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "winner/api.h"

INLINE void add_row(const RowView *rows, int64_t row, double weight, double *restrict total)
{
    int64_t start = row_start(rows, row), n = row_length(rows, row);
    if (rows->starts)
        WITH_VALUES(rows, for (int64_t i = start; i < start + n; i++) total[rows->columns[i]] +=
                          weight * values[i]);
    else
        WITH_VALUES(rows, for (int64_t j = 0; j < n; j++) total[j] += weight * values[start + j]);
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

static bool sum_rows(const RowView *rows, const Matches *matches, const double *weights,
                     const UnitSums *sums, int n_threads)
{
    int64_t n_rows = matches->stop - matches->start, n = rows->n_columns, n_units = sums->n_units;
    int64_t ahead = n < 256 ? 12 : 1, room = ROUND_UP(n, PANEL);
    Arena arena = {0};
    int32_t *sorted = ALLOCATE(&arena, int32_t, n_rows + ahead);
    int32_t *ends = ALLOCATE(&arena, int32_t, n_units + 2);
    double *buffers = ALLOCATE(&arena, double, sums->by_feature ? n_threads *room : 0);
    if (arena.failed)
        return release(&arena), false;

    /* A counting sort, with NO_WINNER first. Unit u's rows end up from ends[u] to ends[u + 1]. */
    for (int64_t i = 0; i < n_rows; i++)
        ends[matches->winners[i] + 2]++;
    for (int64_t unit = 0; unit < n_units; unit++)
        ends[unit + 1] += ends[unit];
    for (int32_t i = 0; i < n_rows; i++)
        sorted[ends[matches->winners[i] + 1]++] = i;

#pragma omp parallel for num_threads(n_threads) schedule(dynamic, 8)
    for (int64_t unit = 0; unit < n_units; unit++) {
        double *total = sums->totals + unit * n, count = sums->by_feature ? 0 : sums->counts[unit];
        for (int64_t at = ends[unit]; at < ends[unit + 1]; at++) {
            int64_t row = matches->start + sorted[at];
            double weight = weights ? weights[row] : 1;
            prefetch_row(rows, matches->start + sorted[at + ahead]);
            count += weight;
            if (sums->by_feature) {
                double *x = buffers + omp_get_thread_num() * room;
                read_row(rows, row, x);
                add_observed(x, n, weight, total, sums->counts + unit * n);
            } else
                add_row(rows, row, weight, total);
        }
        if (!sums->by_feature)
            sums->counts[unit] = count;
    }
    release(&arena);
    return true;
}
