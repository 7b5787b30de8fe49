/* The mixing diagnostics of Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
 *
 * Each half of a chain counts as a chain of its own, so that a drift shows as a disagreement. The
 * halves of one dimension lie as (draw, chain): a lag is then one offset, however many and however
 * short the chains are. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

/* Whole chains, with strides in values. */
typedef struct {
    const double *values;
    int64_t n_chains, n_draws, n_dims;
    int64_t chain_stride, draw_stride, dim_stride;
} Draws;

/* Within the half chains; and of the distribution, which adds the variance of their means. */
typedef struct {
    double within, total;
} Variances;

/* Half chains, each less its mean. */
typedef struct {
    int64_t n_dims, n_draws, n_chains;
    double *values;       /* dims x draws x chains */
    Variances *variances; /* per dim */
} Halves;

/* Chains that are watched. A row of `width` floats is padded with zeros to a multiple of 16. */
enum { N_AXES = 3 };
typedef struct {
    int64_t n_rows, n_units, width;
    const float *axes; /* N_AXES x width */
    float *totals;     /* rows x width */
} Watch;

typedef struct {
    /* Fills `halves` with the draws. With `quantiles`, each draw is replaced by
     * `quantiles[first + last]`, where its equals have those places in the order of its dimension;
     * `r_hats` is then filled too, unless it is NULL. */
    void (*split)(Draws draws, const double *quantiles, Halves halves, double *r_hats,
                  double *scratch, int n_threads);
    /* `lagged_sums` is dims x draws: the sums of x[t] x[t + lag]. If it is NULL they are worked out
     * as needed, and a size that would take too many of them is NaN. */
    void (*effective_sizes)(Halves halves, const double *lagged_sums, double *sizes, int n_threads);
    /* Adds some `rows` of bits or floats to the totals, and writes their places along the axes. */
    void (*look)(Watch watch, const void *states, int64_t row_bytes, bool packed,
                 const int64_t *rows, double *places);
} MixingKernels;

DECLARE_KERNELS(MixingKernels, mixing_kernels)

/* The words of scratch that each thread of `split` takes. */
static inline int64_t scratch_words(Halves halves, bool ranked)
{
    return halves.n_chains + ranked * (7 * halves.n_chains * halves.n_draws + 1);
}
