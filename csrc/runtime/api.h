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
    /* Draws n values between -width / 2 and width / 2. */
    void (*fill_uniform)(float *values, int64_t n, float width, uint64_t key);
    /* Folds the rows from start to stop into the summary. */
    void (*summarize)(const RowView *rows, int64_t start, int64_t stop, Summary *summary,
                      int n_threads);
    double (*evaluate)(int function, double x, int single);
    void (*draw)(int kind, uint64_t key, uint64_t stream, uint64_t step, double *out, int64_t n);
    void (*philox)(uint32_t counter[4], uint64_t key);
} RuntimeKernels;

DECLARE_KERNELS(RuntimeKernels, runtime_kernels)
