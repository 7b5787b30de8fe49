/* A chain per vector lane, for many chains.
 *
 * A team of up to 32 chains keeps one word of bits per unit. That is small enough to stay in cache,
 * so a field is summed afresh at each visit: there is no branch on a flip, and no rounding error
 * builds up. `n_vectors` is a constant, for 8, 16 or 32 chains, and changes no result. */
#pragma once

#include <math.h>

#include "core/memory.h"
#include "core/threads.h"
#include "spins/bits.h"
#include "spins/lane_fields.h"
#include "spins/patterns.h"
#include "spins/rule.h"

enum { RUN = 64 }; /* units whose thresholds are drawn together */

/* What a team carries through a sweep. */
typedef struct {
    int rule;
    Random random[TEAM_VECTORS];
    vfloat half_temperatures[TEAM_VECTORS], thresholds[RUN][TEAM_VECTORS];
} Pass;

/* The chains in which a unit may not flip. */
INLINE uint32_t held_lanes(const Team *team, int64_t unit)
{
    return team->stopped | (team->frozen ? team->frozen[unit] : 0);
}

/* In a loop of their own, the streams stay in registers. A held unit never passes its threshold. */
INLINE void draw_by_rule(const GraphView *graph, const Team *team, Pass *pass, Range rows, int rule,
                         bool holds, int n_vectors)
{
    Random random[TEAM_VECTORS];
    UNROLLED for (int v = 0; v < n_vectors; v++) random[v] = pass->random[v];
    vfloat(*out)[TEAM_VECTORS] = pass->thresholds;
    for (int64_t row = rows.start; row < rows.stop; row++, out++) {
        uint32_t held = holds ? held_lanes(team, graph->order ? graph->order[row] : row) : 0;
        UNROLLED for (int v = 0; v < n_vectors; v++)
        {
            vfloat t = vsplat((float)INFINITY);
            if (held == ~0u)
                random_words(random + v); /* as in any team */
            else
                t = draw_thresholds(rule, random + v, pass->half_temperatures[v],
                                    vsplat(graph->slack[row]));
            (*out)[v] = held ? vblend(held >> v * LANES, vsplat((float)INFINITY), t) : t;
        }
    }
    UNROLLED for (int v = 0; v < n_vectors; v++) pass->random[v] = random[v];
}

INLINE void draw_run(const GraphView *graph, const Team *team, Pass *pass, Range rows,
                     int n_vectors)
{
    if (team->frozen || team->stopped)
        draw_by_rule(graph, team, pass, rows, pass->rule, true, n_vectors);
    else if (pass->rule == RULE_THRESHOLD)
        draw_by_rule(graph, team, pass, rows, RULE_THRESHOLD, false, n_vectors);
    else if (pass->rule == RULE_METROPOLIS)
        draw_by_rule(graph, team, pass, rows, RULE_METROPOLIS, false, n_vectors);
    else
        draw_by_rule(graph, team, pass, rows, RULE_HEAT_BATH, false, n_vectors);
}

/* Updates a unit, and returns the chains in which it flipped. `steps` is how it moved, and `gains`
 * gets half of each energy's fall. */
INLINE uint32_t visit(const vfloat *thresholds, uint32_t *up, const vfloat *fields, int n_vectors,
                      vfloat *steps, vfloat *gains)
{
    uint32_t flips = 0, was_up = *up;
    UNROLLED for (int v = 0; v < n_vectors; v++)
    {
        vfloat spins = spins_in(was_up, v), push = spins * fields[v];
        gains[v] += where_less(thresholds[v], push, push);
        steps[v] = where_less(thresholds[v], push, -2 * spins);
        flips |= vless(thresholds[v], push) << v * LANES;
    }
    *up = was_up ^ flips;
    return flips;
}

/* The same for the units of a group, whose fields stay in registers. */
INLINE uint32_t visit_group(const GraphView *graph, const Team *team, const Pass *pass,
                            int64_t start, int form, int n_vectors, vfloat *gains)
{
    vfloat fields[DENSE_ROWS][TEAM_VECTORS], steps[DENSE_ROWS][TEAM_VECTORS] = {{{0}}};
    bool of_patterns = form >= FORM_PATTERN_LANES, in_pairs = form == FORM_PAIRED_LANES;
    bool spreads = !(of_patterns && team->is_synchronous);
    if (of_patterns)
        pattern_fields(graph, team, start, in_pairs, n_vectors, fields);
    else if (!dense_fields(graph, team, start, n_vectors, fields))
        return 0;
    uint32_t moved = 0;
    UNROLLED for (int r = 0; r < DENSE_ROWS; r++) if (start + r < graph->n_units)
    {
        moved |= visit(pass->thresholds[start % RUN + r], team->up + start + r, fields[r],
                       n_vectors, steps[r], gains);
        if (!of_patterns || (moved && spreads))
            correct_fields(graph, form, start, r, steps[r], n_vectors, fields);
    }
    if (of_patterns && moved && spreads)
        add_to_overlaps(graph, team, start, steps, in_pairs, n_vectors);
    return moved;
}

