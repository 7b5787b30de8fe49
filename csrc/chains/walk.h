/* The Metropolis step: propose, evaluate, accept, swap, record. Each phase runs over a whole group
 * before the next starts. A Python function is then called once a step, and the calls of a
 * compiled one do not wait for each other's results. */
#pragma once

#include <math.h>

#include "chains/moves.h"

INLINE bool evaluate_proposals(const Density *density, Group *group, int64_t n_dims)
{
    if (!density->at_point)
        return density->at_points(density->data, group->proposals, group->n,
                                  group->proposed_values);
    for (int64_t i = 0; i < group->n; i++)
        group->proposed_values[i] =
            group->outside[i]
                ? 0
                : density->at_point((int)n_dims, group->proposals + i * n_dims, density->data);
    return true;
}

/* Turns the function's values into log-densities. Returns a replica with NaN or +inf, or -1. */
INLINE int64_t to_log_densities(double sign, Group *group)
{
    double *restrict values = group->proposed_values;
    int64_t invalid = 0;
    for (int64_t i = 0; i < group->n; i++) {
        values[i] = group->outside[i] ? -INFINITY : sign * values[i];
        invalid |= !(values[i] < INFINITY);
    }
    for (int64_t i = 0; invalid && i < group->n; i++)
        if (!(values[i] < INFINITY))
            return i;
    return -1;
}

/* Accept where u < (p(proposal) / p(point))^beta q(point | proposal) / q(proposal | point).
 * No branch could predict that, so the accepted are first listed and then moved. */
INLINE void accept(const Walk *walk, Group *group, double coldness, Range moved, int64_t n_dims)
{
    double factors[] = {walk->shrink, walk->grow};
    int64_t n_accepted = 0, *restrict list = group->accepted;
    for (int64_t i = 0; i < group->n; i++) {
        double gain = coldness * group->betas[i] * (group->proposed_values[i] - group->values[i]);
        bool accepted = group->thresholds[group->lane + i] < gain + group->log_ratios[i];
        list[n_accepted] = i;
        n_accepted += accepted;
        for (int64_t j = moved.start; factors[1] != 1 && j < moved.stop; j++)
            group->widths[i * n_dims + j] *= factors[accepted];
    }
    for (int64_t k = 0; k < n_accepted; k++) {
        int64_t i = list[k];
        double value = group->proposed_values[i], *proposal = group->proposals + i * n_dims;
        copy_point(group->points + i * n_dims, proposal, n_dims);
        group->values[i] = value;
        group->n_accepted[i]++;
        if (walk->best_values && value > walk->best_values[group->first + i]) {
            walk->best_values[group->first + i] = value;
            copy_point(walk->best_points + (group->first + i) * n_dims, proposal, n_dims);
        }
    }
}

INLINE void exchange(double *a, double *b)
{
    double held = *a;
    *a = *b;
    *b = held;
}

/* Even pairs of rungs at even steps, odd pairs at odd ones: a state then keeps its direction
 * along the ladder instead of diffusing. */
INLINE void swap_rungs(const Walk *walk, Group *group, int64_t step, int64_t n_dims)
{
    double *values = group->values, *betas = group->betas;
    for (int64_t chain = 0; chain < group->n; chain += walk->n_rungs)
        for (int64_t i = chain + step % 2; i + 1 < chain + walk->n_rungs; i += 2)
            if (group->swap_thresholds[group->lane + i] <
                (betas[i] - betas[i + 1]) * (values[i + 1] - values[i])) {
                exchange(values + i, values + i + 1);
                for (int64_t j = i * n_dims; j < (i + 1) * n_dims; j++)
                    exchange(group->points + j, group->points + j + n_dims);
                group->n_swapped[i]++;
            }
}

