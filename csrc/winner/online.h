/* Kohonen's rule, w += rate * h(unit, winner) * (x - w), one row at a time. A unit has a lane, and
 * one trip through the codebook both applies a step and measures the next row. */
#pragma once

#include "core/simd_math.h"
#include "core/threads.h"
#include "winner/exact.h"
#include "winner/frame.h"

/* A row in the frame, with 0 for a missing value; `observed` is 0 there and 1 elsewhere. */
typedef struct {
    float *values, *observed;
    bool blank;
} Sample;

/* A thread's nearest unit, alone in its cache line. */
typedef struct {
    _Alignas(64) float score;
    int64_t unit;
} Bid;

static void read_sample(const Reader *reader, int metric, bool has_nan, int64_t row, Sample *sample)
{
    int64_t n = reader->rows->n_columns;
    read_framed(reader, row, sample->values);
    sample->blank = has_nan || metric == COSINE;
    for (int64_t j = 0; sample->blank && j < n; j++)
        sample->blank = isnan(sample->values[j]) || (metric == COSINE && sample->values[j] == 0);
    for (int64_t j = 0; has_nan && j < n; j += LANES) {
        vfloat x = vload(sample->values + j), zero = {0};
        vstore(sample->observed + j, vselect(x == x, vsplat(1.0f), zero));
        vstore(sample->values + j, vselect(x == x, x, zero));
    }
}

INLINE vfloat grid_gap(const float *places, float winner, float period)
{
    vfloat gap = vabs(vload(places) - winner);
    return vmin(gap, period - gap);
}

/* rate * h for each unit of the share. Returns at once for a vector that the Gaussian misses. */
static void fill_pulls(const OnlineMap *map, Range share, int64_t winner, float rate, float radius,
                       float *pulls)
{
    const float faint = -14; /* a pull under exp(faint) = 8e-7 counts as none */
    OnlineMap grid = *map;
    float steepness = -0.5f / MAX(radius * radius, 1e-6f), edge = radius + 1e-4f;
    float across = grid.across[winner], down = grid.down[winner];
    for (int64_t unit = share.start; unit < share.stop; unit += LANES) {
        vfloat dx = grid_gap(grid.across + unit, across, grid.period_across), zero = {0};
        vfloat dy = grid_gap(grid.down + unit, down, grid.period_down) * grid.row_height;
        vfloat squared = dx * dx + dy * dy, pull = zero;
        if (grid.neighborhood == GAUSSIAN) {
            vfloat power = squared * steepness;
            if (vless(vsplat(faint), power))
                pull = if_less(vsplat(faint), power, rate * vexp(power), zero);
        } else if (grid.neighborhood == ROUND)
            pull = if_less(squared, vsplat(edge * edge), vsplat(rate), zero);
        else
            pull = if_less(grid.neighborhood == SQUARE ? vmax(dx, dy) : dx + dy, vsplat(edge),
                           vsplat(rate), zero);
        vstore(pulls + unit, pull);
    }
}

/* Pulls a vector of units toward `last` if `moves`, and scores them against `next`. */
INLINE vfloat step_units(int metric, bool has_nan, bool moves, float *restrict units, int64_t depth,
                         vfloat pull, Sample last, Sample next)
{
    vfloat sums[4] = {{0}}, squares[4] = {{0}};
    for (int64_t first = 0; first < depth; first += 4)
        UNROLLED for (int i = 0; i < 4; i++)
        {
            int64_t j = first + i;
            vfloat w = vload(units + j * PANEL);
            if (moves) {
                w += pull * (last.values[j] - (has_nan ? w * last.observed[j] : w));
                vstore(units + j * PANEL, w);
            }
            if (has_nan)
                w *= next.observed[j];
            vfloat gap = w - next.values[j];
            if (metric == COSINE)
                sums[i] -= w * next.values[j], squares[i] += w * w;
            else
                sums[i] += metric == EUCLIDEAN ? gap * gap : vabs(gap);
        }
    vfloat sum = (sums[0] + sums[1]) + (sums[2] + sums[3]);
    if (metric != COSINE)
        return sum;
    return sum / vsqrt(vmax((squares[0] + squares[1]) + (squares[2] + squares[3]), vsplat(1e-37f)));
}

