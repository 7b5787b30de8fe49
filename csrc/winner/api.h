/* The kernels of self-organising maps: the nearest unit, sums of rows per unit, Kohonen's rule. */
#pragma once

#include <stdbool.h>

#include "core/dispatch.h"
#include "core/memory.h"
#include "core/rows.h"

enum { EUCLIDEAN, COSINE, MANHATTAN };
enum { GAUSSIAN, ROUND, SQUARE, DIAMOND };
enum { NO_WINNER = -1 };
enum { PANEL = 16 }; /* floats in the widest vector, and units in a panel */

/* How a row x scores against a unit w: |w|^2 - 2 x.w, or a sum over the gaps x - w. The last two
 * pass over missing values. */
enum { BY_PRODUCT, BY_SQUARES, BY_OBSERVED_SQUARES, BY_GAPS };

typedef struct {
    int metric;
    int64_t n_units, n_features;
    const double *units;
} Codebook;

/* Kernels see a row as (x - centre) * scale, whatever its offset and size. */
typedef struct {
    bool normalize; /* x is first brought to length 1 */
    double *centre;
    double scale;
} Frame;

/* A codebook in a frame, as floats or doubles. */
typedef struct {
    Frame frame;
    int method;
    bool sparse;    /* the centre is 0, and only the stored values of CSR rows are read */
    int64_t depth;  /* 0, or the features padded to a multiple of 4 */
    void *points;   /* units x features or, with a depth, panels x depth x PANEL; -2 w by product */
    void *lengths;  /* |w|^2 */
    double longest; /* not squared */
} Sketch;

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

/* A float32 sketch that rules out all but a few units for each row: see som/_screen.py. */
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

/* `counts` has a number per unit or, if by_feature, one per unit and feature. */
typedef struct {
    int64_t n_units;
    bool by_feature;
    double *totals, *counts;
} UnitSums;

/* A neighbourhood h(dx, dy) = across(dx) down(dy). Rows come in one kind, or even and odd. */
typedef struct {
    int64_t n_rows, n_columns, n_kinds;
    const double *across; /* to kind x from kind x to column x from column */
    const double *down;   /* to row x from row */
} Blur;

/* A map in online training. */
typedef struct {
    int metric, neighborhood;
    int64_t n_units;
    Sketch sketch;               /* in panels of floats */
    int64_t n_rows, n_columns;   /* of the grid */
    float row_shift, row_height; /* odd rows are shifted right */
    bool toroidal;
} OnlineMap;

typedef struct {
    int64_t n_steps;
    const int64_t *order;
    const double *rates, *radii;
    bool has_nan;
} Steps;

/* How a pass over rows ended. Rows that are `unread` have not been checked, and the pass that reads
 * them does that: it gives up at one that is NaN, infinite or too large for float32. */
enum { PASS_DONE, PASS_GAVE_UP, PASS_NO_MEMORY };

/* Each kernel that returns a bool returns false if it ran out of memory. */
typedef struct {
    /* Fills in the points and their lengths, for the frame that the sketch has. */
    bool (*fill_sketch)(const Codebook *codebook, Sketch *sketch, int n_threads);
    /* Every distance, as floats or doubles. With no sketch, each is worked out alone. */
    int (*measure)(const RowView *rows, bool unread, int64_t start, int64_t stop,
                   const Codebook *codebook, const Sketch *sketch, void *distances, int n_threads);
} SketchKernels;

typedef struct {
    /* Sets a centre amid the units, and returns a guess of their largest gap from it. */
    double (*place_centre)(const Codebook *codebook, const Frame *frame, bool at_zero);
    /* Needs room for n_units more points and lengths. The arena holds the groups. */
    bool (*group_units)(Screen *screen, int64_t n_units, bool has_nan, Arena *arena, int n_threads);
    void (*pack_remainders)(const float *points, const float *in_basis, int64_t n_units,
                            int64_t n_features, uint32_t *words, float *lengths, int n_threads);
    /* With no screen, every distance is worked out in full. The winners are the same. */
    int (*search)(const RowView *rows, bool unread, const Codebook *codebook, const Screen *screen,
                  const Matches *matches, int n_threads);
    void (*measure_pairs)(const Codebook *codebook, const int64_t *pairs, int64_t n_pairs,
                          double *distances, int n_threads);
    /* The totals start from 0 at row 0. */
    bool (*sum_rows)(const RowView *rows, const Matches *matches, const double *weights,
                     const UnitSums *sums, int n_threads);
    void (*take_means)(const UnitSums *sums, const Codebook *old, int n_threads);
    bool (*smooth)(const Blur *blur, double *values, int64_t n_features, int n_threads);
    bool (*train_online)(const RowView *rows, const OnlineMap *map, const Steps *steps,
                         int n_threads);
    void (*read_sketch)(const Sketch *sketch, int64_t n_units, int64_t n_features, double *units,
                        int n_threads);
    bool (*frame_rows)(const RowView *rows, Frame frame, float *out, int n_threads);
} WinnerKernels;

DECLARE_KERNELS(SketchKernels, sketch_kernels_float)
DECLARE_KERNELS(SketchKernels, sketch_kernels_double)
DECLARE_KERNELS(WinnerKernels, winner_kernels)
