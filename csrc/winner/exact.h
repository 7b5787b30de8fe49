/* Distances in float64, straight from their definitions, over the features that a row has. */
#pragma once

#include <math.h>

#include "core/threads.h"
#include "sketch/frame.h"
#include "winner/api.h"

enum { AT_ONCE = 1024 }; /* distances that are held at a time */
enum { STRETCH = 256 };  /* features that stay in the cache for all pairs that share them */

enum { COMPLETE = EUCLIDEAN - 1 }; /* Euclidean, but a missing value gives NaN */

/* Equal units must get equal bits, wherever they lie among the pairs. */
INLINE void add_terms(int metric, vdouble x, vdouble w, vdouble sums[3])
{
    vdouble zero = {0};
    if (metric == COMPLETE) {
        sums[0] = vfma(x - w, x - w, sums[0]);
    } else if (metric == COSINE) {
        vint observed = (vint)(x == x); /* as vlong, it crashes GCC 12 for SSE2 */
        x = (vdouble)(observed & (vint)x), w = (vdouble)(observed & (vint)w);
        sums[0] = vfma(x, w, sums[0]), sums[1] = vfma(x, x, sums[1]), sums[2] = vfma(w, w, sums[2]);
    } else {
        vdouble gap = vmax(vabs(x - w), zero); /* 0 where x is NaN */
        sums[0] = metric == EUCLIDEAN ? vfma(gap, gap, sums[0]) : sums[0] + gap;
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

#define EACH_PAIR UNROLLED for (int i = 0; i < DOUBLE_LANES; i++)

/* Where the units and the rows of a vector of pairs begin. The last pair fills up a short one. */
typedef struct {
    const double *units[DOUBLE_LANES];
    int64_t starts[DOUBLE_LANES];
} Operands;

INLINE Operands operands_of(const Codebook *codebook, const RowView *rows, Pairs pairs,
                            int64_t first)
{
    Operands operands;
    EACH_PAIR
    {
        int64_t pair = MIN(first + i, pairs.n - 1);
        operands.units[i] = codebook->units + pairs.units[pair] * codebook->n_features;
        operands.starts[i] = pairs.rows[pair * pairs.row_step] * rows->stride;
    }
    return operands;
}

/* Adds to `totals` the features from start to stop of a vector of pairs, from `first` on. The lanes
 * of each pair's sums are added up for all at once. */
INLINE void add_stretch(int metric, const Codebook *codebook, const RowView *rows, Pairs pairs,
                        int64_t first, int64_t start, int64_t stop, vdouble totals[3])
{
    enum { LINE = 64 / sizeof(double) };
    vdouble sums[DOUBLE_LANES][3] = {{{0}}}, terms[3][DOUBLE_LANES];
    Operands now = operands_of(codebook, rows, pairs, first);
    int64_t j = start;
    if (stop < codebook->n_features) {
        /* Prefetches the next pairs, or the next stretch of the first. */
        bool is_last = first + DOUBLE_LANES >= pairs.n;
        Operands next = operands_of(codebook, rows, pairs, is_last ? 0 : first + DOUBLE_LANES);
        for (int64_t at = is_last ? stop : start; j < stop; j += LINE, at += LINE)
            EACH_PAIR
            {
                __builtin_prefetch((void *)((uintptr_t)next.units[i] + at * sizeof(double)));
                __builtin_prefetch(
                    (void *)((uintptr_t)rows->values + (next.starts[i] + at) * value_size(rows)));
                UNROLLED for (int k = 0; k < LINE; k += DOUBLE_LANES)
                    add_terms(metric, pick_doubles(rows, now.starts[i] + j + k, DOUBLE_LANES),
                              vload(now.units[i] + j + k), sums[i]);
            }
    }
    for (; j + DOUBLE_LANES <= stop; j += DOUBLE_LANES)
        EACH_PAIR add_terms(metric, pick_doubles(rows, now.starts[i] + j, DOUBLE_LANES),
                            vload(now.units[i] + j), sums[i]);
    if (j < stop)
        EACH_PAIR add_terms(metric, pick_doubles(rows, now.starts[i] + j, stop - j),
                            vload_part(now.units[i] + j, stop - j), sums[i]);
    EACH_PAIR UNROLLED for (int k = 0; k < 3; k++) terms[k][i] = sums[i][k];
    UNROLLED for (int k = 0; k < 3; k++) if (!k || metric == COSINE) totals[k] =
        start ? totals[k] + sum_each(terms[k]) : sum_each(terms[k]);
}

INLINE void measure_by(int metric, const Codebook *codebook, const RowView *rows, Pairs pairs,
                       double *distances)
{
    vdouble totals[AT_ONCE / DOUBLE_LANES][3];
    for (int64_t start = 0, n = codebook->n_features; start < n; start += STRETCH)
        for (int64_t first = 0; first < pairs.n; first += DOUBLE_LANES) {
            vdouble *sums = totals[first / DOUBLE_LANES];
            add_stretch(metric, codebook, rows, pairs, first, start, MIN(start + STRETCH, n), sums);
            if (start + STRETCH >= n)
                vstore_part(distances + first,
                            metric == COSINE      ? cosine_distances(sums[0], sums[1], sums[2])
                            : metric == MANHATTAN ? sums[0]
                                                  : vsqrt(sums[0]),
                            pairs.n - first);
        }
}

/* Up to AT_ONCE pairs, whose rows are dense. Returns whether it saw that all values were finite,
 * as it can of Euclidean distances. */
static bool measure_exactly(const Codebook *codebook, const RowView *rows, Pairs pairs,
                            double *distances)
{
    if (codebook->metric == EUCLIDEAN) {
        WITH_TYPED(rows, measure_by(COMPLETE, codebook, &typed, pairs, distances));
        vdouble sum = {0};
        for (int64_t i = 0; i < pairs.n; i += DOUBLE_LANES)
            sum += vload_part(distances + i, pairs.n - i);
        if (!isnan(vsum(sum)))
            return vsum(sum) < INFINITY;
    }
    UNROLLED for (int metric = EUCLIDEAN; metric <= MANHATTAN;
                  metric++) if (metric == codebook->metric)
        WITH_TYPED(rows, measure_by(metric, codebook, &typed, pairs, distances));
    return false;
}

/* A Euclidean or cosine distance from a CSR row's stored values alone, and |w|^2. Returns false
 * where that would cancel digits. */
static inline bool sparse_distance(const Codebook *codebook, const RowView *rows, int64_t row,
                                   int64_t unit, double squares, double *out)
{
    const double *w = codebook->units + unit * codebook->n_features;
    double product = 0, size = 0;
    WITH_VALUES(
        rows, for (int64_t i = rows->starts[row]; i < rows->starts[row + 1]; i++) {
            product += values[i] * w[rows->columns[i]];
            size += (double)values[i] * values[i];
        });
    if (codebook->metric == COSINE) {
        *out = cosine_distances(vsplat(product), vsplat(size), vsplat(squares))[0];
        return true;
    }
    *out = sqrt(size + squares - 2 * product);
    return 2 * product < 0.9 * (size + squares);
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

/* A row's two nearest units so far. */
typedef struct {
    int64_t units[2];
    double distances[2];
} Nearest;

INLINE Nearest none_yet(int metric, const RowView *rows, int64_t row)
{
    double start = is_blank(metric, rows, row) ? NAN : INFINITY; /* nothing is nearer than NaN */
    return (Nearest){{NO_WINNER, NO_WINNER}, {start, start}};
}

/* Of equals, the lowest number wins. */
INLINE void enter(Nearest *nearest, int64_t unit, double distance)
{
    for (int place = 1; place >= 0; place--) {
        double held = nearest->distances[place];
        if (!(distance < held || (distance == held && unit < nearest->units[place])))
            break;
        nearest->units[1] = nearest->units[place], nearest->distances[1] = held;
        nearest->units[place] = unit, nearest->distances[place] = distance;
    }
}

INLINE void record(const Matches *matches, int64_t row, Nearest nearest)
{
    int64_t *winners = matches->winners + (row - matches->start) * matches->n_best;
    winners[matches->n_best - 1] = nearest.units[1];
    winners[0] = nearest.units[0];
    if (matches->distances)
        matches->distances[row - matches->start] = nearest.distances[0];
}

/* Records the nearest of the listed units for a dense row. Returns as measure_exactly. */
static inline bool settle(const Codebook *codebook, const RowView *rows, int64_t row,
                          const int32_t *units, int64_t n_listed, const Matches *matches)
{
    Nearest nearest = none_yet(codebook->metric, rows, row);
    bool are_finite = true;
    for (int64_t first = 0; first < n_listed && !isnan(nearest.distances[0]); first += AT_ONCE) {
        double distances[AT_ONCE];
        Pairs pairs = {&row, 0, units + first, MIN(AT_ONCE, n_listed - first)};
        are_finite &= measure_exactly(codebook, rows, pairs, distances);
        for (int64_t i = 0; i < pairs.n; i++)
            enter(&nearest, pairs.units[i], distances[i]);
    }
    record(matches, row, nearest);
    return are_finite;
}

/* Dense rows that wait to be settled together, each with all its contenders. */
typedef struct {
    int64_t n_pairs, rows[AT_ONCE];
    int32_t units[AT_ONCE];
} Ties;

static inline bool settle_ties(const Codebook *codebook, const RowView *rows, Ties *ties,
                               const Matches *matches)
{
    double distances[AT_ONCE];
    bool are_finite = measure_exactly(
        codebook, rows, (Pairs){ties->rows, 1, ties->units, ties->n_pairs}, distances);
    for (int64_t i = 0; i < ties->n_pairs;) {
        int64_t row = ties->rows[i];
        Nearest nearest = none_yet(codebook->metric, rows, row);
        for (; i < ties->n_pairs && ties->rows[i] == row; i++)
            enter(&nearest, ties->units[i], distances[i]);
        record(matches, row, nearest);
    }
    ties->n_pairs = 0;
    return are_finite;
}
