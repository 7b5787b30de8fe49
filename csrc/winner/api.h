/* The nearest units of a self-organising map, and the distances to them. */
#pragma once

#include "sketch/api.h"

enum { NO_WINNER = -1 };
enum { ERROR_ROWS = 64 }; /* whose errors are summed apart */

/* Near units in groups. A group's centre is the point n_units + its number. */
typedef struct {
    int64_t n_groups, n_pivots;
    int32_t *members; /* group after group; only the last may be short */
    float *radii;     /* rounded up */
    int32_t *pivots;  /* some centres, far apart */
    int32_t *orders;  /* pivots x groups: the centres, nearest to the pivot first */
    float *spans;     /* from the pivot to the nearest member of each, rounded down */
    bool has_nan;     /* whether the rows are scored past missing values */
} Groups;

/* A sketch that rules out all but a few units for each row: see som/_screen.py. */
typedef struct {
    Sketch sketch;
    int64_t n_coordinates;      /* of a point: the features, or rank + 1 */
    int64_t rank;               /* 0, or a multiple of PANEL */
    const float *basis;         /* features x rank */
    const uint32_t *remainders; /* what the basis misses of each unit, as pairs of bfloat16 */
    Groups groups;
} Screen;

/* For the rows from start to stop: one winner each and, unless NULL, its distance; or the
 * two nearest units, in any order. */
typedef struct {
    int64_t start, stop;
    int n_best;
    int64_t *winners;
    double *distances;
} Matches;

/* Two units are neighbours if the table has 1 at shifted_keys[first] - keys[second]. */
typedef struct {
    const int64_t *keys, *shifted_keys;
    const uint8_t *touches;
    int64_t size;
} Touching;

/* Weighted sums over the rows that have a winner. */
typedef struct {
    double error, weight;
} Errors;

/* How a pass over rows ended. Rows that are `unread` have not been checked, and the pass that reads
 * them does that: it gives up at one that is NaN, infinite or too large for float32. With no
 * sketch, it meets every unit and gives up at those that are not finite too. */
enum { PASS_DONE, PASS_GAVE_UP, PASS_NO_MEMORY };

typedef struct {
    /* Every distance, as floats or doubles. Those that the sketch, if there is one, cannot tell are
     * worked out alone, and counted. */
    int (*measure)(const RowView *rows, bool unread, int64_t start, int64_t stop,
                   const Codebook *codebook, const Sketch *sketch, void *distances,
                   int64_t *n_redone, int n_threads);
} RulerKernels;

/* Each kernel that returns a bool returns false if it ran out of memory. */
typedef struct {
    /* Needs room for n_units more points and lengths. The arena holds the groups. */
    bool (*group_units)(Screen *screen, int64_t n_units, bool has_nan, Arena *arena, int n_threads);
    void (*pack_remainders)(const float *points, const float *in_basis, int64_t n_units,
                            int64_t n_features, uint32_t *words, float *lengths, int n_threads);
    /* With no screen, every distance is worked out in full. The winners are the same. */
    int (*search)(const RowView *rows, bool unread, const Codebook *codebook, const Screen *screen,
                  const Matches *matches, int n_threads);
    /* Adds the rows' distances to their winners or, with `touching`, 1 for each row whose two
     * nearest units do not touch. Cuts between calls at multiples of ERROR_ROWS leave the bits
     * alone. */
    void (*add_errors)(const Matches *matches, const Touching *touching, const double *weights,
                       Errors *total, int n_threads);
    /* Each unit's mean distance to those that it is paired with, or 0. Sets `are_finite` if it
     * saw that the units of the pairs are. */
    bool (*mean_distances)(const Codebook *codebook, const int64_t *pairs, int64_t n_pairs,
                           double *means, bool *are_finite, int n_threads);
} WinnerKernels;

DECLARE_KERNELS(RulerKernels, ruler_kernels_float)
DECLARE_KERNELS(RulerKernels, ruler_kernels_double)
DECLARE_KERNELS(WinnerKernels, winner_kernels)
