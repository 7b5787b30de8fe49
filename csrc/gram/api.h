/* The products of the columns of a table, for least squares. */
#pragma once

#include "core/dispatch.h"
#include "core/rows.h"

/* The columns [one, X - origin, y - origin], with each row times its root. X and y are dense. */
typedef struct {
    double one;
    const RowView *X, *y;
    const double *origin, *roots; /* `roots` may be NULL */
} Table;

/* Each of several matrices takes a share of the rows, so that threads need no order. A matrix has
 * a row for each column of the table, of whole cache lines, and is right on and above its diagonal.
 */
typedef struct {
    double *values;
    int64_t n_matrices, stride;
} GramSums;

typedef struct {
    void (*add_products)(const Table *table, GramSums sums, int n_threads);
} GramKernels;

DECLARE_KERNELS(GramKernels, gram_kernels)
