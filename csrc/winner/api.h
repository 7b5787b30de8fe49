/* The kernels of self-organising maps: the nearest unit, sums of rows per unit, Kohonen's rule. */
#pragma once

#include <stdbool.h>

#include "core/dispatch.h"
#include "core/rows.h"

enum { EUCLIDEAN, COSINE, MANHATTAN };
enum { GAUSSIAN, ROUND, SQUARE, DIAMOND };
enum { NO_WINNER = -1 };
enum { PANEL = 16 }; /* floats in the widest vector: layouts that Python fills are padded to it */
enum { SPARSE_RUN = 4 * PANEL };

typedef struct {
    int metric;
    int64_t n_units, n_features;
    const double *units;
} Codebook;

/* Float32 kernels see a row as (x - centre) * scale, whatever its offset and size. */
typedef struct {
    const double *centre;
    double scale;
} Frame;

/* A float32 sketch of the codebook, which rules out all but a few units for each row. It is built
 * and explained in som/_screen.py. */
typedef struct {
    Frame frame;
    bool by_product; /* score = length + coordinates . point; otherwise a sum over the gaps */
    int64_t n_coordinates;
    const float *points;  /* units x coordinates; times -2 if by_product */
    const float *lengths; /* squared */
    float longest;        /* not squared */

    int64_t rank;               /* 0, or a multiple of PANEL: then n_coordinates = rank + 1 */
    const float *basis;         /* features x rank */
    const uint32_t *remainders; /* what the basis misses of each unit, as pairs of bfloat16 */

    /* For sparse rows, in place of the points: features x units, padded to SPARSE_RUN. */
    const float *columns;

    int64_t n_pivots;
    const int32_t *pivots;
    const int32_t *orders; /* pivots x units: the units, nearest to the pivot first */
    const float *spans;    /* their distances from the pivot, rounded down */
} Screen;

/* For the rows from start to stop: n_best (1 or 2) winners each and, unless NULL, one distance. */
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

/* A map in online training. */
typedef struct {
    int metric, neighborhood;
    int64_t n_units, depth; /* depth: the features, padded to a multiple of 4 */
    Frame frame;
    float *panels;               /* units / PANEL x depth x PANEL */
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

/* Each returns false if it ran out of memory. */
typedef struct {
    /* With no screen, every distance is worked out in full. The winners are the same. */
    bool (*search)(const RowView *rows, const Codebook *codebook, const Screen *screen,
                   const Matches *matches, int n_threads);
    bool (*measure)(const RowView *rows, int64_t start, int64_t stop, const Codebook *codebook,
                    double *distances, int n_threads);
    bool (*sum_rows)(const RowView *rows, const Matches *matches, const double *weights,
                     const UnitSums *sums, int n_threads);
    bool (*train_online)(const RowView *rows, const OnlineMap *map, const Steps *steps,
                         int n_threads);
} WinnerKernels;

DECLARE_KERNELS(WinnerKernels, winner_kernels)
