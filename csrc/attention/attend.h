/* A state per vector lane. Distances are sums of squared differences, so an offset in the data
 * costs no digits, and the patterns are read where they lie. */
#pragma once

#include <float.h>
#include <math.h>

#include "attention/api.h"
#include "core/memory.h"
#include "core/threads.h"
#include "layer/real.h"

enum {
    WIDTH = 2 * REAL_LANES,            /* states in a team */
    TILE = VECTOR_BYTES == 64 ? 8 : 4, /* patterns whose sums fit in registers */
    RUN = 256, /* features summed apart, which keeps the rounding of long rows small */
    ALL_LANES = (1 << REAL_LANES) - 1,
    SHORT_RUN = 32, /* of the first RUN features, between which patterns drop out */
    NEGLIGIBLE =
        sizeof(real) == 4 ? 20 : 40, /* a weight below e to minus this is lost in rounding */
};

#define EPSILON (sizeof(real) == 4 ? FLT_EPSILON : DBL_EPSILON)
#define BOTH UNROLLED for (int v = 0; v < 2; v++)

typedef vreal Pair[2]; /* a value for each state of a team */

/* Adds the terms of features `start` to `stop` to the scores of a tile of `listed` patterns. */
INLINE void add_terms(const Memory *memory, const Pair *x, const int32_t *listed, int64_t size,
                      int64_t start, int64_t stop, bool is_dot, bool has_gaps, Pair *scores)
{
    const real *rows[TILE];
    UNROLLED for (int r = 0; r < TILE; r++) rows[r] =
        (const real *)memory->patterns + listed[r < size ? r : 0] * memory->n_features;
    for (int64_t r = 2 * TILE; r < MIN(3 * TILE, size) && stop - start == SHORT_RUN; r++)
        for (size_t at = 0; at <= SHORT_RUN; at += 64 / sizeof(real)) /* too short to be foreseen */
            __builtin_prefetch((const real *)memory->patterns + listed[r] * memory->n_features +
                               start + at);
    Pair sums[TILE] = {0};
    for (int64_t j = start; j < stop; j++)
        UNROLLED for (int r = 0; r < TILE; r++) BOTH
        {
            vreal left = is_dot ? x[j][v] : x[j][v] - rows[r][j];
            if (has_gaps)
                left = vselect(x[j][v] == x[j][v], left, (vreal){0});
            sums[r][v] += left * (is_dot ? vsplat(rows[r][j]) : left);
        }
    UNROLLED for (int r = 0; r < TILE; r++) if (r < size) BOTH scores[listed[r]][v] =
        (start ? scores[listed[r]][v] : (vreal){0}) + (real)(is_dot ? 1 : -0.5) * sums[r][v];
}

static void add_run(const Memory *memory, const Pair *x, const int32_t *listed, int64_t n_listed,
                    int64_t start, int64_t stop, bool has_gaps, Pair *scores)
{
    for (; n_listed > 0; n_listed -= TILE, listed += TILE)
        if (memory->is_dot && has_gaps)
            add_terms(memory, x, listed, n_listed, start, stop, true, true, scores);
        else if (memory->is_dot)
            add_terms(memory, x, listed, n_listed, start, stop, true, false, scores);
        else if (has_gaps)
            add_terms(memory, x, listed, n_listed, start, stop, false, true, scores);
        else
            add_terms(memory, x, listed, n_listed, start, stop, false, false, scores);
}

/* Of each lane, the two highest scores, and whose the highest is. */
typedef struct {
    vreal top, second;
    vmask winner;
} Ranking;

static Ranking rank(const Pair *scores, const int32_t *listed, int64_t n_listed, int v)
{
    Ranking found = {scores[*listed][v], vsplat((real)-INFINITY), *listed + (vmask){0}};
    for (int64_t k = 1; k < n_listed; k++) {
        int32_t p = listed[k];
        vmask wins = (vmask)(scores[p][v] > found.top);
        found.winner = (wins & p) | (~wins & found.winner);
        found.second = vmax(found.second, vmin(found.top, scores[p][v]));
        found.top = vmax(found.top, scores[p][v]);
    }
    return found;
}

/* The lanes that will land on their nearest pattern, and stay. A pattern has no weight in a state
 * that is `reach` from it and on another. If the nearest is at distance r, and all others are
 * beyond r + reach, then they are beyond `reach` from the nearest too. */
INLINE real reach(const Memory *memory) { return (real)sqrt(2 * NEGLIGIBLE / memory->beta); }

