/* Mean field in a deep Boltzmann machine.
 *
 * No weight joins two odd layers, nor two even ones. Given the visible units, which are layer 0,
 * the odd and the even hidden layers take turns to become
 *     mean = sigmoid(bias + the neighbours' means times the weights). */
#pragma once

#include "inference/api.h"

typedef struct {
    /* The hidden layers, in float32, each with the weights from the one below. */
    const PlainLayer *layers;
    int n_layers;
    const float **activities; /* stand in for a layer's means until it has its own */
    float tolerance;          /* a mean that has moved by less counts as settled */
    int max_sweeps;
    /* In its first turn the first layer takes gain * field + lean. NULL stands for zeros. */
    float gain;
    const float *lean;
} Problem;

/* Each array is NULL, or has room for all rows. */
typedef struct {
    float **means;    /* of each hidden layer */
    double *energies; /* the variational free energy, but for the term of the visible biases */
} Solution;

typedef struct {
    /* Solves the rows from start to stop. The outcome is that of `answer`. */
    int64_t (*solve)(const Problem *problem, const InputView *visible, int64_t start, int64_t stop,
                     Solution solution, int n_threads);
} MeanFieldKernels;

DECLARE_KERNELS(MeanFieldKernels, mean_field_kernels)
