/* How Boltzmann machines and Hopfield networks learn from rows of -1/+1 spins. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

/* A step of Boltzmann learning. */
typedef struct {
    int64_t n_units;
    const double *gaps; /* the moments of the clamped phase, less those of the free phase */
    const double *centres;
    double rate, penalty;
} Step;

typedef struct {
    /* Adds `factor` times the mean of s_i s_j to a square matrix. Its last row and column are those
     * of one more unit, which is always up, and so hold the means. False if out of memory. */
    bool (*add_moments)(const int8_t *spins, int64_t n_states, int64_t n_units, double factor,
                        double *moments, int n_threads);
    /* Returns the most that a weight moved, or a bias for each unit. */
    double (*take_step)(const Step *step, const double *weights, const double *biases,
                        double *new_weights, double *new_biases);
    /* Row k of V is (x / (2 growth^k) - fields[k] - A x) / (n_units growth), for row k of X as x. A
     * is X'V + V'X over the rows before k, less its diagonal. NULL stands for fields of 0. */
    void (*storkey_terms)(const double *X, const double *fields, int64_t n_patterns,
                          int64_t n_units, double growth, double *V);
    /* Inverts a positive semidefinite matrix in place. Returns its condition number, or infinity.
     */
    double (*invert)(double *matrix, int64_t n);
} UpdateKernels;

DECLARE_KERNELS(UpdateKernels, update_kernels)

/* The pseudo-likelihood. A unit's loss is -log logistic(2 s f), with f = biases + weights s. */
typedef struct {
    const int8_t *spins;
    const double *weights, *biases;
    int64_t n_states, n_units;
    double *losses; /* a row for each panel of units: their summed losses in each state */
    /* With `shares`, the slopes of the losses times those are added to `slopes`: for each part of
     * the states, a row for each row of the weights and one for the biases. */
    const double *shares;
    double *slopes;
    int64_t n_parts;
} Conditionals;

/* spins @ matrix, which replaces `out` or `adds` to it. */
typedef struct {
    const int8_t *spins;
    const double *matrix;
    int64_t n_states, n_units, n_columns;
    double *out;
    bool adds;
} SignedProduct;

enum { MAX_HIDDEN = 16 };

/* These give false if memory ran out. */
typedef struct {
    int panel; /* units */
    bool (*conditionals)(const Conditionals *job, int n_threads);
    bool (*signed_product)(const SignedProduct *job, int n_threads);
    /* Of each row of fields f, the logarithm of the sum of exp(log_terms[k] + f.s) over the states
     * s of 1 to MAX_HIDDEN units. In state k, unit i is up if bit i of k is set. */
    bool (*hidden_sums)(const double *fields, int64_t n_rows, int n_hidden, const double *log_terms,
                        double *out, int n_threads);
} SumKernels;

DECLARE_KERNELS(SumKernels, sum_kernels)
