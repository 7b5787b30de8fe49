/* Unit types. A unit with state x and field f has the weight exp(f x) times its own measure:
 *
 *     BINARY        x is 0 or 1
 *     CATEGORICAL   exactly one unit of each site is 1, and the others are 0
 *     GAUSSIAN      exp(-x^2 / 2) on the line
 *     RECTIFIED     exp(-x^2 / 2) on x >= 0
 *
 * A type is its log-normaliser and its mean, here, and its draw, in draws.h. */
#pragma once

#include <math.h>

#include "layer/real.h"
#include "rbm/api.h"

#define ROOT_TWO_PI 2.5066282746310007
#define LOG_ROOT_TWO_PI 0.9189385332046728

INLINE bool is_discrete(Units units) { return units.kind <= CATEGORICAL; }

INLINE int64_t count_categories(Units units) { return units.n_units / units.n_sites; }

/* The lanes of the vector at unit `first` that are units, not padding. */
INLINE uint32_t real_units(int64_t first, int64_t n_units)
{
    return (1u << MIN(REAL_LANES, n_units - first)) - 1;
}

/* Runs the statement with `kind` a constant. Not for categorical units, which work by the site. */
#define WITH_KIND(units, ...)                                                                      \
    do {                                                                                           \
        switch ((units).kind) {                                                                    \
        case BINARY: {                                                                             \
            const int kind = BINARY;                                                               \
            __VA_ARGS__;                                                                           \
        } break;                                                                                   \
        case RECTIFIED: {                                                                          \
            const int kind = RECTIFIED;                                                            \
            __VA_ARGS__;                                                                           \
        } break;                                                                                   \
        default: {                                                                                 \
            const int kind = GAUSSIAN;                                                             \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        }                                                                                          \
    } while (0)

/* The normal tail beyond x >= 0 over the density at x. Times x + 4 it is smooth in
 * t = (x - 4) / (x + 4), and this is the Chebyshev series of that product. */
INLINE vreal mills_ratio(vreal x)
{
    static const double series[] = {
        2.4325604285150404,      -1.8842545745794834,     0.5569566490963817,
        -0.12161597214420457,    0.017360708143727772,    -0.0008036212007299657,
        -0.0002520349348054353,  4.7383719270581175e-05,  2.5325891365988257e-06,
        -1.5404069839913e-06,    -8.474960630061696e-09,  5.185338601094672e-08,
        -2.8281293276602497e-10, -1.9486566378891076e-09, -2.491945496827567e-11,
        7.957248719448846e-11,   4.618414179155219e-12,   -3.290856124224385e-12,
        -4.36538404380973e-13,   1.2300711839232774e-13,  3.2414173582086784e-14};
    vreal inverse = 1 / (x + 4), t = (x - 4) * inverse, sum = {0}, last = {0};
    UNROLLED for (int k = sizeof(real) == 4 ? 9 : 20; k > 0; k--)
    {
        vreal next = 2 * t * sum - last + (real)series[k];
        last = sum;
        sum = next;
    }
    return (t * sum - last + (real)series[0]) * inverse;
}

/* The normaliser of a rectified unit times `decay`, which is exp(-max(f, 0)^2 / 2). */
INLINE vreal rectified_mass(vreal field, vreal *decay)
{
    vreal positive = vmin(vsplat((real)12), vmax((vreal){0}, field));
    vreal tail = mills_ratio(vabs(field));
    *decay = vexp(positive * positive / -2);
    return vblend(vless((vreal){0}, field), (real)ROOT_TWO_PI - tail * *decay, tail);
}

INLINE vreal continuous_log_normalizer(int kind, vreal field)
{
    if (kind == GAUSSIAN)
        return field * field / 2 + (real)LOG_ROOT_TWO_PI;
    vreal decay, positive = vmax((vreal){0}, field);
    return positive * positive / 2 + vlog(rectified_mass(field, &decay));
}

INLINE vreal unit_mean(int kind, vreal field)
{
    if (kind == BINARY)
        return vsigmoid(field);
    if (kind == GAUSSIAN)
        return field;
    vreal decay, mass = rectified_mass(field, &decay);
    return vmax((vreal){0}, field + decay / mass);
}

/* For a vector of sites from `site`: each category's field less the site's largest, which is
 * returned. Lanes past the last site repeat other fields, or are 0. */
INLINE vreal load_categories(Units units, const real *fields, int64_t site, vreal *lags)
{
    int64_t n = count_categories(units);
    vreal peak = vsplat((real)-INFINITY);
    for (int64_t q = 0, at = site; q < n; q++, at += units.n_sites)
        peak = vmax(peak, lags[q] = at + REAL_LANES <= units.n_units
                                        ? vload(fields + at)
                                        : vload_part(fields + at, units.n_units - at));
    for (int64_t q = 0; q < n; q++)
        lags[q] = vmax(lags[q] - peak, vsplat((real)-60));
    return peak;
}

/* Replaces each of them by its exponential, and returns their sum. */
INLINE vreal weigh_categories(Units units, vreal *lags)
{
    vreal total = {0};
    for (int64_t q = 0; q < count_categories(units); q++)
        total += lags[q] = vexp(lags[q]);
    return total;
}

/* Turns a row of categorical fields into their means. */
static inline void category_means(Units units, real *fields)
{
    vreal weights[count_categories(units)];
    for (int64_t site = 0; site < units.n_sites; site += REAL_LANES) {
        load_categories(units, fields, site, weights);
        vreal share = 1 / weigh_categories(units, weights);
        for (int64_t q = 0, at = site; at < units.n_units; q++, at += units.n_sites)
            vstore_part(fields + at, weights[q] * share, units.n_sites - site);
    }
}

/* Sums the softplus of at most 64 vectors with one logarithm: that of the product of 1 + e^-|f|.
 * The product is kept less its 1, so that small terms keep their digits. */
INLINE vreal sum_softplus(const real *fields, int64_t n)
{
    vreal zero = {0}, sum = zero, excess = zero;
    for (int64_t j = 0; j < n; j += REAL_LANES) {
        vreal field = vblend(real_units(j, n), vload(fields + j), vsplat((real)-INFINITY));
        vreal term = vblend(real_units(j, n), vexp(-vmin(vsplat((real)300), vabs(field))), zero);
        sum += vmax(zero, field);
        excess += term + term * excess;
    }
    vreal product = 1 + excess;
    return sum + vlog(product) + (excess - (product - 1)) / product;
}

/* The sum of the log-normalisers of a padded row of fields. */
static inline real log_normalizers(Units units, const real *fields)
{
    vreal sum = {0}, zero = {0};
    if (units.kind == CATEGORICAL)
        for (int64_t site = 0; site < units.n_sites; site += REAL_LANES) {
            vreal weights[count_categories(units)];
            vreal peak = load_categories(units, fields, site, weights);
            vreal total = weigh_categories(units, weights);
            sum += vblend(real_units(site, units.n_sites), peak + vlog(total), zero);
        }
    else if (units.kind == BINARY)
        for (int64_t j = 0; j < units.n_units; j += 64 * REAL_LANES)
            sum += sum_softplus(fields + j, MIN(64 * REAL_LANES, units.n_units - j));
    else
        WITH_KIND(units, for (int64_t j = 0; j < units.n_units; j += REAL_LANES) sum +=
                         vblend(real_units(j, units.n_units),
                                continuous_log_normalizer(kind, vload(fields + j)), zero));
    return vsum(sum);
}