INLINE uint32_t landing_lanes(const Memory *memory, Ranking ranking)
{
    return memory->is_dot
               ? 0
               : vless(vsqrt(-2 * ranking.top) + reach(memory), vsqrt(-2 * ranking.second));
}

/* Turns scores into weights, moves those that count to the front, and lists their patterns. */
static int64_t weigh(const Memory *memory, vreal top, int v, Pair *scores, int32_t *listed,
                     vreal *total)
{
    int64_t n_listed = 0;
    real beta = (real)memory->beta;
    for (int32_t p = 0; p < memory->n_patterns; p++) {
        scores[n_listed][v] = beta * (scores[p][v] - top), listed[n_listed] = p;
        n_listed += vless(vsplat((real)-NEGLIGIBLE), scores[n_listed][v]) != 0;
    }
    vreal sum = {0};
    for (int64_t k = 0; k < n_listed; k++) {
        vreal exponent = scores[k][v];
        sum += scores[k][v] = vselect(exponent > -NEGLIGIBLE, vexp(exponent), (vreal){0});
    }
    *total = sum;
    return n_listed;
}

/* Replaces the states by weighted means. Returns the lanes that moved by `tol`, beyond rounding. */
static uint32_t mix(const Memory *memory, const Pair *weights, const int32_t *listed,
                    int64_t n_listed, vreal total, double tol, int v, Pair *x)
{
    int64_t n = memory->n_features;
    vreal moves = {0}, lengths = {0};
    for (int64_t start = 0; start < n; start += TILE) {
        int64_t size = MIN(TILE, n - start);
        vreal sums[TILE] = {0};
        for (int64_t k = 0; k < n_listed; k++) {
            const real *pattern = (const real *)memory->patterns + listed[k] * n + start;
            UNROLLED for (int r = 0; r < TILE; r++) sums[r] +=
                weights[k][v] * pattern[r < size ? r : 0];
        }
        UNROLLED for (int r = 0; r < TILE; r++) if (r < size)
        {
            vreal mean = sums[r] / total, move = mean - x[start + r][v];
            moves += move * move, lengths += mean * mean;
            x[start + r][v] = mean;
        }
    }
    vreal limit = (real)(tol * tol / memory->beta) + (real)(4 * EPSILON * EPSILON) * lengths;
    return vless(limit, moves) | vless((vreal){0}, vselect(moves != moves, total, (vreal){0}));
}

typedef struct {
    Pair *x, *scores;
    int32_t *listed;
} Room;

/* Takes features `start` to `stop` of a team's states. True if a value is unknown. */
static bool gather(const real *const *states, int64_t start, int64_t stop, Pair *x)
{
    for (int lane = 0; lane < WIDTH; lane++)
        for (int64_t j = start; j < stop; j++)
            ((real *)x)[j * WIDTH + lane] = states[lane][j];
    vmask gaps = {0};
    for (int64_t j = start; j < stop; j++)
        BOTH gaps |= (vmask)(x[j][v] != x[j][v]);
    return vless((vreal){0}, vselect(gaps, vsplat((real)1), (vreal){0}));
}

/* The score under which a pattern is beyond reach, for a state that has `rival` to choose. */
static real cut_off(const Memory *memory, const real *state, int64_t rival)
{
    int64_t n = memory->n_features;
    const real *pattern = (const real *)memory->patterns + rival * n;
    double square = 0;
    for (int64_t start = 0; start < n; start += RUN) {
        vreal sum = {0};
        for (int64_t j = start; j < MIN(start + RUN, n); j += REAL_LANES) {
            vreal gap = vload_part(state + j, n - j) - vload_part(pattern + j, n - j);
            sum += vmax(gap * gap, (vreal){0});
        }
        square += vsum(sum);
    }
    double far = 1.01 * (sqrt(square) + reach(memory)); /* with room for rounding */
    return (real)(-far * far / 2);
}

/* A distance only grows with more features. So a pattern that is already beyond reach of every
 * state keeps the score that it has, which changes no result. Nor does it matter how near a state
 * is to the one pattern that it has left, unless the score itself `is_wanted`. Returns how many
 * are still listed. */