INLINE Bid step_share(int metric, bool has_nan, const OnlineMap *map, Range share,
                      const float *pulls, Sample last, Sample next)
{
    int64_t depth = map->depth;
    float *panels = map->panels;
    vfloat least = vsplat(INFINITY), best = {0}, end = vsplat((float)map->n_units);
    vfloat numbers = to_float(lane_numbers()) + (float)share.start;
    for (uint64_t unit = share.start; unit < (uint64_t)share.stop; unit += LANES) {
        float *units = panels + unit / PANEL * depth * PANEL + unit % PANEL;
        vfloat pull = vload(pulls + unit);
        vfloat scores = vless((vfloat){0}, pull)
                            ? step_units(metric, has_nan, true, units, depth, pull, last, next)
                            : step_units(metric, has_nan, false, units, depth, pull, last, next);
        scores = if_less(numbers, end, scores, least);
        best = if_less(scores, least, numbers, best);
        least = vmin(scores, least);
        numbers += (float)LANES;
    }
    float score = least_lane(least);
    return (Bid){score, (int64_t)least_lane(if_less(vsplat(score), least, end, best))};
}

static Bid step(const OnlineMap *map, bool has_nan, Range share, const float *pulls, Sample last,
                Sample next)
{
#define STEP(metric)                                                                               \
    (has_nan ? step_share(metric, true, map, share, pulls, last, next)                             \
             : step_share(metric, false, map, share, pulls, last, next))
    return map->metric == EUCLIDEAN ? STEP(EUCLIDEAN)
           : map->metric == COSINE  ? STEP(COSINE)
                                    : STEP(MANHATTAN);
#undef STEP
}

/* Each thread owns some units. Their bids alternate between two sets, so one barrier a step does.
 */
static void run_steps(const Reader *reader, const OnlineMap *map, const Steps *steps, float *space,
                      int64_t room, float *pulls, Bid *bids)
{
    enum { AHEAD = 4 };
    int n_threads = omp_get_num_threads();
    Range share = my_share(CEIL_DIV(map->n_units, PANEL));
    share = (Range){share.start * PANEL, share.stop * PANEL};
    Sample last = {space, space + room, true}, next = {space + 2 * room, space + 3 * room, true};
    for (int64_t t = 0; t < steps->n_steps; t++) {
        if (t + AHEAD < steps->n_steps)
            prefetch_row(reader->rows, steps->order[t + AHEAD]);
        read_sample(reader, map->metric, steps->has_nan, steps->order[t], &next);
        Bid best = step(map, steps->has_nan, share, pulls, last, next);
        if (n_threads > 1) {
            Bid *round = bids + t % 2 * n_threads;
            round[omp_get_thread_num()] = best;
#pragma omp barrier
            best = round[0];
            for (int thread = 1; thread < n_threads; thread++)
                best = round[thread].score < best.score ? round[thread] : best;
        }
        float rate = next.blank ? 0 : (float)steps->rates[t];
        fill_pulls(map, share, best.unit, rate, (float)steps->radii[t], pulls);
        Sample spare = last;
        last = next, next = spare;
    }
    step(map, steps->has_nan, share, pulls, last, last);
}

static bool train_online(const RowView *rows, const OnlineMap *map, const Steps *steps,
                         int n_threads)
{
    int64_t room = ROUND_UP(map->depth, PANEL);
    Arena arena = {0};
    Reader *readers = ALLOCATE(&arena, Reader, n_threads);
    for (int thread = 0; readers && thread < n_threads; thread++)
        readers[thread] = open_reader(&arena, rows, map->frame, false);
    float *spaces = ALLOCATE(&arena, float, n_threads * 4 * room);
    float *pulls = ALLOCATE(&arena, float, ROUND_UP(map->n_units, PANEL));
    Bid *bids = ALLOCATE(&arena, Bid, 2 * n_threads);
    if (arena.failed)
        return release(&arena), false;
#pragma omp parallel num_threads(n_threads)
    {
        int thread = omp_get_thread_num();
        unsigned mode = flush_subnormals();
        run_steps(readers + thread, map, steps, spaces + thread * 4 * room, room, pulls, bids);
        restore_subnormals(mode);
    }
    release(&arena);
    return true;
}
