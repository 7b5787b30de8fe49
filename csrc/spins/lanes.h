/* A chain per vector lane, for many chains.
 *
 * A team of up to 32 chains keeps one word of bits per unit. That is small enough to stay in cache,
 * so a field is summed afresh at each visit: there is no branch on a flip, and no rounding error
 * builds up. `n_vectors` is a constant, for 16 or 32 chains, and changes no result. */
#pragma once

#include "core/memory.h"
#include "core/threads.h"
#include "spins/bits.h"
#include "spins/lane_fields.h"
#include "spins/rule.h"

/* Visits every unit once. Returns the chains that moved; `gains` is half of each energy's fall. */
INLINE uint32_t sweep_lanes(GraphView graph, Team team, int rule, uint64_t key, int64_t first,
                            int64_t sweep, const float *half_temperatures, int form, int n_vectors,
                            float *gains)
{
    Random random[TEAM_VECTORS] = {0};
    vfloat half[TEAM_VECTORS], gain[TEAM_VECTORS] = {{0}}, fields[TEAM_VECTORS];
    UNROLLED for (int v = 0; v < n_vectors; v++)
    {
        if (rule != RULE_THRESHOLD)
            random[v] = open_streams(key, first + v * LANES, sweep);
        half[v] = vload(half_temperatures + v * LANES);
    }
    vfloat group[DENSE_ROWS][TEAM_VECTORS] = {{{0}}}, steps[DENSE_ROWS][TEAM_VECTORS] = {{{0}}};
    uint32_t moved = 0, group_moved = 0;
    for (int64_t row = 0; row < graph.n_units; row++) {
        int64_t unit = form == FORM_SPARSE_LANES ? graph.order[row] : row, r = row % DENSE_ROWS;
        if (form == FORM_DENSE_LANES && r == 0)
            dense_fields(&graph, &team, unit, n_vectors, group);
        if (form == FORM_PATTERN_LANES && r == 0)
            pattern_fields(&graph, &team, unit, n_vectors, group);
        if (form == FORM_DENSE_LANES && team.frozen && team.frozen[unit] == ~0u) {
            UNROLLED for (int v = 0; v < n_vectors; v++)
                random_words(&random[v]); /* as in any team */
            continue;
        }
        if (form == FORM_SPARSE_LANES)
            sparse_fields(&graph, team.up, row, n_vectors, fields);
        else
            UNROLLED for (int v = 0; v < n_vectors; v++) fields[v] = group[r][v];
        uint32_t flips = 0;
        UNROLLED for (int v = 0; v < n_vectors; v++)
        {
            vfloat t = draw_thresholds(rule, &random[v], half[v], vsplat(graph.slack[row]));
            fields[v] = times_spins(team.up[unit], v, fields[v]);
            flips |= vless(t, fields[v]) << v * LANES;
        }
        if (form == FORM_PATTERN_LANES)
            flips &= team.moving;
        if (team.frozen)
            flips &= ~team.frozen[unit];
        UNROLLED for (int v = 0; v < n_vectors; v++) gain[v] =
            vblend(flips >> v * LANES, gain[v] + fields[v], gain[v]);
        team.up[unit] ^= flips;
        moved |= flips, group_moved |= flips;
        if (form == FORM_SPARSE_LANES || (form == FORM_PATTERN_LANES && team.is_synchronous))
            continue;
        UNROLLED for (int v = 0; v < n_vectors; v++) steps[r][v] =
            vblend(flips >> v * LANES, times_spins(team.up[unit], v, vsplat(2.0f)), (vfloat){0});
        if (form == FORM_DENSE_LANES || group_moved)
            correct_fields(&graph, form, unit, steps[r], n_vectors, group);
        if (form == FORM_PATTERN_LANES && group_moved &&
            (r + 1 == DENSE_ROWS || row + 1 == graph.n_units)) {
            add_to_overlaps(&graph, &team, unit - r, steps, n_vectors);
            group_moved = 0;
        }
    }
    UNROLLED for (int v = 0; v < n_vectors; v++) vstore(gains + v * LANES, gain[v]);
    return moved;
}

