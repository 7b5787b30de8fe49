/* Distances in float64, straight from their definitions, over the features that a row has. */
#pragma once

#include <math.h>

#include "core/threads.h"
#include "winner/frame.h"

INLINE void add_terms(int metric, vdouble x, vdouble w, vdouble sums[3])
{
    vdouble zero = {0};
    if (metric == COSINE) {
        vlong observed = (vlong)(x == x);
        x = vselect(observed, x, zero), w = vselect(observed, w, zero);
        sums[0] += x * w, sums[1] += x * x, sums[2] += w * w;
    } else {
        vdouble gap = vmax(vabs(x - w), zero); /* 0 where x is NaN */
        sums[0] += metric == EUCLIDEAN ? gap * gap : gap;
    }
}

INLINE double cosine_distance(double product, double squares, double other_squares)
{
    double lengths = sqrt(squares) * sqrt(other_squares);
    return lengths > 0 ? MAX(1 - product / lengths, 0) : 1;
}

INLINE double distance_by(int metric, const double *x, const double *w, int64_t n)
{
    vdouble even[3] = {{0}}, odd[3] = {{0}};
    int64_t j = 0;
    for (; j + 2 * DOUBLE_LANES <= n; j += 2 * DOUBLE_LANES) {
        add_terms(metric, vload(x + j), vload(w + j), even);
        add_terms(metric, vload(x + j + DOUBLE_LANES), vload(w + j + DOUBLE_LANES), odd);
    }
    for (; j < n; j += DOUBLE_LANES)
        add_terms(metric, vload_part(x + j, n - j), vload_part(w + j, n - j), even);
    double sum = vsum(even[0] + odd[0]);
    if (metric != COSINE)
        return metric == EUCLIDEAN ? sqrt(sum) : sum;
    return cosine_distance(sum, vsum(even[1] + odd[1]), vsum(even[2] + odd[2]));
}

static double distance(const Codebook *codebook, const double *x, int64_t unit)
{
    int64_t n = codebook->n_features;
    const double *w = codebook->units + unit * n;
    return codebook->metric == EUCLIDEAN ? distance_by(EUCLIDEAN, x, w, n)
           : codebook->metric == COSINE  ? distance_by(COSINE, x, w, n)
                                         : distance_by(MANHATTAN, x, w, n);
}

/* A Euclidean or cosine distance from a CSR row's stored values alone, with |w|^2 remembered in
 * `squares`. Returns false where that would cancel digits. */
static inline bool sparse_distance(const Codebook *codebook, const RowView *rows, int64_t row,
                                   int64_t unit, double *squares, double *out)
{
    const double *w = codebook->units + unit * codebook->n_features;
    if (!*squares)
        *squares = sum_of_squares(w, codebook->n_features);
    double product = 0, size = 0;
    WITH_VALUES(
        rows, for (int64_t i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
            product += values[i] * w[rows->columns[i]];
            size += (double)values[i] * values[i];
        });
    if (codebook->metric == COSINE) {
        *out = cosine_distance(product, size, *squares);
        return true;
    }
    *out = sqrt(size + *squares - 2 * product);
    return 2 * product < 0.9 * (size + *squares);
}

/* A row that says nothing about its winner: all missing or, for the cosine, without direction. */
static bool is_blank(int metric, const double *x, int64_t n)
{
    for (int64_t j = 0; j < n; j++)
        if (!isnan(x[j]) && (metric != COSINE || x[j] != 0))
            return false;
    return true;
}

/* Records the nearest of the listed units for the row x. Of equals, the lowest number wins. */
static inline void settle(const Codebook *codebook, const double *x, const int32_t *units,
                          int64_t n_listed, const Matches *matches, int64_t row)
{
    int64_t best[2] = {NO_WINNER, NO_WINNER};
    double least[2] = {INFINITY, INFINITY};
    if (is_blank(codebook->metric, x, codebook->n_features))
        n_listed = 0, least[0] = NAN;
    for (int64_t i = 0; i < n_listed; i++) {
        int64_t unit = units[i];
        double d = distance(codebook, x, unit);
        for (int place = 1; place >= 0; place--) {
            if (!(d < least[place] || (d == least[place] && unit < best[place])))
                break;
            best[1] = best[place], least[1] = least[place];
            best[place] = unit, least[place] = d;
        }
    }
    for (int place = 0; place < matches->n_best; place++)
        matches->winners[(row - matches->start) * matches->n_best + place] = best[place];
    if (matches->distances)
        matches->distances[row - matches->start] = least[0];
}

static inline void measure_pairs(const Codebook *codebook, const int64_t *pairs, int64_t n_pairs,
                                 double *distances, int n_threads)
{
#pragma omp parallel for num_threads(n_threads)
    for (int64_t i = 0; i < n_pairs; i++)
        distances[i] = distance(codebook, codebook->units + pairs[2 * i] * codebook->n_features,
                                pairs[2 * i + 1]);
}
