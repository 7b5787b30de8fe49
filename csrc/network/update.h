/* One step of SGD with momentum, or of Adam, on a run of parameters whose gradient is at hand. */
#pragma once

#include <math.h>

#include "layer/real.h"
#include "network/api.h"

typedef struct {
    int method;
    bool fixes_biases;
    real rate, beta_1, beta_2, epsilon;
    real penalty, kept; /* the gradient gains penalty * weight; a weight is first scaled by kept */
    const double *input_penalties;
    int64_t to_moments; /* from a parameter to its first moment, and from there to its second */
} Step;

/* Update number `t`, counted from 1, on a batch of `n_rows`. */
static inline Step plan_step(const Optimizer *optimizer, double rate, int64_t t, int64_t n_rows,
                             int64_t to_moments)
{
    double kept = 1 - rate * optimizer->weight_decay;
    if (optimizer->method == ADAM) /* the moments started at 0 */
        rate *= sqrt(1 - pow(optimizer->beta_2, t)) / (1 - pow(optimizer->beta_1, t));
    return (Step){optimizer->method,
                  !optimizer->fit_intercept,
                  rate,
                  optimizer->beta_1,
                  optimizer->beta_2,
                  optimizer->epsilon,
                  optimizer->alpha / n_rows,
                  kept,
                  optimizer->input_penalties,
                  to_moments};
}

/* 1 / (sqrt(x) + epsilon). A root and a division would take longer than the gradient of a batch of
 * 50 rows; AVX-512's estimates are within 2^-14 each, which only nudges the size of a step. */
INLINE vreal inverse_root(vreal x, real epsilon)
{
#if VECTOR_BYTES == 64 && !defined(DOUBLE_PRECISION)
    return _mm512_rcp14_ps(x * _mm512_rsqrt14_ps(x + 1e-37f) + epsilon);
#else
    return 1 / (vsqrt(x) + epsilon);
#endif
}

INLINE void take_step(Step step, const real *gradients, real *parameters, int64_t n)
{
    real *firsts = parameters + step.to_moments, *seconds = firsts + step.to_moments;
    for (int64_t i = 0; i < n; i += REAL_LANES) {
        vreal parameter = vload(parameters + i), first = step.beta_1 * vload(firsts + i), move;
        vreal gradient = vload(gradients + i) + step.penalty * parameter;
        if (step.method == ADAM) {
            vreal second =
                step.beta_2 * vload(seconds + i) + (1 - step.beta_2) * gradient * gradient;
            first += (1 - step.beta_1) * gradient;
            move = -step.rate * first * inverse_root(second, step.epsilon);
            vstore(seconds + i, second);
        } else {
            first -= step.rate * gradient;
            move = step.method == NESTEROV ? step.beta_1 * first - step.rate * gradient : first;
        }
        vstore(firsts + i, first);
        vstore(parameters + i, step.kept * parameter + move);
    }
}
