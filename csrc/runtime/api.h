/* What every model needs from C: a look over its input, and the shared vector functions, which are
 * exported so that they can be tested on their own. */
#pragma once

#include <stdbool.h>

#include "core/dispatch.h"
#include "core/rows.h"

/* Of the stored values. The extremes pass over NaN. */
typedef struct {
    double low, high;
    int64_t n_nan, n_zeros, n_ones, n_minus_ones;
} Summary;

enum { COLUMN_WEIGHT, COLUMN_SUM, COLUMN_SQUARES, COLUMN_LOW, COLUMN_HIGH, N_COLUMN_STATISTICS };
enum { FUNCTION_EXP, FUNCTION_LOG, FUNCTION_SIGMOID, FUNCTION_SOFTPLUS };
enum { DRAW_WORDS, DRAW_UNIFORM, DRAW_NORMAL, DRAW_UNIFORM_DOUBLE, DRAW_NORMAL_DOUBLE };

typedef struct {
    /* Copies a dense matrix whose rows and columns lie so many bytes apart into whole rows. */
    void (*copy_rows)(const RowView *rows, int64_t row_bytes, int64_t column_bytes, void *out,
                      int n_threads);
    /* Whether CSR rows keep within `n_stored` values, and their columns are in range and rise. */
    bool (*is_canonical)(const RowView *rows, int64_t n_stored);
    /* Of n floats or, if `wide`, doubles. It is NaN if one of them is not finite. */
    double (*largest_magnitude)(const void *values, int64_t n, bool wide);
    /* Puts each of `n_lists` runs of n numbers into an order of its own. */
    void (*shuffle)(int64_t *numbers, int64_t n_lists, int64_t n, uint64_t key, uint64_t step);
    /* Both fold the rows from start to stop into what they are given. */
    void (*summarize)(const RowView *rows, int64_t start, int64_t stop, Summary *summary,
                      int n_threads);
    void (*sum_columns)(const RowView *rows, int64_t start, int64_t stop, const double *weights,
                        const double *centres, double *statistics);
    double (*evaluate)(int function, double x, int single);
    void (*draw)(int kind, uint64_t key, uint64_t stream, uint64_t step, double *out, int64_t n);
    void (*philox)(uint32_t counter[4], uint64_t key);
} RuntimeKernels;

DECLARE_KERNELS(RuntimeKernels, runtime_kernels)
