/* Random points, and the choice among them by rejection. */
#pragma once

#include <math.h>

#include "core/random.h"
#include "variates/api.h"

enum { N_DIGITS = 52 };
static const double ROUNDING = 1 + 1e-12; /* an envelope may touch the density */

/* A plain store where it can be, which is faster than a masked one. */
INLINE void store_rest(double *to, vdouble x, int64_t n_left)
{
    if (n_left >= DOUBLE_LANES)
        vstore(to, x);
    else
        vstore_part(to, x, n_left);
}

static void fill_box(uint64_t key, const double *low, const double *high, Points points)
{
    Random random = open_streams(key, 0, 0);
    for (int64_t j = 0, n = points.n; j < points.n_dims; j++) {
        double start = low[j], length = high[j] - start, *to = points.values + j * n;
        for (int64_t i = 0; i < n; i += DOUBLE_LANES)
            store_rest(to + i, start + length * random_uniform_double(&random), n - i);
    }
}

static void fill_uniform(uint64_t key, double *numbers, int64_t n)
{
    fill_box(key, &(double){0}, &(double){1}, (Points){numbers, 1, n});
}

/* A pair of normals at a radius r has an independent angle, and exp(-r^2 / 2) is uniform. Moved to
 * another radius, its first coordinate follows Student's t (Bailey 1994). */
INLINE vdouble random_student(Random *random, double freedom)
{
    vdouble pair[2];
    random_normals_double(random, pair);
    vdouble share = (pair[0] * pair[0] + pair[1] * pair[1]) / freedom;
    return pair[0] * vsqrt((exp_double(share) - 1) / share);
}

/* Two vectors of draws. `falls` gains how far their log-densities lie below the peak. */
INLINE void draw_pair(Random *random, double freedom, vdouble draws[2], vdouble falls[2])
{
    if (freedom == INFINITY) {
        random_normals_double(random, draws);
        UNROLLED for (int k = 0; k < 2; k++) falls[k] += draws[k] * draws[k] / 2;
        return;
    }
    UNROLLED for (int k = 0; k < 2; k++)
    {
        draws[k] = random_student(random, freedom);
        falls[k] += (freedom + 1) / 2 * log_double(1 + draws[k] * draws[k] * (1 / freedom));
    }
}

static double log_peak_of(double freedom)
{
    double of_normal = -0.9189385332046727; /* -log(2 pi) / 2 */
    if (freedom == INFINITY)
        return of_normal;
    return of_normal + log(tgamma((freedom + 1) / 2) / tgamma(freedom / 2) / sqrt(freedom / 2));
}

static void fill_student(uint64_t key, double freedom, const double *centres, const double *scales,
                         Points points, double *densities)
{
    Random random = open_streams(key, 0, 0);
    double log_peak = points.n_dims * log_peak_of(freedom);
    for (int64_t j = 0; j < points.n_dims; j++)
        log_peak -= log(scales[j]);
    for (int64_t first = 0, n = points.n; first < n; first += 2 * DOUBLE_LANES) {
        vdouble draws[2], falls[2] = {{0}};
        int n_vectors = 1 + (first + DOUBLE_LANES < n);
        for (int64_t j = 0; j < points.n_dims; j++) {
            draw_pair(&random, freedom, draws, falls);
            for (int k = 0; k < n_vectors; k++) {
                int64_t i = first + k * DOUBLE_LANES;
                store_rest(points.values + j * n + i, centres[j] + scales[j] * draws[k], n - i);
            }
        }
        for (int k = 0; k < n_vectors; k++) {
            int64_t i = first + k * DOUBLE_LANES;
            vdouble logarithm = log_peak - falls[k], density = exp_double(logarithm);
            /* Where exp_double stops following, the caller must see that. */
            density = vselect(logarithm < -708, vsplat(0.0), density);
            store_rest(densities + i, vselect(logarithm > 708, vsplat((double)INFINITY), density),
                       n - i);
        }
    }
}

/* Each binary digit of a coordinate flips itself and some random lower ones (Matousek 1998), and
 * each copy then flips random digits of its own. In [1, 2), the low bits of a double are the digits
 * of its fraction. */
static void fill_sobol(uint64_t key, const double *sequence, const double *low, const double *high,
                       Points points)
{
    int64_t n = points.n / N_COPIES;
    for (int64_t j = 0; j < points.n_dims; j++) {
        uint64_t flips[ROUND_UP(N_COPIES + N_DIGITS, DOUBLE_LANES)], *of_digit = flips + N_COPIES;
        Random random = open_streams(key, 0, j);
        for (int k = 0; k < N_COPIES + N_DIGITS; k += DOUBLE_LANES) {
            vulong digits = (vulong)random_words(&random) >> (64 - N_DIGITS);
            memcpy(flips + k, &digits, sizeof digits);
        }
        double *copies = points.values + j * points.n;
        for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
            vdouble plain = {0};
            for (int lane = 0; lane < MIN(DOUBLE_LANES, n - i); lane++)
                plain[lane] = sequence[(i + lane) * points.n_dims + j];
            vulong digits = (vulong)(plain + 1), scrambled = (vulong)vsplat(1.0);
            uint64_t in_use = 0;
            for (int lane = 0; lane < DOUBLE_LANES; lane++)
                in_use |= digits[lane];
            for (int k = __builtin_ctzll(in_use); k < N_DIGITS; k++)
                scrambled ^=
                    -(digits >> k & 1) & (of_digit[k] >> (N_DIGITS - k) | (uint64_t)1 << k);
            store_rest(copies + i, (vdouble)scrambled, n - i);
        }
        double start = low[j], length = high[j] - start;
        for (int copy = N_COPIES - 1; copy >= 0; copy--)
            for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
                vdouble share = (vdouble)((vulong)vload_part(copies + i, n - i) ^ flips[copy]);
                store_rest(copies + copy * n + i, start + length * (share - (1 - 0x1p-53)), n - i);
            }
    }
}

INLINE vdouble envelope_at(double height, const double *densities, int64_t i, int64_t n)
{
    return height * (densities ? vload_part(densities + i, n - i) : vsplat(1.0));
}

static bool are_within(const double *values, int64_t n, double height, const double *densities)
{
    vlong within = ~(vlong){0};
    for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
        vdouble value = i + DOUBLE_LANES <= n ? vload(values + i) : vload_part(values + i, n - i);
        within &= (value >= 0) & (value <= ROUNDING * envelope_at(height, densities, i, n));
    }
    return !vless(vselect(within, vsplat(0.0), vsplat(-1.0)), vsplat(0.0));
}

static int64_t accept(uint64_t key, Points points, const double *values, double height,
                      const double *densities, double *rows, int64_t room)
{
    if (!are_within(values, points.n, height, densities))
        return -1;
    Random random = open_streams(key, 0, 0);
    int64_t n_accepted = 0;
    for (int64_t first = 0, n = points.n; first < n && n_accepted < room; first += 64) {
        uint64_t under = 0; /* a bit for each point */
        for (int64_t i = first; i < MIN(first + 64, n); i += DOUBLE_LANES) {
            vdouble level = random_uniform_double(&random) * envelope_at(height, densities, i, n);
            under |= (uint64_t)vless(level, vload_part(values + i, n - i)) << (i - first);
        }
        for (; under && n_accepted < room; under &= under - 1, n_accepted++) {
            const double *point = points.values + first + __builtin_ctzll(under);
            for (int64_t j = 0; j < points.n_dims; j++)
                *rows++ = point[j * n];
        }
    }
    return n_accepted;
}
