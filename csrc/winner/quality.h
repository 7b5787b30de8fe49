/* How well a map fits: its errors on some rows, and the distances between its neighbours. */
#pragma once

#include "winner/exact.h"

/* Whether a row's two nearest units are apart on the grid. */
INLINE bool are_apart(const Touching *touching, const int64_t *winners)
{
    if (winners[1] == NO_WINNER) /* a map of one unit */
        return false;
    uint64_t place = touching->shifted_keys[winners[0]] - touching->keys[winners[1]];
    return !(place < (uint64_t)touching->size && touching->touches[place]);
}

static Errors sum_errors(const Matches *matches, const Touching *touching, const double *weights,
                         int64_t first, int64_t stop)
{
    Errors sum = {0, 0};
    for (int64_t i = first; i < stop; i++) {
        const int64_t *winners = matches->winners + i * matches->n_best;
        if (winners[0] == NO_WINNER)
            continue;
        double weight = weights ? weights[matches->start + i] : 1;
        sum.error += weight * (touching ? are_apart(touching, winners) : matches->distances[i]);
        sum.weight += weight;
    }
    return sum;
}

static void add_errors(const Matches *matches, const Touching *touching, const double *weights,
                       Errors *total, int n_threads)
{
    enum { MOST_PARTS = 2048, FEW_PARTS = 32 };
    Errors parts[MOST_PARTS];
    int64_t n_rows = matches->stop - matches->start;
    for (int64_t first = 0; first < n_rows; first += MOST_PARTS * ERROR_ROWS) {
        int64_t n_parts = MIN(CEIL_DIV(n_rows - first, ERROR_ROWS), MOST_PARTS);
        ON_THREADS(n_parts > FEW_PARTS ? n_threads : 1, {
            Range share = my_share(n_parts);
            for (int64_t part = share.start; part < share.stop; part++) {
                int64_t row = first + part * ERROR_ROWS;
                parts[part] =
                    sum_errors(matches, touching, weights, row, MIN(row + ERROR_ROWS, n_rows));
            }
        });
        for (int64_t part = 0; part < n_parts; part++)
            total->error += parts[part].error, total->weight += parts[part].weight;
    }
}

static bool measure_pairs(const Codebook *codebook, const int64_t *pairs, Range share,
                          double *distances)
{
    RowView units = as_rows(codebook);
    bool are_finite = true;
    for (int64_t first = share.start; first < share.stop; first += AT_ONCE) {
        int32_t others[AT_ONCE];
        Pairs some = {pairs + 2 * first, 2, others, MIN(AT_ONCE, share.stop - first)};
        for (int64_t i = 0; i < some.n; i++)
            others[i] = (int32_t)some.rows[2 * i + 1];
        are_finite &= measure_exactly(codebook, &units, some, distances + first);
    }
    return are_finite;
}

static bool measure_on_threads(const Codebook *codebook, const int64_t *pairs, int64_t n_pairs,
                               double *distances, int n_threads)
{
    RETURN_ON_THREADS(n_threads, measure_pairs(codebook, pairs, my_share(n_pairs), distances));
}

static bool mean_distances(const Codebook *codebook, const int64_t *pairs, int64_t n_pairs,
                           double *means, bool *are_finite, int n_threads)
{
    Arena arena = {0};
    double *distances = ALLOCATE(&arena, double, n_pairs);
    int32_t *counts = ALLOCATE(&arena, int32_t, codebook->n_units);
    if (!arena.failed) {
        *are_finite = measure_on_threads(codebook, pairs, n_pairs, distances, n_threads);
        memset(means, 0, codebook->n_units * sizeof *means);
        for (int64_t i = 0; i < 2 * n_pairs; i++)
            means[pairs[i]] += distances[i / 2], counts[pairs[i]]++;
        for (int64_t unit = 0; unit < codebook->n_units; unit++)
            means[unit] /= MAX(counts[unit], 1);
    }
    release(&arena);
    return !arena.failed;
}
