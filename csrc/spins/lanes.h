/* A chain per vector lane, for sparse graphs and stored patterns.
 *
 * A team of up to 32 chains keeps one word of bits per unit. That is
 * small enough to stay in cache, so a field is summed afresh at each visit: there is no branch on a
 * flip, and no rounding error builds up. `width` is a constant, 16 or 32. It changes no result. */
#pragma once

#include "core/memory.h"
#include "core/threads.h"
#include "spins/bits.h"
#include "spins/rule.h"

enum { TEAM_VECTORS = MAX_TEAM / LANES };

#define EACH_VECTOR(v) UNROLLED for (int v = 0; v < width / LANES; v++)

typedef struct {
    uint32_t *up, *frozen, *best;
    vfloat *overlaps; /* with each stored pattern */
} Team;

/* sum + x in the lanes of vector v whose bit of `word` is set. */
INLINE vfloat add_where(const uint32_t *word, int v, vfloat sum, vfloat x)
{
#if VECTOR_BYTES == 64
    __mmask16 bits; /* GCC would go through a general register, and so take a vector port */
    __asm__("kmovw %1, %0" : "=k"(bits) : "m"(((const char(*)[2])word)[v]));
    return X86(mask_add_ps)(sum, bits, sum, x);
#else
    vuint bit = (1 + (vuint){0}) << (vuint)(lane_numbers() + v * LANES);
    return sum + (vfloat)((vint)((*word & bit) == bit) & (vint)x);
#endif
}

/* x times the spins of vector v. */
INLINE vfloat times_spins(uint32_t word, int v, vfloat x)
{
    return vblend(word >> v * LANES, x, -x);
}

/* Turning a neighbour from down to up adds 2 J. Two running sums hide the adder's latency. */
INLINE void sparse_fields(const GraphView *graph, const uint32_t *up, int64_t row, int width,
                          vfloat *fields)
{
    vfloat even[TEAM_VECTORS] = {{0}}, odd[TEAM_VECTORS] = {{0}};
    const int32_t *columns = graph->columns;
    const float *values = graph->values;
    int64_t at = graph->starts[row], stop = graph->starts[row + 1];
    for (; at + 2 <= stop; at += 2)
        EACH_VECTOR(v)
        {
            even[v] = add_where(up + columns[at], v, even[v], vsplat(values[at]));
            odd[v] = add_where(up + columns[at + 1], v, odd[v], vsplat(values[at + 1]));
        }
    if (at < stop)
        EACH_VECTOR(v) even[v] = add_where(up + columns[at], v, even[v], vsplat(values[at]));
    EACH_VECTOR(v) fields[v] = graph->biases[row] + 2 * (even[v] + odd[v]);
}

/* f_i = n_patterns s_i - sum over patterns of x_i overlap: whole numbers, and so exact. */
INLINE void pattern_fields(const GraphView *graph, const Team *team, int64_t unit, int width,
                           vfloat *fields)
{
    enum { N_SUMS = 8 / TEAM_VECTORS };
    const float *x = graph->values + unit * graph->stride;
    const vfloat *overlaps = team->overlaps;
    vfloat sums[N_SUMS][TEAM_VECTORS] = {{{0}}};
    int64_t p = 0;
    for (; p + N_SUMS <= graph->stride; p += N_SUMS)
        UNROLLED for (int k = 0; k < N_SUMS; k++) EACH_VECTOR(v) sums[k][v] +=
            x[p + k] * overlaps[(p + k) * (width / LANES) + v];
    for (; p < graph->stride; p++)
        EACH_VECTOR(v) sums[0][v] += x[p] * overlaps[p * (width / LANES) + v];
    EACH_VECTOR(v)
    {
        fields[v] = times_spins(team->up[unit], v, vsplat((float)graph->stride));
        UNROLLED for (int k = 0; k < N_SUMS; k++) fields[v] -= sums[k][v];
    }
}

/* Adds `size` times the unit's spin to the overlaps of the chains in `which`. */
INLINE void add_to_overlaps(const GraphView *graph, const Team *team, int64_t unit, uint32_t which,
                            float size, int width)
{
    const float *restrict x = graph->values + unit * graph->stride;
    vfloat *restrict overlaps = team->overlaps, steps[TEAM_VECTORS];
    EACH_VECTOR(v)
    steps[v] =
        vblend(which >> v * LANES, times_spins(team->up[unit], v, vsplat(size)), (vfloat){0});
    for (int64_t p = 0; p < graph->stride; p++)
        EACH_VECTOR(v) overlaps[p * (width / LANES) + v] += x[p] * steps[v];
}

/* Visits every unit once. Returns the chains that moved, and half of what each one's energy fell.
 */
