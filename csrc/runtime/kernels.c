#define DOUBLE_PRECISION
#include <math.h>

#include "core/random.h"
#include "core/row_vectors.h"
#include "core/threads.h"
#include "layer/square.h"
#include "runtime/api.h"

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

/* The same for columns that are runs of doubles, a square at a time. There must be a whole one. */
static void transpose_run(const double *from, int64_t stride, int64_t n_rows, int64_t n_columns,
                          double *to)
{
    for (int64_t column = 0; column < n_columns; column += DOUBLE_LANES)
        for (int64_t row = 0; row < n_rows; row += DOUBLE_LANES) {
            /* The last squares overlap the ones before. */
            const int64_t j = MIN(column, n_columns - DOUBLE_LANES),
                          r = MIN(row, n_rows - DOUBLE_LANES);
            vdouble square[DOUBLE_LANES];
            UNROLLED for (int i = 0; i < DOUBLE_LANES; i++) square[i] = load_doubles(
                &(RowView){ROWS_FLOAT64, .values = from}, (j + i) * stride + r, DOUBLE_LANES);
            transpose_square(square);
            UNROLLED for (int i = 0; i < DOUBLE_LANES; i++)
                vstore(to + (r + i) * n_columns + j, square[i]);
        }
}

static void copy_rows(const RowView *rows, int64_t row_bytes, int64_t column_bytes, void *out,
                      int n_threads)
{
    enum { RUN = 64 };
    const int64_t n = rows->n_columns;
    const bool by_squares = rows->type == ROWS_FLOAT64 && row_bytes == sizeof(double) &&
                            ((uintptr_t)rows->values | column_bytes) % sizeof(double) == 0;
#pragma omp parallel for num_threads(n_threads)
    for (int64_t r = 0; r < rows->n_rows; r += RUN) {
        const int64_t n_rows = MIN(RUN, rows->n_rows - r);
        if (by_squares && MIN(n_rows, n) >= DOUBLE_LANES)
            transpose_run((const double *)rows->values + r, column_bytes / (int)sizeof(double),
                          n_rows, n, (double *)out + r * n);
        else
            WITH_VALUES(rows,
                        copy_run((const char *)values + r * row_bytes, row_bytes, column_bytes,
                                 n_rows, n, (char *)out + r * n * sizeof *values, sizeof *values));
    }
}

/* A column that does not rise must start a row. Counting both takes no branch at a row's end. */
static bool is_canonical(const RowView *rows, int64_t n_stored)
{
    const int64_t *starts = rows->starts, first = starts[0], stop = starts[rows->n_rows];
    const int32_t *columns = rows->columns;
    int64_t n_wrong = first < 0 || stop > n_stored;
    for (int64_t row = 0; row < rows->n_rows; row++)
        n_wrong += starts[row] > starts[row + 1];
    if (n_wrong || first == stop)
        return !n_wrong;
    uint32_t largest = columns[first];
    for (int64_t run = first + 1; run < stop; run += INT32_MAX) {
        int32_t n_falls = 0; /* a narrow count takes half the time */
        for (int64_t k = run; k < MIN(stop, run + INT32_MAX); k++) {
            largest = MAX(largest, (uint32_t)columns[k]);
            n_falls += columns[k] <= columns[k - 1];
        }
        n_wrong += n_falls;
    }
    for (int64_t row = 0; row < rows->n_rows; row++)
        if (first < starts[row] && starts[row] < starts[row + 1])
            n_wrong -= columns[starts[row]] <= columns[starts[row] - 1];
    return !n_wrong && largest < MIN(rows->n_columns, (int64_t)1 << 31);
}

/* x - x has no bit set, unless x is not finite. Two maxima hide the latency of one. */
#define DEFINE_LARGEST(real, vreal, vmask, lanes)                                                  \
    INLINE double largest_##real(const real *values, int64_t n)                                    \
    {                                                                                              \
        vreal even = {0}, odd = {0};                                                               \
        vmask not_finite = {0};                                                                    \
        for (int64_t i = 0; i < n; i += 2 * lanes) {                                               \
            bool whole = i + 2 * lanes <= n;                                                       \
            vreal x = whole ? vload(values + i) : vload_part(values + i, n - i);                   \
            vreal y = whole ? vload(values + i + lanes)                                            \
                            : vload_part(values + MIN(i + lanes, n), n - i - lanes);               \
            even = vmax(vabs(x), even), odd = vmax(vabs(y), odd);                                  \
            not_finite |= (vmask)(x - x) | (vmask)(y - y);                                         \
        }                                                                                          \
        even = vmax(even, odd);                                                                    \
        double largest = 0;                                                                        \
        for (int lane = 0; lane < lanes; lane++)                                                   \
            largest = MAX(largest, even[lane]);                                                    \
        return largest + vsum((vreal)not_finite);                                                  \
    }
DEFINE_LARGEST(float, vfloat, vint, LANES)
DEFINE_LARGEST(double, vdouble, vlong, DOUBLE_LANES)

static double largest_magnitude(const void *values, int64_t n, bool wide)
{
    return wide ? largest_double(values, n) : largest_float(values, n);
}

