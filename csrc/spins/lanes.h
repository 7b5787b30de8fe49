/* A chain per vector lane, for many chains.
 *
 * A team of up to 32 chains keeps one word of bits per unit. That is small enough to stay in cache,
 * so a field is summed afresh at each visit: there is no branch on a flip, and no rounding error
 * builds up. `n_vectors` is a constant, for 8, 16 or 32 chains, and changes no result. */
#pragma once

#include "core/memory.h"
#include "core/threads.h"
#include "spins/bits.h"
#include "spins/lane_fields.h"
#include "spins/rule.h"

/* What a team carries through one sweep. `gains` is half of each energy's fall. */
typedef struct {
    int rule;
    Random random[TEAM_VECTORS];
    vfloat half_temperatures[TEAM_VECTORS], gains[TEAM_VECTORS];
} Pass;

/* Updates a unit in the `free` chains. Returns those in which it flipped; `steps` is how it moved.
 */
INLINE uint32_t visit(Pass *pass, uint32_t *up, uint32_t free, float slack, const vfloat *fields,
                      int n_vectors, vfloat *steps)
{
    uint32_t flips = 0, was_up = *up;
    UNROLLED for (int v = 0; v < n_vectors; v++)
    {
        vfloat t = draw_thresholds(pass->rule, &pass->random[v], pass->half_temperatures[v],
                                   vsplat(slack));
        vfloat push = times_spins(was_up, v, fields[v]);
        uint32_t own = vless(t, push) & free >> v * LANES;
        pass->gains[v] = vblend(own, pass->gains[v] + push, pass->gains[v]);
        steps[v] = vblend(own, times_spins(was_up, v, vsplat(-2.0f)), (vfloat){0});
        flips |= own << v * LANES;
    }
    *up = was_up ^ flips;
    return flips;
}

/* Visits every unit once. Returns the chains that moved. */
INLINE uint32_t sweep_sparse_lanes(GraphView graph, Team team, Pass *pass, int n_vectors)
{
    uint32_t moved = 0;
    for (int64_t row = 0; row < graph.n_units; row++) {
        vfloat fields[TEAM_VECTORS], steps[TEAM_VECTORS];
        int64_t unit = graph.order[row];
        sparse_fields(&graph, team.up, row, n_vectors, fields);
        moved |= visit(pass, team.up + unit, team.frozen ? ~team.frozen[unit] : ~0u,
                       graph.slack[row], fields, n_vectors, steps);
    }
    return moved;
}

/* The same for the units of a group, whose fields stay in registers. */
INLINE uint32_t visit_group(const GraphView *graph, const Team *team, Pass *pass, int64_t start,
                            int form, int n_vectors)
{
    vfloat fields[DENSE_ROWS][TEAM_VECTORS], steps[DENSE_ROWS][TEAM_VECTORS];
    bool of_patterns = form == FORM_PATTERN_LANES, spreads = !(of_patterns && team->is_synchronous);
    if (of_patterns)
        pattern_fields(graph, team, start, n_vectors, fields);
    else
        dense_fields(graph, team, start, n_vectors, fields);
    uint32_t moved = 0;
    UNROLLED for (int r = 0; r < DENSE_ROWS; r++)
    {
        int64_t unit = start + r;
        uint32_t free =
            (of_patterns ? team->moving : ~0u) & ~(team->frozen ? team->frozen[unit] : 0);
        if (unit >= graph->n_units || !free) {
            UNROLLED for (int v = 0; v < n_vectors; v++)
            {
                steps[r][v] = (vfloat){0};
                random_words(&pass->random[v]); /* as in any team */
            }
            continue;
        }
        moved |=
            visit(pass, team->up + unit, free, graph->slack[unit], fields[r], n_vectors, steps[r]);
        if (!of_patterns || (moved && spreads))
            correct_fields(graph, form, start, r, steps[r], n_vectors, fields);
    }
    if (of_patterns && moved && spreads)
        add_to_overlaps(graph, team, start, steps, n_vectors);
    return moved;
}

INLINE uint32_t sweep_lanes(GraphView graph, Team team, int rule, uint64_t key, int64_t first,
                            int64_t sweep, const float *half_temperatures, int form, int n_vectors,
                            float *gains)
{
    Pass pass = {.rule = rule};
    UNROLLED for (int v = 0; v < n_vectors; v++)
    {
        if (rule != RULE_THRESHOLD)
            pass.random[v] = open_streams(key, first + v * LANES, sweep);
        pass.half_temperatures[v] = vload(half_temperatures + v * LANES);
    }
    uint32_t moved = 0;
    if (form == FORM_SPARSE_LANES)
        moved = sweep_sparse_lanes(graph, team, &pass, n_vectors);
    else
        for (int64_t start = 0; start < graph.n_units; start += DENSE_ROWS)
            moved |= visit_group(&graph, &team, &pass, start, form, n_vectors);
    UNROLLED for (int v = 0; v < n_vectors; v++) vstore(gains + v * LANES, pass.gains[v]);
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
        for (int lane = 0; lane < (sweeps->rule == RULE_THRESHOLD ? 0 : size); lane++)
            half[lane] = half_temperature(graph, chains, members.start + lane, sweeps, sweep);
        if (form == FORM_PATTERN_LANES && (sweep == sweeps->start || team.is_synchronous))
            find_overlaps(graph, &team, n_vectors);
        uint32_t moved = team.moving & sweep_lanes(*graph, team, sweeps->rule, sweeps->key,
                                                   chains->first + members.start, sweep, half, form,
                                                   n_vectors, gains);
        double changes[MAX_WIDTH];
        for (int lane = 0; lane < n_vectors * LANES; lane++)
            changes[lane] = -2.0 * gains[lane];
        uint32_t improved = book_sweep(graph, chains, members.start, size, sweep, moved, changes);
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
    else if (NARROWEST < 16 && members.stop - members.start <= NARROWEST)
        run_team(graph, chains, sweeps, members, team, form, NARROWEST / LANES);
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
        .fours = graph->subsets ? ALLOCATE(arena, vint, graph->n_padded / 4 * TEAM_VECTORS) : NULL,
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
