/* The mean and spread of values that come in blocks. */
#pragma once

#include <float.h>
#include <math.h>

#include "core/simd.h"
#include "variates/api.h"

enum { N_SUMS = 4, RUN = N_SUMS * DOUBLE_LANES }; /* so that no sum waits for the last term */

INLINE double total_of(const vdouble sums[N_SUMS])
{
    return vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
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
    const int64_t n_whole = n / RUN * RUN;
    const double origin = values[0];
    vdouble sums[N_SUMS] = {{0}}, squares[N_SUMS] = {{0}}, low = {0}, high = {0};
    for (int64_t i = 0; i < n_whole; i += RUN) {
        vdouble x[N_SUMS];
        UNROLLED for (int k = 0; k < N_SUMS; k++) sums[k] += x[k] =
            vload(values + i + k * DOUBLE_LANES) - origin;
        low = vmin(low, vmin(vmin(x[0], x[1]), vmin(x[2], x[3])));
        high = vmax(high, vmax(vmax(x[0], x[1]), vmax(x[2], x[3])));
    }
    for (int64_t i = n_whole; i < n; i += DOUBLE_LANES) {
        vdouble offsets = offsets_at(values, i, n, origin);
        sums[0] += offsets;
        low = vmin(low, offsets);
        high = vmax(high, offsets);
    }
    double shift = total_of(sums) / n, mean = origin + shift;
    double largest = largest_lane(vmax(high - shift, shift - low));
    double scale = 1 / MAX(largest, DBL_MIN);
    for (int64_t i = 0; i < n_whole; i += RUN)
        UNROLLED for (int k = 0; k < N_SUMS; k++)
        {
            vdouble deviations = (vload(values + i + k * DOUBLE_LANES) - mean) * scale;
            squares[k] += deviations * deviations;
        }
    for (int64_t i = n_whole; i < n; i += DOUBLE_LANES) {
        vdouble deviations = offsets_at(values, i, n, mean) * scale;
        squares[0] += deviations * deviations;
    }
    return (Spread){mean, largest * sqrt(total_of(squares)), largest};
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

static bool sum_copies(const double *values, int64_t n, double origin, double *sums)
{
    for (int copy = 0; copy < N_COPIES; copy++) {
        vdouble parts[N_SUMS] = {{0}};
        for (int64_t i = 0; i < n; i += RUN)
            UNROLLED for (int k = 0; k < N_SUMS; k++) if (i + k * DOUBLE_LANES < n) parts[k] +=
                offsets_at(values + copy * n, i + k * DOUBLE_LANES, n, origin);
        sums[copy] = total_of(parts);
    }
    int64_t n_equal = 0;
    for (int64_t i = 0; i < (N_COPIES - 1) * n; i++)
        n_equal += values[i] == values[i + n];
    return n_equal;
}
