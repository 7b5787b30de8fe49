#include <math.h>

#include "core/random.h"
#include "core/threads.h"
#include "runtime/api.h"

enum { CHUNK = 512 }; /* values converted at a time */

static void summarize_values(const RowView *rows, int64_t start, int64_t n, Summary *summary)
{
    double chunk[CHUNK + DOUBLE_LANES];
    vdouble low = vsplat(summary->low), high = vsplat(summary->high);
    vlong nans = {0}, zeros = {0}, ones = {0};
    for (int64_t done = 0; done < n; done += CHUNK) {
        int64_t size = MIN(CHUNK, n - done);
        read_values(rows, start + done, size, chunk);
        vstore(chunk + size, vsplat((double)NAN));
        summary->n_nan -= ROUND_UP(size, DOUBLE_LANES) - size;
        for (int64_t i = 0; i < size; i += DOUBLE_LANES) {
            vdouble x = vload(chunk + i);
            low = vmin(x, low);
            high = vmax(x, high);
            nans -= x != x;
            zeros -= x == 0;
            ones -= x == 1;
        }
    }
    for (int lane = 0; lane < DOUBLE_LANES; lane++) {
        summary->low = MIN(summary->low, low[lane]);
        summary->high = MAX(summary->high, high[lane]);
        summary->n_nan += nans[lane];
        summary->n_zeros += zeros[lane];
        summary->n_ones += ones[lane];
    }
}

static void summarize(const RowView *rows, int64_t start, int64_t stop, Summary *summary,
                      int n_threads)
{
    (void)n_threads;
#pragma omp parallel num_threads(n_threads)
    {
        Range share = my_share(stop - start);
        int64_t first = start + share.start, last = start + share.stop;
        Summary mine = {.low = INFINITY, .high = -INFINITY};
        if (rows->starts || rows->stride == rows->n_columns) /* one run of values */
            summarize_values(rows, row_start(rows, first),
                             row_start(rows, last) - row_start(rows, first), &mine);
        else
            for (int64_t row = first; row < last; row++)
                summarize_values(rows, row_start(rows, row), rows->n_columns, &mine);
#pragma omp critical(fastrbm_summary)
        *summary = (Summary){MIN(summary->low, mine.low), MAX(summary->high, mine.high),
                             summary->n_nan + mine.n_nan, summary->n_zeros + mine.n_zeros,
                             summary->n_ones + mine.n_ones};
    }
}

/* Folds up to a vector of one row's values into the statistics of the columns from `column` on. */
INLINE void fold(double *statistics, int64_t n_columns, int64_t column, int64_t n, vdouble x,
                 double weight, const double *centres)
{
    vdouble zero = {0}, counted = vselect((vlong)(x == x), vsplat(weight), zero);
    vdouble gap = vselect((vlong)(x == x), x - vload_part(centres + column, n), zero);
    UNROLLED for (int s = 0; s < N_COLUMN_STATISTICS; s++) {
        double *at = statistics + s * n_columns + column;
        vdouble old = vload_part(at, n);
        vdouble new = s == COLUMN_WEIGHT    ? old + counted
                      : s == COLUMN_SUM     ? old + counted * gap
                      : s == COLUMN_SQUARES ? old + counted * gap * gap
                      : s == COLUMN_LOW     ? vmin(x, old)
                                            : vmax(x, old);
        vstore_part(at, new, n);
    }
}

static void sum_columns(const RowView *rows, int64_t start, int64_t stop, const double *weights,
                        const double *centres, double *statistics)
{
    double chunk[CHUNK] = {0};
    int64_t n_columns = rows->n_columns;
    for (int64_t row = start; row < stop; row++) {
        double weight = weights ? weights[row] : 1;
        int64_t first = row_start(rows, row), n = weight > 0 ? row_length(rows, row) : 0;
        for (int64_t done = 0; done < n; done += CHUNK) {
            int64_t size = MIN(CHUNK, n - done), i = 0;
            read_values(rows, first + done, size, chunk);
            if (rows->starts)
                for (; i < size; i++)
                    fold(statistics, n_columns, rows->columns[first + done + i], 1,
                         vsplat(chunk[i]), weight, centres);
            for (; i + DOUBLE_LANES <= size; i += DOUBLE_LANES)
                fold(statistics, n_columns, done + i, DOUBLE_LANES, vload(chunk + i), weight,
                     centres);
            if (i < size)
                fold(statistics, n_columns, done + i, size - i, vload(chunk + i), weight, centres);
        }
    }
}

#define APPLY(function, x)                                                                         \
    (function == FUNCTION_EXP       ? vexp(x)                                                      \
     : function == FUNCTION_LOG     ? vlog(x)                                                      \
     : function == FUNCTION_SIGMOID ? vsigmoid(x)                                                  \
                                    : vsoftplus(x))

static double evaluate(int function, double x, int single)
{
    vfloat narrow = vsplat((float)x);
    vdouble wide = vsplat(x);
    return single ? APPLY(function, narrow)[0] : APPLY(function, wide)[0];
}

static void draw(int kind, uint64_t key, uint64_t stream, uint64_t step, double *out, int64_t n)
{
    Random random = open_streams(key, stream, step);
    vfloat narrow[2] = {{0}};
    vdouble wide[2] = {{0}};
    for (int64_t i = 0; i < n; i++) {
        if (kind == DRAW_NORMAL && i % 2 == 0)
            random_normals(&random, narrow);
        if (kind == DRAW_NORMAL_DOUBLE && i % 2 == 0)
            random_normals_double(&random, wide);
        out[i] = kind == DRAW_WORDS            ? (double)random_words(&random)[0]
                 : kind == DRAW_UNIFORM        ? random_uniform(&random)[0]
                 : kind == DRAW_UNIFORM_DOUBLE ? random_uniform_double(&random)[0]
                 : kind == DRAW_NORMAL         ? narrow[i % 2][0]
                                               : wide[i % 2][0];
    }
}

static void philox_block(uint32_t counter[4], uint64_t key)
{
    Random block;
    for (int i = 0; i < 4; i++)
        block.word[i] = counter[i] + (vuint){0};
    block = philox(block, key);
    for (int i = 0; i < 4; i++)
        counter[i] = block.word[i][LANES - 1];
}

DEFINE_KERNELS(RuntimeKernels, runtime_kernels) = {summarize, sum_columns, evaluate, draw,
                                                   philox_block};