/* Fisher and Yates. The partners of a run of swaps are drawn first, and fetched side by side. */
static void shuffle(int64_t *numbers, int64_t n_lists, int64_t n, uint64_t key, uint64_t step)
{
    enum { RUN = 32 };
    Random random = open_streams(key, (uint64_t)(UINT32_MAX - 2) << 32, step);
    for (int64_t *list = numbers; list < numbers + n_lists * n; list += n)
        for (int64_t first = 0; first < n; first += RUN) {
            double uniform[RUN];
            int64_t partners[RUN], size = MIN(RUN, n - first);
            for (int k = 0; k < size; k += DOUBLE_LANES)
                vstore(uniform + k, random_uniform_double(&random));
            for (int64_t k = 0, i = first; k < size; k++, i++)
                __builtin_prefetch(list + (partners[k] = MIN(i, (int64_t)(uniform[k] * (i + 1)))));
            for (int64_t k = 0, i = first; k < size; k++, i++) {
                int64_t number = list[i];
                list[i] = list[partners[k]];
                list[partners[k]] = number;
            }
        }
}

static void fill_uniform(float *values, int64_t n, float width, uint64_t key)
{
    Random random = open_streams(key, (uint64_t)(UINT32_MAX - 3) << 32, 0);
    for (int64_t i = 0; i < n; i += LANES)
        vstore_part(values + i, (random_uniform(&random) - 0.5f) * width, n - i);
}

/* The last vector is filled up with NaN, which the extremes pass over. */
#define DEFINE_SUMMARY(real, vreal, vmask, lanes)                                                  \
    INLINE void summarize_##real(const real *values, int64_t n, Summary *summary)                  \
    {                                                                                              \
        vreal low = vsplat((real)INFINITY), high = -low;                                           \
        vmask nans = {0}, zeros = {0}, ones = {0}, minus_ones = {0};                               \
        for (int64_t i = 0; i < n; i += lanes) {                                                   \
            vreal x = i + lanes <= n ? vload(values + i)                                           \
                                     : vblend((1u << (n - i)) - 1, vload_part(values + i, n - i),  \
                                              vsplat((real)NAN));                                  \
            low = vmin(x, low);                                                                    \
            high = vmax(x, high);                                                                  \
            nans -= x != x;                                                                        \
            zeros -= x == 0;                                                                       \
            ones -= x == 1;                                                                        \
            minus_ones -= x == -1;                                                                 \
        }                                                                                          \
        summary->n_nan -= ROUND_UP(n, lanes) - n;                                                  \
        for (int lane = 0; lane < lanes; lane++)                                                   \
            merge(summary, (Summary){low[lane], high[lane], nans[lane], zeros[lane], ones[lane],   \
                                     minus_ones[lane]});                                           \
    }

INLINE void merge(Summary *all, Summary part)
{
    *all = (Summary){MIN(all->low, part.low),   MAX(all->high, part.high),
                     all->n_nan + part.n_nan,   all->n_zeros + part.n_zeros,
                     all->n_ones + part.n_ones, all->n_minus_ones + part.n_minus_ones};
}

DEFINE_SUMMARY(float, vfloat, vint, LANES)
DEFINE_SUMMARY(double, vdouble, vlong, DOUBLE_LANES)

INLINE void summarize_bytes(const uint8_t *values, int64_t n, Summary *summary)
{
    typedef uint8_t vbyte __attribute__((vector_size(VECTOR_BYTES)));
    uint8_t low = 255, high = 0;
    for (int64_t i = 0; i < n; i++)
        low = MIN(low, values[i]), high = MAX(high, values[i]);
    int64_t n_zeros = 0, n_ones = 0, i = 0;
    while (i + VECTOR_BYTES <= n) {
        vbyte zeros = {0}, ones = {0}, x;
        for (int k = 0; k < 255 && i + VECTOR_BYTES <= n; k++, i += VECTOR_BYTES) {
            memcpy(&x, values + i, sizeof x);
            zeros -= (vbyte)(x == 0), ones -= (vbyte)(x == 1);
        }
        for (int lane = 0; lane < VECTOR_BYTES; lane++)
            n_zeros += zeros[lane], n_ones += ones[lane];
    }
    for (; i < n; i++)
        n_zeros += values[i] == 0, n_ones += values[i] == 1;
    merge(summary, (Summary){low, high, 0, n_zeros, n_ones, 0});
}

static void summarize_run(const RowView *rows, int64_t start, int64_t stop, Summary *summary)
{
    enum { CHUNK = 1 << 15 }; /* values: they stay in cache, and narrow counters can count them */
    for (int64_t at = start; at < stop; at += CHUNK) {
        int64_t n = MIN(CHUNK, stop - at);
        if (rows->type == ROWS_UINT8)
            summarize_bytes((const uint8_t *)rows->values + at, n, summary);
        else if (rows->type == ROWS_FLOAT32)
            summarize_float((const float *)rows->values + at, n, summary);
        else
            summarize_double((const double *)rows->values + at, n, summary);
    }
}

static void summarize_share(const RowView *rows, int64_t start, int64_t stop, Summary *summary)
{
    Range part = my_part(start, stop);
    int64_t first = part.start, last = part.stop;
    Summary mine = {.low = INFINITY, .high = -INFINITY};
    if (rows->starts || rows->stride == rows->n_columns)
        summarize_run(rows, row_start(rows, first), row_start(rows, last), &mine);
    else
        for (int64_t row = first; row < last; row++)
            summarize_run(rows, row * rows->stride, row * rows->stride + rows->n_columns, &mine);
#pragma omp critical(fastrbm_summary)
    merge(summary, mine);
}

static void summarize(const RowView *rows, int64_t start, int64_t stop, Summary *summary,
                      int n_threads)
{
    ON_THREADS(n_threads, summarize_share(rows, start, stop, summary));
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

DEFINE_KERNELS(RuntimeKernels, runtime_kernels) = {copy_rows, is_canonical, largest_magnitude,
                                                   shuffle,   fill_uniform, summarize,
                                                   evaluate,  draw,         philox_block};
