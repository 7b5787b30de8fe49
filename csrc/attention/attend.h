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
    NEGLIGIBLE =
        sizeof(real) == 4 ? 20 : 40, /* a weight below e to minus this is lost in rounding */
};

#define EPSILON (sizeof(real) == 4 ? FLT_EPSILON : DBL_EPSILON)
#define BOTH UNROLLED for (int v = 0; v < 2; v++)

typedef vreal Pair[2]; /* a value for each state of a team */

/* Adds the terms of features `start` to `stop` to the scores of a tile of patterns. */
INLINE void add_terms(const Memory *memory, const Pair *x, int64_t first, int64_t start,
                      int64_t stop, bool is_dot, bool has_gaps, Pair *scores)
{
    const real *rows[TILE];
    UNROLLED for (int r = 0; r < TILE; r++) rows[r] =
        (const real *)memory->patterns +
        MIN(first + r, memory->n_patterns - 1) * memory->n_features;
    Pair sums[TILE] = {0};
    for (int64_t j = start; j < stop; j++)
        UNROLLED for (int r = 0; r < TILE; r++) BOTH
        {
            vreal left = is_dot ? x[j][v] : x[j][v] - rows[r][j];
            if (has_gaps)
                left = vselect(x[j][v] == x[j][v], left, (vreal){0});
            sums[r][v] += left * (is_dot ? vsplat(rows[r][j]) : left);
        }
    UNROLLED for (int r = 0; r < TILE; r++) BOTH scores[first + r][v] =
        (start ? scores[first + r][v] : (vreal){0}) + (real)(is_dot ? 1 : -0.5) * sums[r][v];
}

static void find_scores(const Memory *memory, const Pair *x, bool has_gaps, Pair *scores)
{
    for (int64_t start = 0; start < memory->n_features; start += RUN)
        for (int64_t first = 0; first < memory->n_patterns; first += TILE) {
            int64_t stop = MIN(start + RUN, memory->n_features);
            if (memory->is_dot && has_gaps)
                add_terms(memory, x, first, start, stop, true, true, scores);
            else if (memory->is_dot)
                add_terms(memory, x, first, start, stop, true, false, scores);
            else if (has_gaps)
                add_terms(memory, x, first, start, stop, false, true, scores);
            else
                add_terms(memory, x, first, start, stop, false, false, scores);
        }
}

/* Of each lane, the two highest scores, and whose the highest is. */
typedef struct {
    vreal top, second;
    vmask winner;
} Ranking;

static Ranking rank(const Pair *scores, int64_t n_patterns, int v)
{
    Ranking found = {scores[0][v], vsplat((real)-INFINITY), {0}};
    for (int32_t p = 1; p < n_patterns; p++) {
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
INLINE uint32_t landing_lanes(const Memory *memory, Ranking ranking)
{
    real reach = (real)sqrt(2 * NEGLIGIBLE / memory->beta);
    return memory->is_dot ? 0 : vless(vsqrt(-2 * ranking.top) + reach, vsqrt(-2 * ranking.second));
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

/* Lanes to spare copy the last state. True if a value is unknown. */
static bool gather(const real *states, const int64_t *rows, int size, int64_t n, Pair *x)
{
    vmask gaps = {0};
    for (int64_t start = 0; start < n; start += RUN) {
        int64_t stop = MIN(start + RUN, n);
        for (int lane = 0; lane < WIDTH; lane++)
            for (int64_t j = start, at = rows[MIN(lane, size - 1)] * n; j < stop; j++)
                ((real *)x)[j * WIDTH + lane] = states[at + j];
        for (int64_t j = start; j < stop; j++)
            BOTH gaps |= (vmask)(x[j][v] != x[j][v]);
    }
    return vless((vreal){0}, vselect(gaps, vsplat((real)1), (vreal){0}));
}

static void attend_team(const Memory *memory, const Probes *probes, const int64_t *rows, int size,
                        Room room)
{
    int64_t n = memory->n_features;
    find_scores(memory, room.x, gather(probes->states, rows, size, n, room.x), room.scores);
    for (int v = 0; v * REAL_LANES < size; v++) {
        Ranking ranking = rank(room.scores, memory->n_patterns, v);
        uint32_t landing = landing_lanes(memory, ranking), moved = 0;
        vreal total = vsplat((real)1);
        if (landing != (1u << REAL_LANES) - 1) {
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
            ALLOCATE(&arena, Pair, memory->n_patterns + TILE),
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
