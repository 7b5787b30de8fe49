/* Kohonen's rule, w += rate * h(unit, winner) * (x - w), one row at a time. A unit has a lane, and
 * one trip through the codebook both applies a step and measures the next row. */
#pragma once

#include "core/barrier.h"
#include "online/neighborhood.h"
#include "sketch/frame.h"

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
    read_framed(reader, row, 1, (Tile){sample->values, 0});
    sample->blank = has_nan || metric == COSINE;
    for (int64_t j = 0; sample->blank && j < n; j++)
        sample->blank = isnan(sample->values[j]) || (metric == COSINE && sample->values[j] == 0);
    for (int64_t j = 0; has_nan && j < n; j += LANES) {
        vfloat x = vload(sample->values + j), zero = {0};
        vstore(sample->observed + j, vselect(x == x, vsplat(1.0f), zero));
        vstore(sample->values + j, vselect(x == x, x, zero));
    }
}

enum { PANEL_VECTORS = PANEL / LANES };
#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)

/* Pulls a panel of units toward `last` if `moves`, and scores them against `next`. A feature of the
 * panel is one cache line. */
INLINE void step_units(int metric, bool has_nan, bool moves, float *restrict units, int64_t depth,
                       const vfloat *pulls, Sample last, Sample next, vfloat *scores)
{
    vfloat sums[4][PANEL_VECTORS] = {{{0}}}, squares[4][PANEL_VECTORS] = {{{0}}};
    for (int64_t first = 0; first < depth; first += 4)
        UNROLLED for (int i = 0; i < 4; i++)
        {
            const int64_t j = first + i;
            const float past = last.values[j], coming = next.values[j];
            EACH_VECTOR
            {
                vfloat w = vload(units + j * PANEL + v * LANES);
                if (moves) {
                    w -= pulls[v] * ((has_nan ? w * last.observed[j] : w) - past);
                    vstore(units + j * PANEL + v * LANES, w);
                }
                if (has_nan)
                    w *= next.observed[j];
                vfloat gap = w - coming;
                if (metric == COSINE)
                    sums[i][v] -= w * coming, squares[i][v] += w * w;
                else
                    sums[i][v] += metric == EUCLIDEAN ? gap * gap : vabs(gap);
            }
        }
#define TOTAL(of) ((of[0][v] + of[1][v]) + (of[2][v] + of[3][v]))
    EACH_VECTOR scores[v] =
        metric == COSINE ? TOTAL(sums) / vsqrt(vmax(TOTAL(squares), vsplat(1e-37f))) : TOTAL(sums);
#undef TOTAL
}

INLINE Bid step_share(int metric, bool has_nan, const OnlineMap *map, Range share,
                      const float *pulls, Sample last, Sample next)
{
    Sketch sketch = map->sketch;
    int64_t depth = sketch.depth;
    vfloat least = vsplat(INFINITY), best = {0}, end = vsplat((float)map->n_units);
    vfloat numbers = to_float(lane_numbers()) + (float)share.start;
    for (uint64_t unit = share.start; unit < (uint64_t)share.stop; unit += PANEL) {
        float *units = in_panels(&sketch, unit);
        vfloat pull[PANEL_VECTORS], scores[PANEL_VECTORS];
        uint32_t moves = 0;
        EACH_VECTOR moves |= vless((vfloat){0}, pull[v] = vload(pulls + unit + v * LANES));
        if (moves)
            step_units(metric, has_nan, true, units, depth, pull, last, next, scores);
        else
            step_units(metric, has_nan, false, units, depth, pull, last, next, scores);
        EACH_VECTOR
        {
            vfloat score = if_less(numbers, end, scores[v], vsplat(INFINITY));
            best = if_less(score, least, numbers, best);
            least = vmin(score, least);
            numbers += (float)LANES;
        }
    }
    float score = least_lane(least);
    uint32_t lanes = ~vless(vsplat(score), least) & ((1u << LANES) - 1);
    if (lanes & (lanes - 1)) /* of equals, the lowest number wins */
        return (Bid){score, (int64_t)least_lane(vblend(lanes, best, end))};
    return (Bid){score, __builtin_convertvector(best, vint)[__builtin_ctz(lanes)]};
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

/* What one thread works with. */
typedef struct {
    Reader reader;
    Sample last, next;
    Pulls pulls;
} Learner;

static Learner open_learner(Arena *arena, const RowView *rows, const OnlineMap *map)
{
    int64_t room = ROUND_UP(map->sketch.depth, PANEL);
    return (Learner){open_reader(arena, rows, map->sketch.frame),
                     {ALLOCATE(arena, float, room), ALLOCATE(arena, float, room), true},
                     {ALLOCATE(arena, float, room), ALLOCATE(arena, float, room), true},
                     open_pulls(arena, map)};
}

/* Each thread owns some units. Their bids alternate between two sets, so they meet once a step. */
static void run_steps(Learner self, const OnlineMap *map, const Steps *steps, Bid *bids, Team team)
{
    int64_t ahead = 4 + 256 / (16 + map->sketch.depth); /* steps that outlast a trip to memory */
    int n_threads = omp_get_num_threads();
    Range share = my_share(CEIL_DIV(map->n_units, PANEL));
    share = (Range){share.start * PANEL, share.stop * PANEL};
    for (int64_t t = 0; t < steps->n_steps; t++) {
        if (t + ahead < steps->n_steps)
            prefetch_row(self.reader.rows, steps->order[t + ahead]);
        read_sample(&self.reader, map->metric, steps->has_nan, steps->order[t], &self.next);
        set_radius(self.pulls, map, (float)steps->radii[t]);
        Bid best = step(map, steps->has_nan, share, self.pulls.of_unit, self.last, self.next);
        if (n_threads > 1) {
            Bid *round = bids + t % 2 * n_threads;
            round[omp_get_thread_num()] = best;
            meet(&team);
            best = round[0];
            for (int thread = 1; thread < n_threads; thread++)
                best = round[thread].score < best.score ? round[thread] : best;
        }
        float rate = self.next.blank ? 0 : (float)steps->rates[t];
        fill_pulls(self.pulls, map, best.unit, rate);
        Sample spare = self.last;
        self.last = self.next, self.next = spare;
    }
    step(map, steps->has_nan, share, self.pulls.of_unit, self.last, self.last);
}

static bool train_online(const RowView *rows, const OnlineMap *map, const Steps *steps,
                         int n_threads)
{
    Arena arena = {0};
    Learner *learners = ALLOCATE(&arena, Learner, n_threads);
    for (int thread = 0; learners && thread < n_threads; thread++)
        learners[thread] = open_learner(&arena, rows, map);
    Bid *bids = ALLOCATE(&arena, Bid, 2 * n_threads);
    Barrier barrier = {0};
    if (!arena.failed) {
        ON_THREADS(n_threads, {
            unsigned mode = flush_subnormals();
            run_steps(learners[omp_get_thread_num()], map, steps, bids, join_team(&barrier));
            restore_subnormals(mode);
        });
    }
    release(&arena);
    return !arena.failed;
}
