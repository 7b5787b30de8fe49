/* A batch epoch of a self-organising map, once the winners are known: sum, smooth and divide. */
#pragma once

#include "sketch/api.h"

/* The winner of each row from start to stop. A negative one is none. */
typedef struct {
    int64_t start, stop;
    const int64_t *winners;
} Wins;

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

/* Each kernel that returns a bool returns false if it ran out of memory. */
typedef struct {
    /* The totals start from 0 at row 0. */
    bool (*sum_rows)(const RowView *rows, const Wins *wins, const double *weights,
                     const UnitSums *sums, int n_threads);
    /* Turns the totals into means, after both sums have gone through the blur, unless it is NULL.
     */
    bool (*take_means)(const Blur *blur, const UnitSums *sums, const Codebook *old, int n_threads);
} BatchKernels;

DECLARE_KERNELS(BatchKernels, batch_kernels)
