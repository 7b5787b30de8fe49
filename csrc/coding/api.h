/* Between the user's terms and -1/+1 spins. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

enum { SHORT_ROW = 16 };

typedef struct {
    /* Codes 1 as up, `off` as down and NaN as 0. The values are int8, float or double, as
     * their `size` tells. False if there is any other value, but for an allowed NaN. */
    bool (*to_spins)(const void *values, int size, int64_t n, int off, bool allow_nan,
                     int8_t *spins);
    void (*transpose)(const int8_t *spins, int64_t n_rows, int64_t n_columns, int8_t *out);
    void (*from_spins)(const int8_t *spins, int64_t n, int off, float *values);
    /* out <- factor (M + M'), which may be M. False if the sum of its squares overflows. */
    bool (*symmetrize)(const double *matrix, int64_t n, double factor, double *out, int n_threads);
    /* Turns a dense Q into the couplings of spins and their biases. Returns the offset. */
    double (*from_qubo)(const double *Q, int64_t n, double *J, double *biases, int n_threads);
    /* Gives each state of up to SHORT_ROW spins its row of `table`, of `size` <= SHORT_ROW bytes. A
     * state's number has bit i set if its spin i is up. */
    void (*look_up)(const int8_t *spins, int64_t n_states, int n, const char *table, int size,
                    char *out);
    /* Adds each of `n_draws` rows of n spins to `sums`. */
    void (*add_draws)(const int8_t *draws, int64_t n_draws, int64_t n, int32_t *sums);
} CodingKernels;

DECLARE_KERNELS(CodingKernels, coding_kernels)
