#pragma once

#include "core/dispatch.h"
#include "layer/source.h"

typedef struct {
    /* Sets a bit for each value that is not 0, in the rows from start to stop. */
    bool (*pack_bits)(const RowSource *source, int64_t start, int64_t stop, Bits out,
                      int n_threads);
    /* Adds the rows from start to stop, times their weights, to `sums`. */
    bool (*add_rows)(const RowSource *source, int64_t start, int64_t stop, const float *weights,
                     double *sums);
} LayerKernels;

DECLARE_KERNELS(LayerKernels, layer_kernels)
