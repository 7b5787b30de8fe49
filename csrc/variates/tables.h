/* Finding values among rising edges: to count them, and to invert a tabulated distribution. */
#pragma once

#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "variates/api.h"

/* It never falls as the value rises, whatever the rounding, and that is all that `locate` needs. */
INLINE int64_t slot_of(const Guide *guide, double value)
{
    double place = (value - guide->origin) * guide->scale, last = guide->n_slots - 1;
    place = place > 0 ? place : 0;
    return (int64_t)(place < last ? place : last);
}

static void make_guide(Guide *guide)
{
    const double *first = guide->edges, *last = first + guide->n_edges - 1;
    first += first < last && isinf(*first);
    last -= first < last && isinf(*last);
    guide->origin = *first;
    guide->scale = guide->n_slots / (*last - *first);
    memset(guide->before, 0, (guide->n_slots + 1) * sizeof *guide->before);
    for (int64_t i = 0; i < guide->n_edges; i++)
        guide->before[slot_of(guide, guide->edges[i]) + 1]++;
    for (int64_t slot = 0, total = 0; slot <= guide->n_slots; slot++)
        guide->before[slot] = total += guide->before[slot];
}

/* How many edges lie below the value. Most slots hold one edge or none, and take no branch. */
INLINE int64_t locate(const Guide *guide, double value)
{
    int64_t slot = slot_of(guide, value);
    int64_t first = guide->before[slot], n = guide->before[slot + 1] - first;
    for (; n > 1; n -= n / 2)
        first += n / 2 & -(int64_t)(guide->edges[first + n / 2 - 1] < value);
    return first + (n & (guide->edges[first - (first == guide->n_edges)] < value));
}

static bool count(Guide guide, const double *values, int64_t n, int64_t *counts, int n_threads)
{
    Arena arena = {0};
    int64_t n_bins = guide.n_edges + 1, stride = ROUND_UP(n_bins, 8);
    int64_t *own_counts = ALLOCATE(&arena, int64_t, stride * n_threads);
    if (arena.failed)
        return false;
#pragma omp parallel num_threads(n_threads) firstprivate(guide)
    {
        int64_t *own = own_counts + stride * omp_get_thread_num();
        Range share = my_share(n);
        for (int64_t i = share.start; i < share.stop; i++)
            own[locate(&guide, values[i])]++;
    }
    for (int thread = 0; thread < n_threads; thread++)
        for (int64_t bin = 0; bin < n_bins; bin++)
            counts[bin] += own_counts[stride * thread + bin];
    release(&arena);
    return true;
}

static int integrate_table(Table table)
{
    const double *x = table.x, *density = table.density;
    double lowest = density[0], highest = density[0], area = 0;
    for (int64_t cell = 0; cell < table.n_cells; cell++) {
        if (!(x[cell] < x[cell + 1]))
            return TABLE_NOT_RISING;
        lowest = MIN(lowest, density[cell + 1]);
        highest = MAX(highest, density[cell + 1]);
    }
    if (lowest < 0 || highest == 0)
        return TABLE_NO_DENSITY;
    table.areas[0] = 0;
    for (int64_t cell = 0; cell < table.n_cells; cell++)
        table.areas[cell + 1] = area +=
            (density[cell] / highest + density[cell + 1] / highest) * (x[cell + 1] - x[cell]);
    for (int64_t cell = 1; cell <= table.n_cells; cell++)
        table.areas[cell] /= area;
    return TABLE_READY;
}

/* Within a cell the CDF is left t + (1 - left) t^2. This root of it never cancels. */
static void invert_table(Table table, Guide guide, double *levels, int64_t n)
{
    enum { BATCH = 64 };
    for (; n > 0; levels += BATCH, n -= BATCH) {
        int64_t cells[BATCH], size = MIN(BATCH, n);
        for (int64_t i = 0; i < size; i++) {
            int64_t n_below = locate(&guide, levels[i]);
            cells[i] = MAX(1, MIN(n_below, table.n_cells)) - 1;
        }
#pragma omp simd
        for (int64_t i = 0; i < size; i++) {
            const double *x = table.x, *density = table.density, *areas = table.areas;
            int64_t cell = cells[i];
            double share = (levels[i] - areas[cell]) / (areas[cell + 1] - areas[cell]);
            double left = 2 / (1 + density[cell + 1] / density[cell]);
            double root = sqrt(fabs(left * left + 4 * (1 - left) * share));
            levels[i] = x[cell] + (x[cell + 1] - x[cell]) * (2 * share / (left + root));
        }
    }
}
