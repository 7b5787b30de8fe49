/* What a unit makes of its field. */
#pragma once

#include "layer/real.h"
#include "network/units.h"

typedef struct {
    vreal value, slope;
} Response;

/* NaN passes through each of these, so that it reaches the loss. */
INLINE Response respond(int activation, vreal field)
{
    const vreal zero = {0}, one = vsplat((real)1);
    vreal value;
    switch (activation) {
    case LOGISTIC: value = vsigmoid(field); return (Response){value, value * (1 - value)};
    case TANH: value = 2 * vsigmoid(2 * field) - 1; return (Response){value, 1 - value * value};
    case RELU: return (Response){vmax(zero, field), vselect(field > 0, one, zero)};
    case GAUSSIAN: value = vexp(-field * field); return (Response){value, -2 * field * value};
    case STEP: return (Response){vselect(field > 0, one, zero) + 0 * field, zero};
    default: return (Response){field, one};
    }
}

/* x in its first n lanes, for any n > 0, and `rest` in the others. */
INLINE vreal first_lanes(vreal x, int64_t n, real rest)
{
    return n >= REAL_LANES ? x : vblend((1u << n) - 1, x, vsplat(rest));
}

/* Turns a padded row of fields into probabilities. The sum of exp(field) is the result times
 * exp(*top). */
static inline real softmax(real *row, int64_t n, real *top)
{
    real largest = row[0];
    for (int64_t j = 1; j < n; j++)
        largest = MAX(largest, row[j]);
    vreal sums = {0};
    for (int64_t j = 0; j < n; j += REAL_LANES) {
        vreal weight = first_lanes(vexp(vload(row + j) - largest), n - j, 0);
        vstore(row + j, weight);
        sums += weight;
    }
    real sum = vsum(sums);
    for (int64_t j = 0; j < n; j += REAL_LANES)
        vstore(row + j, vload(row + j) * (1 / sum));
    *top = largest;
    return sum;
}
