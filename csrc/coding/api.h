/* Between the user's terms and -1/+1 spins. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

typedef struct {
    /* Codes 1 as up, `off` as down and all else as 0. The values are int8, float or double, as
     * their `size` tells. False if there is any other value, but for an allowed NaN. */
    bool (*to_spins)(const void *values, int size, int64_t n, int off, bool allow_nan,
                     int8_t *spins);
    void (*from_spins)(const int8_t *spins, int64_t n, int off, float *values);
    /* Turns a dense Q into the couplings of spins, in place, with their biases. Returns the offset.
     */
    double (*from_qubo)(double *matrix, int64_t n, double *biases);
    /* Adds each of `n_draws` rows of n spins to `sums`. */
    void (*add_draws)(const int8_t *draws, int64_t n_draws, int64_t n, int32_t *sums);
} CodingKernels;

DECLARE_KERNELS(CodingKernels, coding_kernels)
