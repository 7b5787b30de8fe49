/* The replicas that one thread steps together. It works on a copy of their state, since a few
 * chains of a few coordinates would otherwise share cache lines with the next thread's. */
#pragma once

#include "chains/api.h"
#include "core/memory.h"
#include "core/random.h"

/* Most points are too short for a whole vector. They are padded with zeros to a `size` in fours,
 * so that no step has a remainder to deal with. */
typedef double Four __attribute__((vector_size(32), may_alias));
typedef int64_t FourWords __attribute__((vector_size(32)));
typedef float FourFloats __attribute__((vector_size(16), may_alias));

enum { BATCH_FOURS = 64 }; /* of moves, drawn at once: enough for their latencies to overlap */

typedef struct {
    int64_t first, n; /* replicas, in whole chains */
    Four *low, *high, *widths;
    Four *points;   /* and then the n proposals */
    double *values; /* likewise */
    double *betas, *log_ratios;
    int64_t *n_accepted, *n_swapped;
    bool *outside;

    /* What is random is drawn for `n_ahead` steps at once: a lane for each step and replica. */
    int64_t n_ahead;
    uint32_t *lane_replicas, *lane_steps;
    Random *streams;
    float *thresholds, *swap_thresholds; /* the logarithms of uniform draws */
    FourFloats *moves;                   /* vectors x size x LANES */
} Group;

INLINE Group new_group(Arena *arena, int64_t first, int64_t n, int64_t size)
{
    int64_t n_ahead = MAX(1, ROUND_UP(CEIL_DIV(BATCH_FOURS, size), LANES) / n);
    int64_t n_lanes = ROUND_UP(n_ahead * n, LANES);
    return (Group){
        .first = first,
        .n = n,
        .low = ALLOCATE(arena, Four, size),
        .high = ALLOCATE(arena, Four, size),
        .widths = ALLOCATE(arena, Four, size * n),
        .points = ALLOCATE(arena, Four, 2 * n * size),
        .values = ALLOCATE(arena, double, 2 * n),
        .betas = ALLOCATE(arena, double, n),
        .log_ratios = ALLOCATE(arena, double, n),
        .n_accepted = ALLOCATE(arena, int64_t, n),
        .n_swapped = ALLOCATE(arena, int64_t, n),
        .outside = ALLOCATE(arena, bool, n),
        .n_ahead = n_ahead,
        .lane_replicas = ALLOCATE(arena, uint32_t, n_lanes),
        .lane_steps = ALLOCATE(arena, uint32_t, n_lanes),
        .streams = ALLOCATE(arena, Random, n_lanes / LANES),
        .thresholds = ALLOCATE(arena, float, n_lanes),
        .swap_thresholds = ALLOCATE(arena, float, n_lanes),
        .moves = ALLOCATE(arena, FourFloats, size * n_lanes),
    };
}

/* Inline, because a point is often shorter than a call of memcpy. */
INLINE void copy_point(void *to, const void *from, int64_t n_dims)
{
    int64_t n_bytes = n_dims * sizeof(double), at = 0;
    for (; at + 32 <= n_bytes; at += 32)
        memcpy((char *)to + at, (const char *)from + at, 32);
    if (n_dims & 2)
        memcpy((char *)to + at, (const char *)from + at, 16);
    if (n_dims & 1)
        memcpy((char *)to + n_bytes - 8, (const char *)from + n_bytes - 8, 8);
}

INLINE void load_group(const Group *group, const Run *run, const Walk *walk, int64_t size)
{
    int64_t first = group->first, n = group->n, n_dims = run->n_dims;
    copy_point(group->low, run->low, n_dims);
    copy_point(group->high, run->high, n_dims);
    for (int64_t i = 0; i < n; i++) {
        copy_point(group->points + i * size, walk->points + (first + i) * n_dims, n_dims);
        copy_point(group->widths + i * size, walk->widths + (first + i) * n_dims, n_dims);
        group->values[i] = walk->values[first + i];
        group->betas[i] = walk->betas[i % walk->n_rungs];
        for (int64_t step = 0; step < group->n_ahead; step++) {
            group->lane_replicas[step * n + i] = run->first_chain * walk->n_rungs + first + i;
            group->lane_steps[step * n + i] = step;
        }
    }
}

INLINE void store_group(const Group *group, const Walk *walk, int64_t n_dims, int64_t size)
{
    for (int64_t i = 0, first = group->first; i < group->n; i++) {
        copy_point(walk->points + (first + i) * n_dims, group->points + i * size, n_dims);
        copy_point(walk->widths + (first + i) * n_dims, group->widths + i * size, n_dims);
        walk->values[first + i] = group->values[i];
        walk->n_accepted[first + i] += group->n_accepted[i];
        walk->n_swapped[first + i] += group->n_swapped[i];
    }
}
