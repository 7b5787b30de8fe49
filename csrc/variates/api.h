/* Independent draws: points of a box or of a bell-shaped distribution, what is made of them, and
 * sums over what they led to. Points lie as dims x n. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

enum {
    N_COPIES = 32
}; /* of a Sobol' sequence: enough for their spread to give a normal interval */

typedef struct {
    double *values;
    int64_t n_dims, n;
} Points;

/* Independent coordinates from Student's t. With infinite `freedom` they are normal. */
typedef struct {
    double freedom;
    const double *centres, *scales;
} Bell;

/* Of some values: the root of the sum of squared deviations from the mean, and the largest one. */
typedef struct {
    double mean, norm, largest;
} Spread;

/* Rising edges, and for each of `n_slots` equal steps and one more, how many edges lie before it.
 */
typedef struct {
    const double *edges;
    int64_t n_edges, n_slots;
    int64_t *before;
    double origin, scale;
} Guide;

/* A density that is linear over each cell, from x[cell] to x[cell + 1]. */
typedef struct {
    const double *x, *density;
    int64_t n_cells;
    double *areas; /* the share of the area up to each x */
} Table;
enum { TABLE_READY, TABLE_NOT_RISING, TABLE_NO_DENSITY };

/* x <- (multiplier x + increment) mod modulus, which is a power of two or below 2^32; 0 is 2^64. */
typedef struct {
    uint64_t multiplier, increment, modulus;
} Congruence;

typedef struct {
    /* Never 0 and never 1. */
    void (*fill_uniform)(uint64_t key, double *numbers, int64_t n);
    void (*fill_box)(uint64_t key, const double *low, const double *high, Points points);
    /* With the density at each point. */
    void (*fill_student)(uint64_t key, Bell bell, Points points, double *densities, int n_threads);
    /* `sequence` is (points.n / N_COPIES) x dims, unscrambled. The key fixes the scramble. */
    void (*fill_sobol)(uint64_t key, const double *sequence, const double *low, const double *high,
                       Points points);
    /* Returns the last of the n states. With `as_shares`, they are then turned into doubles: each
     * over the modulus, which must be at most 2^52. */
    uint64_t (*fill_congruential)(Congruence rule, uint64_t state, uint64_t *states, int64_t n,
                                  bool as_shares);

    /* Copies up to `room` points, as rows, whose values lie above a random share of the envelope
     * `height * densities`; NULL is 1. Returns how many, or -1 if a value is not within it. */
    int64_t (*accept)(uint64_t key, Points points, const double *values, double height,
                      const double *densities, double *rows, int64_t room);

    /* Fills `before`, `origin` and `scale`. */
    void (*make_guide)(Guide *guide);
    /* Adds to counts[i] the values that have i edges below them. False if memory ran out. */
    bool (*count)(Guide guide, const double *values, int64_t n, int64_t *counts, int n_threads);
    int (*integrate_table)(Table table);
    /* Turns levels in (0, 1) into quantiles. The guide's edges are the areas. */
    void (*invert_table)(Table table, Guide guide, double *levels, int64_t n, int n_threads);

    /* That of `n_earlier` values and n more. */
    Spread (*add_to_spread)(Spread earlier, int64_t n_earlier, const double *values, int64_t n);
    /* Of N_COPIES runs of n values: the sum of each, less `origin`. Returns whether a value equals
     * the one at its place in the next run. */
    bool (*sum_copies)(const double *values, int64_t n, double origin, double *sums);
} VariateKernels;

DECLARE_KERNELS(VariateKernels, variate_kernels)