/* Visits every unit once. Returns the chains that moved, and their changes of energy. */
INLINE uint32_t sweep_lanes(GraphView graph, Team team, Pass *pass, int form, int n_vectors,
                            double *changes)
{
    vfloat gains[TEAM_VECTORS] = {{0}}, fields[TEAM_VECTORS], steps[TEAM_VECTORS];
    uint32_t moved = 0;
    for (int64_t start = 0; start < graph.n_units; start += RUN) {
        Range rows = {start, MIN(start + RUN, graph.n_units)};
        draw_run(&graph, &team, pass, rows, n_vectors);
        for (int64_t row = start; row < rows.stop && form == FORM_SPARSE_LANES; row++) {
            sparse_fields(&graph, team.up, row, n_vectors, fields);
            moved |= visit(pass->thresholds[row - start], team.up + graph.order[row], fields,
                           n_vectors, steps, gains);
        }
        for (int64_t row = start; row < rows.stop && form != FORM_SPARSE_LANES; row += DENSE_ROWS)
            moved |= visit_group(&graph, &team, pass, row, form, n_vectors, gains);
    }
    float own[MAX_WIDTH];
    UNROLLED for (int v = 0; v < n_vectors; v++) vstore(own + v * LANES, -2 * gains[v]);
    for (int lane = 0; lane < n_vectors * LANES; lane++)
        changes[lane] = form >= FORM_PATTERN_LANES ? 0 : own[lane];
    return moved;
}

INLINE void run_team(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                     Range members, Team team, int form, int n_vectors)
{
    int size = (int)(members.stop - members.start), width = n_vectors * LANES;
    int64_t n = graph->n_units, offset = members.start * n;
    uint32_t moving = 0, ever_moved = 0, ever_improved = 0;
    for (int lane = 0; lane < size; lane++)
        moving |= (uint32_t)is_moving(chains, members.start + lane, sweeps) << lane;
    if (!moving)
        return;
    pack(chains->spins + offset, size, n, 1, team.up);
    if (team.frozen)
        pack(chains->frozen + offset, size, n, -1, team.frozen);
    if (team.is_synchronous) /* others stop only at a fixed point */
        team.stopped = moving ^ ~0u >> (32 - size);
    Pass pass;
    pass.rule = sweeps->rule;
    memset(pass.random, 0, sizeof pass.random);
    for (int64_t sweep = sweeps->start; sweep < sweeps->stop && moving; sweep++) {
        if (sweeps->rule != RULE_THRESHOLD) {
            float half[MAX_WIDTH];
            for (int lane = 0; lane < width; lane++)
                half[lane] = half_temperature(graph, chains, members.start + lane, sweeps, sweep);
            memcpy(pass.half_temperatures, half, width * sizeof *half);
            UNROLLED for (int v = 0; v < n_vectors; v++) renew_streams(
                pass.random + v, sweeps, chains->first + members.start + v * LANES, sweep, n);
        }
        if (form >= FORM_PATTERN_LANES && (sweep == sweeps->start || team.is_synchronous))
            find_overlaps(graph, &team, form == FORM_PAIRED_LANES, n_vectors);
        double changes[MAX_WIDTH];
        uint32_t moved = moving & sweep_lanes(*graph, team, &pass, form, n_vectors, changes);
        uint32_t improved =
            book_sweep(graph, chains, sweeps, members.start, width, sweep, moved, changes);
        if (sweeps->rule == RULE_THRESHOLD)
            moving = moved;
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
    if (graph->form == FORM_PATTERN_LANES && HAS_PAIRS(graph))
        run_form(graph, chains, sweeps, members, team, FORM_PAIRED_LANES);
    else if (graph->form == FORM_PATTERN_LANES)
        run_form(graph, chains, sweeps, members, team, FORM_PATTERN_LANES);
    else if (graph->form == FORM_DENSE_LANES)
        run_form(graph, chains, sweeps, members, team, FORM_DENSE_LANES);
    else
        run_form(graph, chains, sweeps, members, team, FORM_SPARSE_LANES);
}
