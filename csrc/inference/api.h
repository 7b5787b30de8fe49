/* What a trained network makes of rows, in float32 and float64. A `void *` points at reals of that
 * type.
 *
 * The rows and the weights are read where they lie, so a call has nothing to set up. Nor are they
 * checked beforehand: a value that is not finite shows in the fields that depend on it. */
#pragma once

#include <stdbool.h>

#include "core/dispatch.h"
#include "core/rows.h"
#include "network/units.h"

/* Rows, read as (x - shift) * scale. Dense ones have a stride of 1 in one of their directions. */
typedef struct {
    RowView rows;
    int64_t column_stride;
    const double *shift, *scale; /* both NULL, or shift alone, where they would change nothing */
} InputView;

/* A layer as the user holds it. Its weights are inputs by units, unless they are `transposed`,
 * which those under CSR rows must not be. Only the top layer may be a softmax. The first may be of
 * PRODUCTS, which has no weights: see products.h. */
typedef struct {
    int64_t n_inputs, n_units;
    const void *weights, *biases;
    int activation;
    bool transposed;
} PlainLayer;

/* What is wanted of the top layer, for each row. */
enum {
    OUTPUTS,       /* a real for each unit */
    TARGETS,       /* the same in float64, with a scaling undone */
    PROBABILITIES, /* float64 outputs that add up to 1; a lone unit has two, for off and on */
    WINNERS,       /* the int64 number of the largest field; of a lone one, whether it is over 0 */
    ERRORS,        /* the float64 squared distance from the inputs, in the rows' own units */
};

typedef struct {
    int kind;
    void *values;
    const double *shift, *scale; /* of TARGETS */
} Answers;

enum { ALL_ANSWERED = -1, OUT_OF_MEMORY = -2 };

typedef struct {
    /* Answers the rows from start to stop. Returns one of the above or, if a field is not finite,
     * the first row of a block in which that happened. */
    int64_t (*answer)(const PlainLayer *layers, int n_layers, const InputView *inputs,
                      int64_t start, int64_t stop, Answers answers, int n_threads);
    bool (*all_equal)(const double *values, int64_t n, double value);
} InferenceKernels;

DECLARE_KERNELS(InferenceKernels, inference_kernels_float)
DECLARE_KERNELS(InferenceKernels, inference_kernels_double)
