/* Kohonen's rule, w += rate * h(unit, winner) * (x - w), one row at a time.
 *
 * Euclidean steps may share a trip through the codebook. A pull p takes w to w' on the line toward
 * x, so by Stewart's theorem the distance to a later row y follows from distances alone:
 *
 *     |w' - y|^2 = (1 - p) (|w - y|^2 - p |w - x|^2) + p |x - y|^2. */
#pragma once

#include "core/barrier.h"
#include "online/neighborhood.h"
#include "online/trip.h"

/* A thread's nearest unit, and a cache line for it alone. */
typedef struct {
    float score;
    int64_t unit;
} Bid;

typedef struct {
    _Alignas(64) Bid bid;
} Ballot;

/* What one thread works with. */
typedef struct {
    const OnlineMap *map;
    const Steps *steps;
    Reader reader;
    Trip trip;
    Outlook outlook;
    Terms terms;
    Team team;
    Ballot *ballots; /* two sets, which take turns, so that threads meet once for each winner */
    int64_t n_rounds;
} Learner;

static Tile allocate_lines(Arena *arena, int64_t n_lines, int64_t n)
{
    return (Tile){ALLOCATE(arena, float, n_lines *spread(n)), spread(n)};
}

static Learner open_learner(Arena *arena, const RowView *rows, const OnlineMap *map,
                            const Steps *steps)
{
    int64_t depth = map->sketch.depth, n = map->together, n_slots = map->n_units + 2 * PANEL;
    Reader reader = open_reader(arena, rows, map->sketch.frame);
    if (rows->starts || depth < 4096) /* a whole row can be asked for before its turn */
        reader.ahead = 0;
    return (Learner){
        .map = map,
        .steps = steps,
        .reader = reader,
        .trip = {.last = allocate_lines(arena, MAX(n, 2), depth),
                 .next = allocate_lines(arena, MAX(n, 2), depth),
                 .pulls = allocate_lines(arena, n + 1, n_slots), /* the last stays 0 */
                 .scores = allocate_lines(arena, n, n_slots)},
        .outlook.lines = allocate_lines(arena, n, depth),
        .terms = open_terms(arena, map),
    };
}

/* Reads the row of step t, and returns the rate: 0 if the row says nothing about its winner. */
INLINE float read_step(const Learner *self, int64_t t, Tile out)
{
    const Steps *steps = self->steps;
    int64_t n = self->reader.rows->n_columns;
    int64_t ahead = 4 + 256 / (16 + (uint32_t)n); /* steps that outlast a trip to memory */
    if (t + ahead < steps->n_steps && !self->reader.ahead)
        prefetch_row(self->reader.rows, steps->order[t + ahead]);
    read_framed(&self->reader, steps->order[t], 1, out);
    bool is_cosine = self->map->metric == COSINE, blank = steps->has_nan || is_cosine;
    for (int64_t j = 0; blank && j < n; j++)
        blank = isnan(out.at[j]) || (is_cosine && out.at[j] == 0);
    for (int64_t j = 0; steps->has_nan && j < n; j += LANES) {
        vfloat x = vload(out.at + j), zero = {0};
        vstore(tile_row(out, 1) + j, vselect(x == x, vsplat(1.0f), zero));
        vstore(out.at + j, vselect(x == x, x, zero));
    }
    return blank ? 0 : (float)steps->rates[t];
}

