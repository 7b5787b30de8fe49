/* The replicas that one thread steps together. It works on a copy of their state, since a few
 * chains of a few coordinates would otherwise share cache lines with the next thread's. */
#pragma once

#include "chains/api.h"
#include "core/memory.h"
#include "core/simd.h"

typedef struct {
    int64_t first, n; /* replicas, in whole chains */
    double *points, *values, *widths, *betas;
    int64_t *n_accepted, *n_swapped;

    /* A group that leaves lanes free fills them with its next steps: a vector holds `n_ahead`
     * steps, and the current one starts at `lane`. */
    int64_t n_ahead, lane;
    vuint lane_replicas, lane_steps;

    /* Of the current step. */
    double *proposals, *proposed_values, *log_ratios;
    bool *outside;
    int64_t *accepted;                   /* a list of replicas */
    float *thresholds, *swap_thresholds; /* the logarithms of uniform draws */
    float *moves;                        /* dims x LANES */
} Group;

static inline Group new_group(Arena *arena, int64_t first, int64_t n, int64_t n_dims)
{
    return (Group){
        .first = first,
        .n = n,
        .n_ahead = MAX(1, LANES / n),
        .lane_replicas = (vuint)lane_numbers() % (uint32_t)n,
        .lane_steps = (vuint)lane_numbers() / (uint32_t)n,
        .points = ALLOCATE(arena, double, n *n_dims),
        .values = ALLOCATE(arena, double, n),
        .widths = ALLOCATE(arena, double, n *n_dims),
        .betas = ALLOCATE(arena, double, n),
        .n_accepted = ALLOCATE(arena, int64_t, n),
        .n_swapped = ALLOCATE(arena, int64_t, n),
        .proposals = ALLOCATE(arena, double, n *n_dims),
        .proposed_values = ALLOCATE(arena, double, n),
        .log_ratios = ALLOCATE(arena, double, n),
        .outside = ALLOCATE(arena, bool, n),
        .accepted = ALLOCATE(arena, int64_t, n),
        .thresholds = ALLOCATE(arena, float, ROUND_UP(n, LANES)),
        .swap_thresholds = ALLOCATE(arena, float, ROUND_UP(n, LANES)),
        .moves = ALLOCATE(arena, float, ROUND_UP(n_dims, 2) * LANES),
    };
}

static inline void load_group(Group *group, const Walk *walk, int64_t n_dims)
{
    int64_t first = group->first, n = group->n;
    memcpy(group->points, walk->points + first * n_dims, n * n_dims * sizeof(double));
    memcpy(group->widths, walk->widths + first * n_dims, n * n_dims * sizeof(double));
    for (int64_t i = 0; i < n; i++) {
        group->values[i] = walk->values[first + i];
        group->betas[i] = walk->betas[i % walk->n_rungs];
    }
}

static inline void store_group(const Group *group, const Walk *walk, int64_t n_dims)
{
    int64_t first = group->first, n = group->n;
    memcpy(walk->points + first * n_dims, group->points, n * n_dims * sizeof(double));
    memcpy(walk->widths + first * n_dims, group->widths, n * n_dims * sizeof(double));
    for (int64_t i = 0; i < n; i++) {
        walk->values[first + i] = group->values[i];
        walk->n_accepted[first + i] += group->n_accepted[i];
        walk->n_swapped[first + i] += group->n_swapped[i];
    }
}

/* Inline, because a point is often shorter than a call of memcpy. */
INLINE void copy_point(double *restrict to, const double *restrict from, int64_t n_dims)
{
    int64_t j = 0;
    for (; j + 4 <= n_dims; j += 4)
        memcpy(to + j, from + j, 4 * sizeof *to);
    if (n_dims & 2)
        memcpy(to + j, from + j, 2 * sizeof *to);
    if (n_dims & 1)
        to[n_dims - 1] = from[n_dims - 1];
}
