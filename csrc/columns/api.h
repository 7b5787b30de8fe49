/* The statistics of each column of the user's rows. */
#pragma once

#include "core/dispatch.h"
#include "core/rows.h"

/* Each has a value for each column. NaN, and rows of weight 0, are passed over. */
typedef struct {
    double *weight, *sum, *squares; /* of the values less the column's centre */
    double *low, *high;
    double *stored, *n_stored; /* CSR: the weight and the number of the stored values */
    double *centre;
} ColumnSums;

typedef struct {
    /* Folds the rows from start to stop into the sums, in their order. `weights` may be NULL. */
    void (*fold_rows)(const RowView *rows, int64_t start, int64_t stop, const double *weights,
                      const ColumnSums *sums, int n_threads);
} ColumnKernels;

DECLARE_KERNELS(ColumnKernels, column_kernels)