static int64_t find_scores(const Memory *memory, const real *const *states, bool is_wanted,
                           Room room)
{
    int64_t n = memory->n_features, n_listed = memory->n_patterns;
    for (int32_t p = 0; p < n_listed; p++)
        room.listed[p] = p;
    real cuts[WIDTH];
    int64_t rivals[WIDTH];
    for (int64_t start = 0, stop; start < n; start = stop) {
        stop = MIN(n, start + (start < RUN ? SHORT_RUN : RUN));
        add_run(memory, room.x, room.listed, n_listed, start, stop,
                gather(states, start, stop, room.x), room.scores);
        if (memory->is_dot || n < 2 * SHORT_RUN || stop == n)
            continue;
        /* The leaders are measured after 32, 64, 128, ... features. */
        bool measures = !(stop & (stop - 1)) && 2 * stop <= n;
        bool are_decided = measures && !is_wanted;
        Pair own;
        for (int v = 0; v < 2; v++) {
            Ranking ranking = rank(room.scores, room.listed, measures ? n_listed : 1, v);
            for (int lane = 0, at = v * REAL_LANES; lane < REAL_LANES && measures; lane++, at++) {
                if (at && states[at] == states[at - 1])
                    cuts[at] = cuts[at - 1];
                else if (!start || ranking.winner[lane] != rivals[at])
                    cuts[at] = cut_off(memory, states[at], ranking.winner[lane]);
                rivals[at] = ranking.winner[lane];
            }
            own[v] = vload(cuts + v * REAL_LANES);
            are_decided &= vless(ranking.second, own[v]) == ALL_LANES;
        }
        if (are_decided)
            break;
        int64_t n_kept = 0;
        for (int64_t k = 0; k < n_listed; k++) {
            int32_t p = room.listed[n_kept] = room.listed[k];
            n_kept +=
                (vless(room.scores[p][0], own[0]) & vless(room.scores[p][1], own[1])) != ALL_LANES;
        }
        n_listed = n_kept;
    }
    return n_listed;
}

static void attend_team(const Memory *memory, const Probes *probes, const int64_t *rows, int size,
                        Room room)
{
    int64_t n = memory->n_features;
    const real *states[WIDTH];
    for (int lane = 0; lane < WIDTH; lane++) /* lanes to spare copy the last state */
        states[lane] = (const real *)probes->states + rows[MIN(lane, size - 1)] * n;
    int64_t n_left = find_scores(memory, states, !probes->updated, room);
    Ranking rankings[2];
    BOTH rankings[v] = rank(room.scores, room.listed, n_left, v);
    for (int v = 0; v * REAL_LANES < size; v++) {
        Ranking ranking = rankings[v];
        uint32_t landing = landing_lanes(memory, ranking), moved = 0;
        vreal total = vsplat((real)1);
        if (landing != ALL_LANES) {
            vreal top = vblend(landing, vsplat((real)INFINITY), ranking.top);
            int64_t n_listed = weigh(memory, top, v, room.scores, room.listed, &total);
            total = vblend(landing, vsplat((real)1), total);
            if (probes->updated)
                moved =
                    mix(memory, room.scores, room.listed, n_listed, total, probes->tol, v, room.x);
        }
        vreal log_total = vlog(total);
        for (int lane = 0; lane < MIN(REAL_LANES, size - v * REAL_LANES); lane++) {
            int64_t row = rows[v * REAL_LANES + lane], winner = ranking.winner[lane];
            probes->winners[row] = winner;
            probes->soft_maxima[row] = ranking.top[lane] + log_total[lane] / memory->beta;
            probes->has_settled[row] = (landing | ~moved) >> lane & 1;
            if (!probes->updated)
                continue;
            real *out = (real *)probes->updated + row * n;
            if (landing >> lane & 1)
                memcpy(out, (const real *)memory->patterns + winner * n, n * sizeof *out);
            else
                for (int64_t j = 0; j < n; j++)
                    out[j] = room.x[j][v][lane];
        }
    }
}

static bool attend(const Memory *memory, const Probes *probes, int n_threads)
{
    bool done = true;
#pragma omp parallel num_threads(n_threads) if (probes->n_rows > WIDTH) reduction(&& : done)
    {
        Arena arena = {0};
        Room room = {
            ALLOCATE(&arena, Pair, memory->n_features),
            ALLOCATE(&arena, Pair, memory->n_patterns),
            ALLOCATE(&arena, int32_t, memory->n_patterns),
        };
        Range teams = my_share(CEIL_DIV(probes->n_rows, WIDTH));
        done = !arena.failed;
        for (int64_t first = teams.start * WIDTH; first < teams.stop * WIDTH && done;
             first += WIDTH)
            attend_team(memory, probes, probes->rows + first,
                        (int)MIN(WIDTH, probes->n_rows - first), room);
        release(&arena);
    }
    return done;
}
