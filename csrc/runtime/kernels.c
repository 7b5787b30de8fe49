#include <math.h>

#include "core/random.h"
#include "core/row_vectors.h"
#include "core/threads.h"
#include "runtime/api.h"

enum { CHUNK = 512 }; /* values converted at a time */

/* A few columns at a time, down a run of rows: each cache line is used up before it leaves. */
INLINE void copy_run(const char *from, int64_t row_bytes, int64_t column_bytes, int64_t n_rows,
                     int64_t n_columns, char *to, const int size)
{
    enum { STRIP = 8 };
    for (int64_t j = 0; j < n_columns; j += STRIP)
        for (int64_t r = 0; r < n_rows; r++)
            UNROLLED for (int64_t k = j; k < j + STRIP; k++) if (k < n_columns) memcpy(
                to + (r * n_columns + k) * size, from + r * row_bytes + k * column_bytes, size);
}

static void copy_rows(const RowView *rows, int64_t row_bytes, int64_t column_bytes, void *out,
                      int n_threads)
{
    enum { RUN = 64 };
    const int64_t n = rows->n_columns;
#pragma omp parallel for num_threads(n_threads)
    for (int64_t r = 0; r < rows->n_rows; r += RUN)
        WITH_VALUES(rows, copy_run((const char *)values + r * row_bytes, row_bytes, column_bytes,
                                   MIN(RUN, rows->n_rows - r), n,
                                   (char *)out + r * n * sizeof *values, sizeof *values));
}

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

/* Folds x into the statistics of up to a vector of columns. */
INLINE void fold(vdouble sums[N_COLUMN_STATISTICS], vdouble x, double weight, vdouble centres)
{
    vdouble zero = {0}, counted = vselect((vlong)(x == x), vsplat(weight), zero);
    vdouble gap = vselect((vlong)(x == x), x - centres, zero);
    sums[COLUMN_WEIGHT] += counted;
    sums[COLUMN_SUM] += counted * gap;
    sums[COLUMN_SQUARES] += counted * gap * gap;
    sums[COLUMN_LOW] = vmin(x, sums[COLUMN_LOW]);
    sums[COLUMN_HIGH] = vmax(x, sums[COLUMN_HIGH]);
}

#define EACH_STATISTIC UNROLLED for (int s = 0; s < N_COLUMN_STATISTICS; s++)

INLINE void fold_stored(const RowView *rows, int64_t row, double weight, const double *centres,
                        double *statistics)
{
    for (int64_t k = rows->starts[row]; k < rows->starts[row + 1]; k++) {
        double *column = statistics + rows->columns[k];
        vdouble sums[N_COLUMN_STATISTICS];
        EACH_STATISTIC sums[s] = vsplat(column[s * rows->n_columns]);
        fold(sums, load_doubles(rows, k, 1), weight, vsplat(centres[rows->columns[k]]));
        EACH_STATISTIC column[s * rows->n_columns] = sums[s][0];
    }
}

/* The statistics stay in registers for a few rows, which are added in their order. */
static void sum_columns(const RowView *rows, int64_t start, int64_t stop, const double *weights,
                        const double *centres, double *statistics)
{
    enum { FEW = 8 };
    const RowView view = *rows;
    const int64_t n = view.n_columns;
    for (int64_t row = start; view.starts && row < stop; row++)
        if (!weights || weights[row] > 0)
            fold_stored(&view, row, weights ? weights[row] : 1, centres, statistics);
    for (int64_t first = start; !view.starts && first < stop; first += FEW)
        for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
            vdouble sums[N_COLUMN_STATISTICS], centre = vload_part(centres + i, n - i);
            EACH_STATISTIC sums[s] = vload_part(statistics + s * n + i, n - i);
            for (int64_t row = first; row < MIN(first + FEW, stop); row++)
                if (!weights || weights[row] > 0)
                    fold(sums, load_doubles(&view, row * view.stride + i, n - i),
                         weights ? weights[row] : 1, centre);
            EACH_STATISTIC vstore_part(statistics + s * n + i, sums[s], n - i);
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

DEFINE_KERNELS(RuntimeKernels, runtime_kernels) = {copy_rows, summarize, sum_columns,
                                                   evaluate,  draw,      philox_block};
