/* The products that least squares needs. */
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

/* The matrix diag(roots) (X - means) diag(scale) of CSR rows, as `scaled` - roots centres'. */
typedef struct {
    const RowView *scaled; /* of doubles */
    const double *roots, *centres;
} SparseMatrix;

enum { N_SHARES = 2 }; /* of the rows: always so many, so that no sum depends on the threads */

typedef struct {
    void (*add_products)(const Table *table, GramSums sums, int n_threads);
    /* In one pass over A: u = A v - factor u, and then w = A' u. `w` has room for each share. */
    void (*multiply_twice)(const SparseMatrix *A, const double *v, double factor, double *u,
                           double *w, int n_threads);
} GramKernels;

DECLARE_KERNELS(GramKernels, gram_kernels)
