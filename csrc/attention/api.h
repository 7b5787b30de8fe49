/* The update of a modern Hopfield memory: x <- the mean of the patterns p, weighted by the softmax
 * of beta times a score. The score is -|x - p|^2 / 2, or x.p. NaN in x is left out of it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

/* The matrices hold floats or doubles, as the table of kernels does, with no gaps between rows. */
typedef struct {
    const void *patterns;
    int64_t n_patterns, n_features;
    double beta;
    bool is_dot;
} Memory;

typedef struct {
    const void *states;
    const int64_t *rows; /* those to update; the other arrays are indexed like the states */
    int64_t n_rows;
    double tol;
    void *updated;        /* may be the states themselves; or NULL */
    double *soft_maxima;  /* logsumexp(beta score) / beta, unless states are `updated` */
    int64_t *winners;     /* the pattern of the highest score */
    uint8_t *has_settled; /* the move was under tol / sqrt(beta), or no other will follow */
} Probes;

typedef struct {
    /* False if memory ran out. */
    bool (*attend)(const Memory *memory, const Probes *probes, int n_threads);
} AttentionKernels;

DECLARE_KERNELS(AttentionKernels, attention_kernels_float)
DECLARE_KERNELS(AttentionKernels, attention_kernels_double)
