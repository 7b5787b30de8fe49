#pragma once

#include "core/dispatch.h"
#include "layer/source.h"

typedef struct {
    /* Sets a bit for each 1 in the rows from start to stop. */
    void (*pack_bits)(const RowSource *source, int64_t start, int64_t stop, Bits out,
                      int n_threads);
    /* The other way: a byte of 0 or 1 for each of the n_columns of the rows `order`, or of the
     * first. */
    void (*unpack_bits)(Bits bits, const int64_t *order, int64_t n_rows, int64_t n_columns,
                        uint8_t *out, int n_threads);
    /* Adds the rows from start to stop, times their weights, to `sums`. */
    bool (*add_rows)(const RowSource *source, int64_t start, int64_t stop, const float *weights,
                     double *sums);
    /* Of the rows `order`: their variance along the widest axis, and along all axes together. */
    bool (*measure_variance)(const RowSource *source, const int64_t *order, int64_t n_rows,
                             double out[2]);
} LayerKernels;

DECLARE_KERNELS(LayerKernels, layer_kernels)
