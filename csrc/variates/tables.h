/* Finding values among rising edges: to count them, and to invert a tabulated distribution. */
#pragma once

#include <float.h>
#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "variates/spread.h"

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
    last -= first < last && *last >= DBL_MAX;
    guide->origin = *first;
    guide->scale = guide->n_slots / (*last - *first);
    const Guide made = *guide;
    int64_t *before = memset(made.before, 0, (made.n_slots + 1) * sizeof *before);
    for (int64_t i = 0; i < made.n_edges; i++)
        before[slot_of(&made, made.edges[i]) + 1] = i + 1;
    for (int64_t slot = 0, total = 0; slot <= made.n_slots; slot++)
        before[slot] = total = MAX(total, before[slot]);
}

/* How many edges lie below the value. Most slots hold one edge or none, and take no branch. */
INLINE int64_t locate(const Guide *guide, double value, int64_t slot)
{
    int64_t first = guide->before[slot], n = guide->before[slot + 1] - first;
    for (; n > 1; n -= n / 2)
        first += n / 2 & -(int64_t)(guide->edges[first + n / 2 - 1] < value);
    return first + (n & (guide->edges[first - (first == guide->n_edges)] < value));
}

enum { BATCH = 64 };

/* The same for up to BATCH values, whose slots are found by vectors. */
INLINE void locate_all(const Guide *guide, const double *values, int64_t n, int64_t *places)
{
    typedef int32_t Slots __attribute__((vector_size(VECTOR_BYTES / 2)));
    int32_t slots[BATCH];
    for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
        vdouble place = (vload_part(values + i, n - i) - guide->origin) * guide->scale;
        place = vmin(vmax(place, vsplat(0.0)), vsplat(guide->n_slots - 1.0));
        Slots whole = __builtin_convertvector(place, Slots);
        memcpy(slots + i, &whole, sizeof whole);
    }
    for (int64_t i = 0; i < n; i++)
        places[i] = locate(guide, values[i], slots[i]);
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
        for (int64_t first = share.start; first < share.stop; first += BATCH) {
            int64_t places[BATCH], size = MIN(BATCH, share.stop - first);
            locate_all(&guide, values + first, size, places);
            for (int64_t i = 0; i < size; i++)
                own[places[i]]++;
        }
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
    int64_t n_rises = 0, n_negative = density[0] < 0;
    for (int64_t cell = 0; cell < table.n_cells; cell++) {
        n_rises += x[cell] < x[cell + 1];
        n_negative += density[cell + 1] < 0;
    }
    vdouble highs = {0};
    for (int64_t i = 0; i <= table.n_cells; i += DOUBLE_LANES)
        highs = vmax(highs, vload_part(density + i, table.n_cells + 1 - i));
    double highest = largest_lane(highs), area = 0;
    if (n_rises < table.n_cells)
        return TABLE_NOT_RISING;
    if (n_negative || highest == 0)
        return TABLE_NO_DENSITY;
    table.areas[0] = 0;
    for (int64_t cell = 0; cell < table.n_cells; cell++)
        table.areas[cell + 1] =
            (density[cell] / highest + density[cell + 1] / highest) * (x[cell + 1] - x[cell]);
    for (int64_t cell = 1; cell <= table.n_cells; cell++)
        table.areas[cell] = area += table.areas[cell];
    for (int64_t cell = 1; cell <= table.n_cells; cell++)
        table.areas[cell] /= area;
    return TABLE_READY;
}

/* Within a cell the CDF is left t + (1 - left) t^2. This root of it never cancels. */
static void invert_batches(Table table, Guide guide, double *all_levels, int64_t n)
{
    Range batches = my_share(CEIL_DIV(n, BATCH));
    for (int64_t first = batches.start * BATCH; first < batches.stop * BATCH; first += BATCH) {
        double *levels = all_levels + first;
        int64_t cells[BATCH], size = MIN(BATCH, n - first);
        locate_all(&guide, levels, size, cells);
#pragma omp simd
        for (int64_t i = 0; i < size; i++) {
            const double *x = table.x, *density = table.density, *areas = table.areas;
            int64_t cell = MAX(1, MIN(cells[i], table.n_cells)) - 1;
            double share = (levels[i] - areas[cell]) / (areas[cell + 1] - areas[cell]);
            double left = 2 / (1 + density[cell + 1] / density[cell]);
            double root = sqrt(fabs(left * left + 4 * (1 - left) * share));
            levels[i] = x[cell] + (x[cell + 1] - x[cell]) * (2 * share / (left + root));
        }
    }
}

static void invert_table(Table table, Guide guide, double *levels, int64_t n, int n_threads)
{
    ON_THREADS(n_threads, invert_batches(table, guide, levels, n));
}
