/* From the user's float64 couplings to the floats that a sweep reads. */
#pragma once

#include <math.h>

#include "core/simd.h"
#include "core/threads.h"
#include "spins/api.h"
#include "spins/bits.h"
#include "spins/lane_fields.h"

/* For any vectors a and b, a'Jb - b'Ja is 0 if J is symmetric. For two that look random it is
 * otherwise not, and takes far less time than a comparison with the transpose. */
static void survey_rows(const RowView *couplings, const double *a, const double *b, double *sums,
                        double *magnitudes, Survey *found)
{
    int64_t n_nonzero = 0;
    double skew = 0, diagonal = 0;
    Range rows = my_share(couplings->n_rows);
    for (int64_t row = rows.start; row < rows.stop; row++) {
        const double *values = (const double *)couplings->values + row_start(couplings, row);
        vdouble sum = {0}, magnitude = {0}, by_a = {0}, by_b = {0};
        for (int64_t n = row_length(couplings, row), i = 0; i < n; i += DOUBLE_LANES) {
            __builtin_prefetch(values + i + 256);
            vdouble x = i + DOUBLE_LANES <= n ? vload(values + i) : vload_part(values + i, n - i);
            sum += x, magnitude += vabs(x);
            by_a += x * vload(a + i), by_b += x * vload(b + i);
            n_nonzero += __builtin_popcount(vless((vdouble){0}, vabs(x)));
        }
        sums[row] = vsum(sum), magnitudes[row] = vsum(magnitude);
        if (!couplings->starts)
            skew += vsum(a[row] * by_b - b[row] * by_a), diagonal += fabs(values[row]);
    }
#pragma omp critical(fastrbm_survey)
    found->n_nonzero += n_nonzero, found->skew += skew, found->diagonal += diagonal;
}

static Survey survey(const RowView *couplings, const double *a, const double *b, double *sums,
                     double *magnitudes, int n_threads)
{
    Survey found = {0};
    ON_THREADS(n_threads, survey_rows(couplings, a, b, sums, magnitudes, &found));
    found.skew = fabs(found.skew);
    return found;
}

/* n values of a row, from column `first` on, as floats. Those past its end are 0. */
INLINE void fill_row(const RowView *couplings, int64_t row, double factor, int64_t first, int64_t n,
                     float *restrict out)
{
    const double *values = couplings->values;
    int64_t start = 0, length = 0;
    if (row < couplings->n_rows)
        start = row_start(couplings, row), length = row_length(couplings, row);
    int64_t n_in_order = couplings->starts ? 0 : MAX(MIN(n, length - first), 0);
    for (int64_t i = 0; i < n_in_order; i++)
        out[i] = (float)(factor * values[start + first + i]);
    memset(out + n_in_order, 0, (n - n_in_order) * sizeof *out);
    for (int64_t at = start; couplings->starts && at < start + length; at++)
        if (first <= couplings->columns[at] && couplings->columns[at] < first + n)
            out[couplings->columns[at] - first] = (float)(factor * values[at]);
}

static void fill_dense_rows(const RowView *couplings, const GraphView *graph, Range rows)
{
    for (int64_t row = rows.start; row < rows.stop; row++) {
        if (graph->values)
            fill_row(couplings, row, graph->factor, 0, graph->stride,
                     graph->values + row * graph->stride);
#if VECTOR_BYTES == 64
        if (graph->subsets && row < ROUND_UP(graph->n_units, DENSE_ROWS))
            fill_subsets(graph, row);
#endif
        if (graph->diagonal_blocks && row < graph->n_units) {
            int64_t n_earlier = row % UNIT_PADDING;
            float *out = graph->diagonal_blocks + row * UNIT_PADDING;
            fill_row(couplings, row, graph->factor, row - n_earlier, UNIT_PADDING, out);
            memset(out, 0, (n_earlier + 1) * sizeof *out);
        }
    }
}

static void fill_dense(const RowView *couplings, const GraphView *graph, int n_threads)
{
    ON_THREADS(n_threads, fill_dense_rows(couplings, graph, my_share(graph->n_padded)));
}

static void fill_sparse(const RowView *couplings, GraphView *graph)
{
    const double *values = couplings->values;
    for (int64_t row = 0, n_filled = 0; row < graph->n_units; row++) {
        int64_t unit = graph->order[row];
        for (int64_t at = couplings->starts[unit]; at < couplings->starts[unit + 1]; at++) {
            graph->values[n_filled] = (float)(graph->factor * values[at]);
            graph->columns[n_filled++] = couplings->columns[at];
        }
        graph->starts[row + 1] = n_filled;
    }
    for (int64_t at = 0; graph->whole_values && at < graph->starts[graph->n_units]; at++) {
        float scaled = graph->values[at] * WHOLE_SCALE;
        graph->whole_values[at] = (uint16_t)(int32_t)scaled * 0x10001u;
        if (scaled != (int32_t)scaled)
            graph->whole_values = NULL;
    }
}
