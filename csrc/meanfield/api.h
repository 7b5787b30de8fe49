/* Mean field in a deep Boltzmann machine.
 *
 * Its layers form two sides, with no weight inside either: the odd layers, and the even ones with
 * the visible layer. Given the visible units, the hidden units of the sides take turns to become
 *     mean = sigmoid(bias + the other side's means times the weights). */
#pragma once

#include "core/dispatch.h"
#include "layer/source.h"

typedef struct {
    int64_t n_visible, n_even, n_odd; /* n_even counts hidden units only */
    const float *weights;             /* the visible and then the even units, by the odd ones */
    const float *even_bias, *odd_bias;
    const float *guess; /* the field from the even units, until they have means of their own */
    float tolerance;    /* a mean that has moved by less counts as settled */
    int max_sweeps;
} Problem;

typedef struct Solver Solver;

typedef struct {
    /* Packs the weights. Returns NULL if memory ran out. */
    Solver *(*open)(const Problem *problem, int n_threads);
    /* The means for the rows from start to stop, into the first rows of `even` and `odd`. Returns
     * false if memory ran out. */
    bool (*solve)(const Solver *solver, const RowSource *visible, int64_t start, int64_t stop,
                  float *even, float *odd, int n_threads);
    void (*close)(Solver *solver);
} MeanFieldKernels;

DECLARE_KERNELS(MeanFieldKernels, mean_field_kernels)
