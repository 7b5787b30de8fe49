/* Online training of a self-organising map. */
#pragma once

#include "sketch/api.h"

enum { GAUSSIAN, ROUND, SQUARE, DIAMOND };
enum { TOGETHER = 4 }; /* steps that may share a trip through the codebook */

typedef struct {
    int metric, neighborhood;
    int64_t n_units;
    Sketch sketch;               /* in panels of floats */
    int64_t n_rows, n_columns;   /* of the grid */
    float row_shift, row_height; /* odd rows are shifted right */
    bool toroidal;
    int together; /* 1 or, if the distance is Euclidean and no value is missing, TOGETHER */
} OnlineMap;

typedef struct {
    int64_t n_steps;
    const int64_t *order;
    const double *rates, *radii;
    bool has_nan;
} Steps;

typedef struct {
    /* Returns false if it ran out of memory. */
    bool (*train)(const RowView *rows, const OnlineMap *map, const Steps *steps, int n_threads);
} OnlineKernels;

DECLARE_KERNELS(OnlineKernels, online_kernels)
