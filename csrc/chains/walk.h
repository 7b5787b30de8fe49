/* The Metropolis step: propose, evaluate, accept, swap, record. Each phase runs over a whole group
 * before the next starts. A Python function is then called once a step, and the calls of a
 * compiled one do not wait for each other's results. */
#pragma once

#include <math.h>

#include "chains/moves.h"

/* The log-densities at the proposals. If some may be `outside`, the group says which. */
INLINE Outcome evaluate_proposals(Density density, const Group *group, bool outside, int n_dims,
                                  int64_t size)
{
    double *values = group->values + group->n;
    double *proposals = (double *)(group->points + group->n * size);
    if (!density.at_point && !density.at_points(density.data, proposals, group->n, values))
        return (Outcome){.status = WALK_RAISED};
    for (int64_t i = 0; i < group->n; i++) {
        double *proposal = proposals + 4 * i * size, value = -INFINITY;
        if (!(outside && group->outside[i])) {
            value = density.at_point ? density.at_point(n_dims, proposal, density.data) : values[i];
            value *= density.sign;
        }
        if (!(value < INFINITY))
            return (Outcome){WALK_INVALID_VALUE, 0, group->first + i, proposal};
        values[i] = value;
    }
    return (Outcome){.status = WALK_DONE};
}

INLINE void take_state(const Group *group, int64_t to, int64_t from, int64_t size)
{
    group->values[to] = group->values[from];
    for (int64_t k = 0; k < size; k++)
        group->points[to * size + k] = group->points[from * size + k];
}

/* Accept where u < (p(proposal) / p(point))^beta q(point | proposal) / q(proposal | point).
 * No branch could predict that, so a short point that stays is copied onto itself. A lone chain
 * gains more from the right guesses than it loses. */
INLINE void accept(const Walk *walk, const Group *group, const float *thresholds, double coldness,
                   Range moved, int64_t size)
{
    const double factors[] = {walk->shrink, walk->grow};
    double *values = group->values;
    for (int64_t i = 0, n = group->n; i < n; i++) {
        double gain = coldness * group->betas[i] * (values[n + i] - values[i]);
        int64_t accepted = thresholds[i] - group->log_ratios[i] < gain;
        if (size <= 2 && n > 1)
            take_state(group, i, i + (n & -accepted), size);
        else if (accepted)
            take_state(group, i, i + n, size);
        group->n_accepted[i] += accepted;
        if (__builtin_expect(walk->grow != 1, 0))
            for (int64_t j = moved.start; j < moved.stop; j++)
                ((double *)(group->widths + i * size))[j] *= factors[accepted];
    }
}

INLINE void keep_best(const Walk *walk, const Group *group, int64_t n_dims, int64_t size)
{
    for (int64_t i = 0, replica = group->first; i < group->n; i++, replica++)
        if (group->values[i] > walk->best_values[replica]) {
            walk->best_values[replica] = group->values[i];
            copy_point(walk->best_points + replica * n_dims, group->points + i * size, n_dims);
        }
}

INLINE void exchange(double *a, double *b, int64_t n)
{
    for (int64_t j = 0; j < n; j++) {
        double held = a[j];
        a[j] = b[j];
        b[j] = held;
    }
}

/* Even pairs of rungs at even steps, odd pairs at odd ones: a state then keeps its direction
 * along the ladder instead of diffusing. */
INLINE void swap_rungs(const Walk *walk, const Group *group, const float *thresholds, int64_t step,
                       int64_t size)
{
    double *values = group->values, *betas = group->betas, *points = (double *)group->points;
    for (int64_t chain = 0; chain < group->n; chain += walk->n_rungs)
        for (int64_t i = chain + step % 2; i + 1 < chain + walk->n_rungs; i += 2)
            if (thresholds[i] < (betas[i] - betas[i + 1]) * (values[i + 1] - values[i])) {
                exchange(values + i, values + i + 1, 1);
                exchange(points + 4 * size * i, points + 4 * size * (i + 1), 4 * size);
                group->n_swapped[i]++;
            }
}

/* `at` is the place of the first chain's draw. */
INLINE void record(const Run *run, const Walk *walk, const Group *group, int64_t at, int64_t size)
{
    for (int64_t i = 0; i < group->n; i += walk->n_rungs, at += run->n_draws) {
        if (run->draws)
            copy_point(run->draws + at * run->n_dims, group->points + i * size, run->n_dims);
        if (walk->trace)
            walk->trace[at] = group->values[i];
    }
}

/* A step that fails leaves the group as the step before left it. */
INLINE Outcome take_steps(const Run *run, const Walk *walk, const Group *group, int64_t size)
{
    const int64_t n = group->n, n_dims = run->n_dims;
    const int64_t first_chain = group->first / walk->n_rungs;
    Recording next = start_recording(run);
    for (int64_t step = run->start, lane = 0; step < run->stop; step++) {
        if (lane == 0)
            draw_steps(run, walk, *group, step, MIN(group->n_ahead, run->stop - step));
        Range moved = moved_coordinates(walk->scan, step, n_dims);
        bool outside = true;
        if (walk->move != MOVE_GIVEN)
            outside = moved.stop - moved.start == n_dims
                          ? apply_moves(walk, group, lane, moved, true, size)
                          : apply_moves(walk, group, lane, moved, false, size);
        else if (!walk->propose(walk->proposer, (double *)group->points, n,
                                (double *)(group->points + n * size), group->log_ratios))
            return (Outcome){.status = WALK_RAISED, .step = step};
        if (outside)
            keep_inside(run, group, moved, size);
        Outcome outcome = evaluate_proposals(walk->density, group, outside, n_dims, size);
        if (outcome.status != WALK_DONE)
            return (Outcome){outcome.status, step, outcome.replica, outcome.point};
        accept(walk, group, group->thresholds + lane,
               walk->schedule ? walk->schedule[next.draw] : 1, moved, size);
        if (walk->best_values)
            keep_best(walk, group, n_dims, size);
        if (walk->n_rungs > 1)
            swap_rungs(walk, group, group->swap_thresholds + lane, step, size);
        int64_t draw = count_step(&next, run);
        if (draw >= 0)
            record(run, walk, group, first_chain * run->n_draws + draw, size);
        lane = lane + n < group->n_ahead * n ? lane + n : 0;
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
    const int64_t n_dims = run->n_dims, size = CEIL_DIV(n_dims, 4);
    Group group = new_group(&arena, chains.start * walk->n_rungs,
                            (chains.stop - chains.start) * walk->n_rungs, size);
    Outcome ended = {.status = WALK_NO_MEMORY, .step = run->start};
    if (!arena.failed) {
        load_group(&group, run, walk, size);
        /* With constants, the loops over coordinates and over one chain vanish. */
        ended = size == 1 && group.n == 1 ? take_steps(run, walk, &group, 1)
                : size == 1               ? take_steps(run, walk, &group, 1)
                : size == 2               ? take_steps(run, walk, &group, 2)
                                          : take_steps(run, walk, &group, size);
        store_group(&group, walk, n_dims, size);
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