/* The thread's nearest unit to a row of the trip, after the pulls of the rows before it. */
INLINE Bid nearest_unit(const Learner *self, const int row)
{
    Trip trip = self->trip;
    int64_t stop = MIN(trip.units.stop, self->map->n_units);
    vfloat least = vsplat(INFINITY), best = {0}, end = vsplat((float)stop), gaps[TOGETHER];
    vfloat numbers = to_float(lane_numbers()) + (float)trip.units.start;
    EACH_ROW(k) if (k < row) gaps[k] = vsplat(self->outlook.gaps[row][k]);
    for (int64_t unit = trip.units.start; unit < stop; unit += LANES, numbers += (float)LANES) {
        vfloat score = vload(tile_row(trip.scores, row) + unit);
        EACH_ROW(k) if (k < row)
        {
            vfloat pull = vload(tile_row(trip.pulls, k) + unit);
            vfloat past = vload(tile_row(trip.scores, k) + unit);
            score = (1 - pull) * (score - pull * past) + pull * gaps[k];
        }
        if (row)
            vstore(tile_row(trip.scores, row) + unit, score);
        if (unit + LANES > stop)
            score = if_less(numbers, end, score, vsplat(INFINITY));
        best = if_less(score, least, numbers, best);
        least = vmin(score, least);
    }
    float score = least_lane(least);
    uint32_t lanes = ~vless(vsplat(score), least) & ((1u << LANES) - 1);
    if (lanes & (lanes - 1)) /* of equals, the lowest number wins */
        return (Bid){score, (int64_t)least_lane(vblend(lanes, best, end))};
    return (Bid){score, __builtin_convertvector(best, vint)[__builtin_ctz(lanes)]};
}

INLINE Bid best_bid(Learner *self, Bid mine)
{
    if (self->team.size == 1)
        return mine;
    Ballot *round = self->ballots + self->n_rounds++ % 2 * self->team.size;
    round[self->team.rank].bid = mine;
    meet(&self->team);
    Bid best = round[0].bid;
    for (uint64_t thread = 1; thread < self->team.size; thread++)
        best = round[thread].bid.score < best.score ? round[thread].bid : best;
    return best;
}

/* Scores that are far under the gap to the first row have lost digits, and are worked out alone. */
INLINE int64_t find_winner(Learner *self, const int row)
{
    Bid best = best_bid(self, nearest_unit(self, row));
    if (!row || best.score >= 0x1p-6f * self->outlook.gaps[row][0])
        return best.unit;
    Trip alone = self->trip;
    alone.next = tile_from(alone.next, row, 0), alone.scores = tile_from(alone.scores, row, 0);
    alone.pulls = tile_from(alone.pulls, TOGETHER, 0);
    trip_for_one(EUCLIDEAN, false, &self->map->sketch, &alone);
    return best_bid(self, nearest_unit(self, row)).unit;
}

/* Each thread owns some units. The last trip only pulls. */
static void run_steps(Learner self)
{
    const OnlineMap *map = self.map;
    Trip *trip = &self.trip;
    Range panels = my_share(CEIL_DIV(map->n_units, PANEL));
    trip->units = (Range){panels.start * PANEL, panels.stop * PANEL};
    for (int64_t t = 0, n = 1; n; t += n) {
        float rates[TOGETHER];
        n = MIN(map->together, self.steps->n_steps - t);
        for (int64_t k = 0; k < n; k++)
            rates[k] = read_step(&self, t + k, tile_from(trip->next, k, 0));
        if (map->together > 1)
            trip_for_several(map->sketch, *trip, &self.outlook);
        else
            trip_for_one(map->metric, self.steps->has_nan, &map->sketch, trip);
        EACH_ROW(k) if (k < n)
        {
            set_radius(&self.terms, map, (float)self.steps->radii[t + k]);
            fill_pulls(self.terms, map, find_winner(&self, k), rates[k], tile_row(trip->pulls, k));
        }
        for (int64_t k = n; k < map->together; k++)
            memset(tile_row(trip->pulls, k), 0, trip->pulls.stride * sizeof(float));
        Tile spare = trip->last;
        trip->last = trip->next, trip->next = spare;
    }
}

static bool train_online(const RowView *rows, const OnlineMap *map, const Steps *steps,
                         int n_threads)
{
    Arena arena = {0};
    Learner *learners = ALLOCATE(&arena, Learner, n_threads);
    for (int thread = 0; learners && thread < n_threads; thread++)
        learners[thread] = open_learner(&arena, rows, map, steps);
    Ballot *ballots = ALLOCATE(&arena, Ballot, 2 * n_threads);
    Barrier barrier = {0};
    if (!arena.failed) {
        ON_THREADS(n_threads, {
            unsigned mode = flush_subnormals();
            Learner mine = learners[omp_get_thread_num()];
            mine.team = join_team(&barrier), mine.ballots = ballots;
            run_steps(mine);
            restore_subnormals(mode);
        });
    }
    release(&arena);
    return !arena.failed;
}