INLINE void run_team(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                     Range members, Team team, int form, int n_vectors)
{
    int size = (int)(members.stop - members.start);
    int64_t n = graph->n_units, offset = members.start * n;
    pack(chains->spins + offset, size, n, 1, team.up);
    if (team.frozen)
        pack(chains->frozen + offset, size, n, -1, team.frozen);
    uint32_t ever_moved = 0, ever_improved = 0;
    team.moving = 0;
    for (int lane = 0; lane < size; lane++)
        team.moving |= (uint32_t)is_moving(chains, members.start + lane, sweeps) << lane;
    for (int64_t sweep = sweeps->start; sweep < sweeps->stop && team.moving; sweep++) {
        float half[MAX_WIDTH] = {0}, gains[MAX_WIDTH];
        uint32_t improved = 0;
        for (int lane = 0; lane < size && sweeps->rule != RULE_THRESHOLD; lane++)
            half[lane] = half_temperature(graph, chains, members.start + lane, sweeps, sweep);
        if (form == FORM_PATTERN_LANES && (sweep == sweeps->start || team.is_synchronous))
            find_overlaps(graph, &team, n_vectors);
        uint32_t moved = team.moving & sweep_lanes(*graph, team, sweeps->rule, sweeps->key,
                                                   chains->first + members.start, sweep, half, form,
                                                   n_vectors, gains);
        for (uint32_t rest = moved; rest; rest &= rest - 1) {
            int lane = __builtin_ctz(rest);
            if (book_move(graph, chains, members.start + lane, sweep, -2.0 * gains[lane]))
                improved |= 1u << lane;
        }
        if (sweeps->rule == RULE_THRESHOLD)
            team.moving = moved;
        if (improved)
            for (int64_t i = 0; i < n; i++)
                team.best[i] = (team.best[i] & ~improved) | (team.up[i] & improved);
        ever_moved |= moved, ever_improved |= improved;
        int8_t *draw = draw_after(chains, n, sweeps, sweep);
        if (draw)
            unpack(team.up, ~0u >> (32 - size), n, draw + offset);
    }
    unpack(team.up, ever_moved, n, chains->spins + offset);
    if (ever_improved)
        unpack(team.best, ever_improved, n, chains->best + offset);
}

INLINE void run_form(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                     Range members, Team team, int form)
{
    if (team_width(graph, form) > 16 && members.stop - members.start > 16)
        run_team(graph, chains, sweeps, members, team, form, TEAM_VECTORS);
    else
        run_team(graph, chains, sweeps, members, team, form, 16 / LANES);
}

static Team new_team(Arena *arena, const GraphView *graph, const ChainView *chains)
{
    bool patterns = graph->form == FORM_PATTERN_LANES;
    return (Team){
        .up = ALLOCATE(arena, uint32_t, graph->n_padded),
        .frozen = chains->frozen ? ALLOCATE(arena, uint32_t, graph->n_padded) : NULL,
        .best = chains->best ? ALLOCATE(arena, uint32_t, graph->n_padded) : NULL,
        .overlaps = patterns ? ALLOCATE(arena, vfloat, graph->stride * TEAM_VECTORS) : NULL,
        .is_synchronous = chains->is_synchronous,
    };
}

static void run_lanes(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                      Range members, Team team)
{
    if (graph->form == FORM_PATTERN_LANES)
        run_form(graph, chains, sweeps, members, team, FORM_PATTERN_LANES);
    else if (graph->form == FORM_DENSE_LANES)
        run_form(graph, chains, sweeps, members, team, FORM_DENSE_LANES);
    else
        run_form(graph, chains, sweeps, members, team, FORM_SPARSE_LANES);
}
