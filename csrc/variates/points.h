/* Random points, and the choice among them by rejection. */
#pragma once

#include <math.h>

#include "core/random.h"
#include "core/threads.h"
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
        int64_t i = 0;
        for (; i + DOUBLE_LANES <= n; i += DOUBLE_LANES)
            vstore(to + i, start + length * random_uniform_double(&random));
        if (i < n)
            vstore_part(to + i, start + length * random_uniform_double(&random), n - i);
    }
}

static void fill_uniform(uint64_t key, double *numbers, int64_t n)
{
    fill_box(key, &(double){0}, &(double){1}, (Points){numbers, 1, n});
}

/* Student's t by Bailey (1994): one coordinate of Box and Muller's pair, at another radius. Each
 * loop is short, so that the long latencies of its turns overlap. */
INLINE void draw_student(Random *random, double freedom, vdouble *x, int64_t n)
{
    for (int64_t k = 0; k < n; k++)
        x[k] = log_double(random_uniform_double(random));
    for (int64_t k = 0; k < n; k++)
        x[k] = exp_double(-2 / freedom * x[k]);
    for (int64_t k = 0; k < n; k++) {
        vdouble pair[2];
        turn_double(vsqrt(freedom * (x[k] - 1)), random_uniform_double(random), pair);
        x[k] = pair[0];
    }
}

static double log_peak_of(double freedom)
{
    double of_normal = -0.9189385332046727; /* -log(2 pi) / 2 */
    if (freedom == INFINITY)
        return of_normal;
    return of_normal + log(tgamma((freedom + 1) / 2) / tgamma(freedom / 2) / sqrt(freedom / 2));
}

enum { LONGEST_RUN = 128 }; /* of points that share their random streams */

static void fill_run(uint64_t key, Bell bell, double log_peak, Points points, Range run,
                     double *densities)
{
    enum { ROOM = LONGEST_RUN / DOUBLE_LANES };
    const int64_t length = run.stop - run.start, n = CEIL_DIV(length, DOUBLE_LANES);
    const double freedom = bell.freedom;
    Random random = open_streams(key, 0, run.start);
    vdouble x[ROOM], logs[ROOM], products[ROOM];
    for (int64_t k = 0; k < n; k++)
        logs[k] = vsplat(log_peak), products[k] = vsplat(1.0);
    for (int64_t j = 0; j < points.n_dims; j++) {
        if (freedom == INFINITY) {
            for (int64_t k = 0; k < n; k += 2)
                random_normals_double(&random, x + k);
            for (int64_t k = 0; k < n; k++)
                logs[k] -= x[k] * x[k] / 2;
        } else {
            draw_student(&random, freedom, x, n);
            for (int64_t k = 0; k < n; k++)
                products[k] *= 1 + x[k] * x[k] * (1 / freedom);
            /* Four factors, each under 2^213, share a logarithm. */
            for (int64_t k = 0; k < n && (j % 4 == 3 || j + 1 == points.n_dims); k++)
                logs[k] -= (freedom + 1) / 2 * log_double(products[k]), products[k] = vsplat(1.0);
        }
        double centre = bell.centres[j], scale = bell.scales[j],
               *to = points.values + j * points.n + run.start;
        for (int64_t i = 0; i < length; i += DOUBLE_LANES)
            store_rest(to + i, centre + scale * x[i / DOUBLE_LANES], length - i);
    }
    for (int64_t i = 0; i < length; i += DOUBLE_LANES) {
        vdouble logarithm = logs[i / DOUBLE_LANES], density = exp_double(logarithm);
        /* Where exp_double stops following, the caller must see that. */
        density = vselect(logarithm < -708, vsplat(0.0), density);
        store_rest(densities + run.start + i,
                   vselect(logarithm > 708, vsplat((double)INFINITY), density), length - i);
    }
}

static void fill_runs(uint64_t key, Bell bell, double log_peak, Points points, double *densities)
{
    int64_t length = MIN(LONGEST_RUN, ROUND_UP(CEIL_DIV(points.n, 8), 16));
    Range runs = my_share(CEIL_DIV(points.n, length));
    for (int64_t start = runs.start * length; start < runs.stop * length; start += length)
        fill_run(key, bell, log_peak, points, (Range){start, MIN(start + length, points.n)},
                 densities);
}

static void fill_student(uint64_t key, Bell bell, Points points, double *densities, int n_threads)
{
    double log_peak = points.n_dims * log_peak_of(bell.freedom);
    for (int64_t j = 0; j < points.n_dims; j++)
        log_peak -= log(bell.scales[j]);
    ON_THREADS(n_threads, fill_runs(key, bell, log_peak, points, densities));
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

/* A bit for each of up to 64 points, which tells if it is accepted. `within` loses the lanes in
 * which a value is not between 0 and the envelope. */
INLINE uint64_t judge(Random *random, const double *values, double height, const double *densities,
                      int64_t n, vlong *within)
{
    uint64_t under = 0;
    for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
        vdouble value = vload_part(values + i, n - i);
        vdouble envelope = height * (densities ? vload_part(densities + i, n - i) : vsplat(1.0));
        *within &= (value >= 0) & (value <= ROUNDING * envelope);
        if (random)
            under |= (uint64_t)vless(random_uniform_double(random) * envelope, value) << i;
    }
    return under;
}

static int64_t accept(uint64_t key, Points points, const double *values, double height,
                      const double *densities, double *rows, int64_t room)
{
    Random random = open_streams(key, 0, 0);
    vlong within = ~(vlong){0};
    int64_t n_accepted = 0, first = 0, n = points.n;
    for (; first < n && n_accepted < room; first += 64) {
        const double *envelope = densities ? densities + first : NULL;
        uint64_t under =
            n - first >= 64 && !densities
                ? judge(&random, values + first, height, NULL, 64, &within)
                : judge(&random, values + first, height, envelope, MIN(64, n - first), &within);
        for (; under && n_accepted < room; under &= under - 1, n_accepted++) {
            const double *point = points.values + first + __builtin_ctzll(under);
            *rows++ = *point;
            for (int64_t j = 1; __builtin_expect(j < points.n_dims, 0); j++)
                *rows++ = point[j * n];
        }
    }
    if (first < n) /* the envelope is tested at the points that are not needed, too */
        judge(NULL, values + first, height, densities ? densities + first : NULL, n - first,
              &within);
    return vless(vselect(within, vsplat(0.0), vsplat(-1.0)), vsplat(0.0)) ? -1 : n_accepted;
}