INLINE void record(const Run *run, const Walk *walk, const Group *group, int64_t draw,
                   int64_t n_dims)
{
    int64_t at = group->first / walk->n_rungs * run->n_draws + draw;
    for (int64_t i = 0; i < group->n; i += walk->n_rungs, at += run->n_draws) {
        if (run->draws)
            copy_point(run->draws + at * n_dims, group->points + i * n_dims, n_dims);
        if (walk->trace)
            walk->trace[at] = group->values[i];
    }
}

/* A step that fails leaves the group as the step before left it. */
INLINE Outcome take_steps(const Run *run, const Walk *walk, Group *group, int64_t n_dims)
{
    for (int64_t step = run->start; step < run->stop; step++) {
        Range moved = moved_coordinates(walk->scan, step, n_dims);
        if (!propose(run, walk, group, step, moved, n_dims) ||
            !evaluate_proposals(&walk->density, group, n_dims))
            return (Outcome){.status = WALK_RAISED, .step = step};
        int64_t invalid = to_log_densities(walk->density.sign, group);
        if (invalid >= 0)
            return (Outcome){WALK_INVALID_VALUE, step, group->first + invalid,
                             group->proposals + invalid * n_dims};
        accept(walk, group, walk->schedule ? walk->schedule[step / run->thin] : 1, moved, n_dims);
        if (walk->n_rungs > 1)
            swap_rungs(walk, group, step, n_dims);
        int64_t draw = draw_after(run, step);
        if (draw >= 0)
            record(run, walk, group, draw, n_dims);
        group->lane += group->n;
        if (group->lane >= group->n_ahead * group->n)
            group->lane = 0;
    }
    return (Outcome){.status = WALK_DONE, .step = run->stop};
}

/* Keeps the earliest failure, so that the error does not depend on the threads. */
static void report(Outcome *outcome, Outcome ended, int64_t n_dims)
{
#pragma omp critical(fastrbm_walk)
    if (ended.step < outcome->step ||
        (ended.step == outcome->step && ended.replica < outcome->replica)) {
        if (ended.point)
            copy_point(outcome->point, ended.point, n_dims);
        *outcome = (Outcome){ended.status, ended.step, ended.replica, outcome->point};
    }
}

static void walk_chains(const Run *run, const Walk *walk, Range chains, Outcome *outcome)
{
    Arena arena = {0};
    int64_t n_dims = run->n_dims;
    Group group = new_group(&arena, chains.start * walk->n_rungs,
                            (chains.stop - chains.start) * walk->n_rungs, n_dims);
    Outcome ended = {.status = WALK_NO_MEMORY, .step = run->start};
    if (!arena.failed) {
        load_group(&group, walk, n_dims);
        /* With a constant for n_dims, the loops over coordinates vanish. */
        ended = n_dims == 1   ? take_steps(run, walk, &group, 1)
                : n_dims == 2 ? take_steps(run, walk, &group, 2)
                              : take_steps(run, walk, &group, n_dims);
        store_group(&group, walk, n_dims);
    }
    if (ended.status != WALK_DONE)
        report(outcome, ended, n_dims);
    release(&arena);
}

static void walk_all(const Run *run, const Walk *walk, Outcome *outcome, int n_threads)
{
    *outcome = (Outcome){WALK_DONE, run->stop, 0, outcome->point};
    /* Groups of at most one vector, as many for each thread. */
    int64_t n_groups = CEIL_DIV(run->n_chains, MAX(1, LANES / walk->n_rungs));
    n_groups = MIN(run->n_chains, ROUND_UP(n_groups, n_threads));
    if (n_groups == 1 || !walk->density.at_point || walk->move == MOVE_GIVEN) {
        walk_chains(run, walk, (Range){0, run->n_chains}, outcome);
        return;
    }
#pragma omp parallel for schedule(dynamic) num_threads(MIN(n_threads, n_groups))
    for (int64_t g = 0; g < n_groups; g++)
        walk_chains(run, walk, near_equal_part(run->n_chains, g, n_groups), outcome);
}
