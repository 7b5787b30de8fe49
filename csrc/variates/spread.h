/* The mean and spread of values that come in blocks. */
#pragma once

#include <float.h>
#include <math.h>

#include "core/simd.h"
#include "variates/api.h"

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

/* Chan, Golub and LeVeque (1979). */
static Spread add_to_spread(Spread earlier, int64_t n_earlier, const double *values, int64_t n)
{
    Spread block = measure_spread(values, n);
    double step = block.mean - earlier.mean, share = (double)n / (n_earlier + n);
    return (Spread){earlier.mean + step * share,
                    hypot(hypot(earlier.norm, block.norm), step * sqrt(n_earlier * share)),
                    MAX(earlier.largest, block.largest)};
}
