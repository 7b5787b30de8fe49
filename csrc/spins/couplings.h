/* From the user's float64 couplings, or from patterns, to the floats that a sweep reads. */
#pragma once

#include <math.h>

#include "core/simd.h"
#include "core/threads.h"
#include "spins/api.h"
#include "spins/bits.h"
#include "spins/lane_fields.h"

/* For any vectors a and b, a'Jb - b'Ja is 0 if J is symmetric. For two that look random it is
 * otherwise not, and takes far less time than a comparison with the transpose. */
static Survey survey(const RowView *couplings, const double *a, const double *b, double *sums,
                     double *magnitudes, int n_threads)
{
    int64_t n_nonzero = 0;
    double skew = 0, diagonal = 0;
#pragma omp parallel for num_threads(n_threads) reduction(+ : n_nonzero, skew, diagonal)
    for (int64_t row = 0; row < couplings->n_rows; row++) {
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
    return (Survey){n_nonzero, fabs(skew), diagonal};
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

/* Turns X a tile at a time, by way of a word of bits for each unit. */
static void fill_patterns(const int8_t *patterns, const GraphView *graph)
{
    enum { TILE = MAX((int)LANES, PATTERN_BLOCK) };
    int64_t n = graph->n_units, n_patterns = graph->stride;
    memset(graph->values + n * n_patterns, 0,
           (-n & (PATTERN_BLOCK - 1)) * n_patterns * sizeof(float));
    for (int64_t start = 0; start < n; start += TILE)
        for (int64_t first = 0; first < n_patterns; first += 32) {
            int size = (int)MIN(32, n_patterns - first), n_rows = (int)MIN(TILE, n - start);
            uint32_t up[TILE] = {0};
            for (int r = 0; r < n_rows; r += LANES)
                pack_vector(patterns + first * n, size, n, 1, start + r, up + r);
            for (int r = 0; r < n_rows; r++) {
                float *x = graph->values + (start + r) * n_patterns + first;
                for (int p = 0; p < size; p += LANES)
                    vstore_part(x + p, vblend(up[r] >> p, vsplat(1.0f), vsplat(-1.0f)), size - p);
                float *later = graph->diagonal_blocks + (start + r) * PATTERN_BLOCK;
                for (int c = r + 1; c % PATTERN_BLOCK; c++)
                    later[c % PATTERN_BLOCK] +=
                        2 * __builtin_popcount((up[r] ^ up[c]) << (32 - size)) - size;
            }
        }
}