INLINE uint32_t sweep_lanes(GraphView graph, Team team, int rule, uint64_t key, int64_t first,
                            int64_t sweep, const float *half_temperatures, int form, int width,
                            float *gains)
{
    Random random[TEAM_VECTORS];
    vfloat half[TEAM_VECTORS], gain[TEAM_VECTORS] = {{0}}, fields[TEAM_VECTORS];
    EACH_VECTOR(v)
    {
        random[v] = open_streams(key, first + v * LANES, sweep);
        half[v] = vload(half_temperatures + v * LANES);
    }
    uint32_t moved = 0;
    for (int64_t row = 0; row < graph.n_units; row++) {
        int64_t unit = form == FORM_LANES ? graph.order[row] : row;
        if (form == FORM_LANES)
            sparse_fields(&graph, team.up, row, width, fields);
        else
            pattern_fields(&graph, &team, unit, width, fields);
        uint32_t flips = 0;
        EACH_VECTOR(v)
        {
            vfloat t = draw_thresholds(rule, &random[v], half[v], vsplat(graph.slack[row]));
            fields[v] = times_spins(team.up[unit], v, fields[v]);
            flips |= vless(t, fields[v]) << v * LANES;
        }
        if (team.frozen)
            flips &= ~team.frozen[unit];
        EACH_VECTOR(v) gain[v] = vblend(flips >> v * LANES, gain[v] + fields[v], gain[v]);
        team.up[unit] ^= flips;
        moved |= flips;
        if (form == FORM_PATTERNS && flips)
            add_to_overlaps(&graph, &team, unit, flips, 2, width);
    }
    EACH_VECTOR(v) vstore(gains + v * LANES, gain[v]);
    return moved;
}

INLINE void run_team(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                     Range members, Team team, int form, int width)
{
    int size = (int)(members.stop - members.start);
    int64_t n = graph->n_padded, offset = members.start * n;
    pack(chains->spins + offset, size, n, 1, team.up);
    if (team.frozen)
        pack(chains->frozen + offset, size, n, -1, team.frozen);
    if (form == FORM_PATTERNS)
        for (int64_t unit = 0; unit < graph->n_units; unit++)
            add_to_overlaps(graph, &team, unit, ~0u, 1, width);
    uint32_t ever_improved = 0;
    for (int64_t sweep = sweeps->start; sweep < sweeps->stop; sweep++) {
        float half[MAX_TEAM] = {0}, gains[MAX_TEAM];
        uint32_t moving = 0, improved = 0;
        for (int lane = 0; lane < size; lane++) {
            half[lane] = half_temperature(graph, chains, members.start + lane, sweeps, sweep);
            moving |= (uint32_t)is_moving(chains, members.start + lane, sweeps, sweep) << lane;
        }
        if (!moving)
            break;
        uint32_t moved =
            sweep_lanes(*graph, team, sweeps->rule, sweeps->key, chains->first + members.start,
                        sweep, half, form, width, gains);
        for (int lane = 0; lane < size; lane++)
            if (moving >> lane & 1 && close_sweep(graph, chains, members.start + lane, sweep,
                                                  moved >> lane & 1, -2.0 * gains[lane]))
                improved |= 1u << lane;
        if (improved)
            for (int64_t i = 0; i < n; i++)
                team.best[i] = (team.best[i] & ~improved) | (team.up[i] & improved);
        ever_improved |= improved;
    }
    unpack(team.up, ~0u >> (32 - size), n, chains->spins + offset);
    if (ever_improved)
        unpack(team.best, ever_improved, n, chains->best + offset);
}

static bool run_lanes(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                      Range members)
{
    Arena arena = {0};
    bool patterns = graph->form == FORM_PATTERNS, wide = members.stop - members.start > 16;
    Team team = {
        .up = ALLOCATE(&arena, uint32_t, graph->n_padded),
        .frozen = chains->frozen ? ALLOCATE(&arena, uint32_t, graph->n_padded) : NULL,
        .best = chains->best ? ALLOCATE(&arena, uint32_t, graph->n_padded) : NULL,
        .overlaps = patterns ? ALLOCATE(&arena, vfloat, graph->stride * TEAM_VECTORS) : NULL,
    };
    if (!arena.failed) {
        if (patterns && wide)
            run_team(graph, chains, sweeps, members, team, FORM_PATTERNS, 32);
        else if (patterns)
            run_team(graph, chains, sweeps, members, team, FORM_PATTERNS, 16);
        else if (wide)
            run_team(graph, chains, sweeps, members, team, FORM_LANES, 32);
        else
            run_team(graph, chains, sweeps, members, team, FORM_LANES, 16);
    }
    release(&arena);
    return !arena.failed;
}
