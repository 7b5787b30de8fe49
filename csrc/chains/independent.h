/* Independent draws: uniform numbers, and the mean and spread of what they led to. */
#pragma once

#include <float.h>
#include <math.h>

#include "chains/api.h"
#include "core/random.h"

static void fill_uniform(uint64_t key, double *numbers, int64_t n)
{
    Random random = open_streams(key, 0, 0);
    for (int64_t i = 0; i < n; i += DOUBLE_LANES)
        vstore_part(numbers + i, random_uniform_double(&random), n - i);
}

/* Values i and on, less `origin`; past the end, zeros. */
INLINE vdouble offsets_at(const double *values, int64_t i, int64_t n, double origin)
{
    if (i + DOUBLE_LANES <= n)
        return vload(values + i) - origin;
    return vblend((1u << (n - i)) - 1, vload_part(values + i, n - i) - origin, vsplat(0.0));
}

INLINE double largest_lane(vdouble x)
{
    double largest = x[0];
    for (int lane = 1; lane < DOUBLE_LANES; lane++)
        largest = MAX(largest, x[lane]);
    return largest;
}

/* Measured from the first, equal values have exactly their own mean and no spread. Deviations are
 * scaled before they are squared, so any size will do. */
static Spread measure_spread(const double *values, int64_t n)
{
    vdouble sum = {0}, low = {0}, high = {0}, squares = {0};
    for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
        vdouble offsets = offsets_at(values, i, n, values[0]);
        sum += offsets;
        low = vmin(low, offsets);
        high = vmax(high, offsets);
    }
    double shift = vsum(sum) / n, mean = values[0] + shift;
    double largest = largest_lane(vmax(high - shift, shift - low));
    double scale = 1 / MAX(largest, DBL_MIN);
    for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
        vdouble deviations = offsets_at(values, i, n, mean) * scale;
        squares += deviations * deviations;
    }
    return (Spread){mean, largest * sqrt(vsum(squares)), largest};
}
