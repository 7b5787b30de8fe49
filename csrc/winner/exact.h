/* Distances in float64, straight from their definitions, over the features that a row has. */
#pragma once

#include <math.h>

#include "core/threads.h"
#include "winner/frame.h"

enum { AT_ONCE = 64 }; /* distances that are held at a time */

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

INLINE vdouble cosine_distances(vdouble product, vdouble squares, vdouble other_squares)
{
    vdouble lengths = vsqrt(squares) * vsqrt(other_squares), zero = {0};
    return vselect(lengths > 0, vmax(1 - product / lengths, zero), vsplat(1.0));
}

/* Pair i is the row `rows[i * row_step]` and the unit `units[i]`. */
typedef struct {
    const int64_t *rows;
    int64_t row_step;
    const int32_t *units;
    int64_t n;
} Pairs;

/* The lanes of a pair's sums are added up for a vector of pairs at once. */
INLINE void measure_by(int metric, const Codebook *codebook, const RowView *rows, Pairs pairs,
                       double *distances)
{
    int64_t n = codebook->n_features;
    for (int64_t first = 0; first < pairs.n; first += DOUBLE_LANES) {
        vdouble sums[3][DOUBLE_LANES];
        for (int64_t i = 0; i < DOUBLE_LANES; i++) {
            vdouble even[3] = {{0}}, odd[3] = {{0}};
            if (first + i < pairs.n) {
                const double *w = codebook->units + pairs.units[first + i] * n;
                int64_t at = pairs.rows[(first + i) * pairs.row_step] * rows->stride, j = 0;
                for (; j + 2 * DOUBLE_LANES <= n; j += 2 * DOUBLE_LANES) {
                    int64_t k = j + DOUBLE_LANES;
                    add_terms(metric, load_doubles(rows, at + j, DOUBLE_LANES), vload(w + j), even);
                    add_terms(metric, load_doubles(rows, at + k, DOUBLE_LANES), vload(w + k), odd);
                }
                for (; j < n; j += DOUBLE_LANES)
                    add_terms(metric, load_doubles(rows, at + j, n - j), vload_part(w + j, n - j),
                              even);
            }
            UNROLLED for (int k = 0; k < 3; k++) sums[k][i] = even[k] + odd[k];
        }
        vdouble sum = sum_each(sums[0]);
        vstore_part(distances + first,
                    metric == COSINE ? cosine_distances(sum, sum_each(sums[1]), sum_each(sums[2]))
                    : metric == EUCLIDEAN ? vsqrt(sum)
                                          : sum,
                    pairs.n - first);
    }
}

/* The rows are dense. */
static void measure_exactly(const Codebook *codebook, const RowView *rows, Pairs pairs,
                            double *distances)
{
    UNROLLED for (int metric = EUCLIDEAN; metric <= MANHATTAN;
                  metric++) if (metric == codebook->metric)
        WITH_TYPED(rows, measure_by(metric, codebook, &typed, pairs, distances));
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
        *out = cosine_distances(vsplat(product), vsplat(size), vsplat(*squares))[0];
        return true;
    }
    *out = sqrt(size + *squares - 2 * product);
    return 2 * product < 0.9 * (size + *squares);
}

/* A row that says nothing about its winner: all missing or, for the cosine, without direction. */
static bool is_blank(int metric, const RowView *rows, int64_t row)
{
    for (int64_t j = 0; j < rows->n_columns; j++) {
        double x = 0;
        WITH_VALUES(rows, x = values[row * rows->stride + j]);
        if (!isnan(x) && (metric != COSINE || x != 0))
            return false;
    }
    return true;
}

/* Records the nearest of the listed units for a dense row. Of equals, the lowest number wins. */
static inline void settle(const Codebook *codebook, const RowView *rows, int64_t row,
                          const int32_t *units, int64_t n_listed, const Matches *matches)
{
    int64_t best[2] = {NO_WINNER, NO_WINNER};
    double least[2] = {INFINITY, INFINITY}, distances[AT_ONCE];
    if (is_blank(codebook->metric, rows, row))
        n_listed = 0, least[0] = NAN;
    for (int64_t first = 0; first < n_listed; first += AT_ONCE) {
        Pairs pairs = {&row, 0, units + first, MIN(AT_ONCE, n_listed - first)};
        measure_exactly(codebook, rows, pairs, distances);
        for (int64_t i = 0; i < pairs.n; i++) {
            int64_t unit = pairs.units[i];
            double d = distances[i];
            for (int place = 1; place >= 0; place--) {
                if (!(d < least[place] || (d == least[place] && unit < best[place])))
                    break;
                best[1] = best[place], least[1] = least[place];
                best[place] = unit, least[place] = d;
            }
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
    RowView units = as_rows(codebook);
    int64_t size = MIN(AT_ONCE, CEIL_DIV(n_pairs + 1, n_threads));
#pragma omp parallel for num_threads(n_threads)
    for (int64_t first = 0; first < n_pairs; first += size) {
        int32_t others[AT_ONCE];
        Pairs some = {pairs + 2 * first, 2, others, MIN(size, n_pairs - first)};
        for (int64_t i = 0; i < some.n; i++)
            others[i] = (int32_t)some.rows[2 * i + 1];
        measure_exactly(codebook, &units, some, distances + first);
    }
}
