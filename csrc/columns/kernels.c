#include "columns/api.h"
#include "core/row_vectors.h"
#include "core/threads.h"

static void fold_stored(const RowView *rows, int64_t row, double weight, const ColumnSums sums)
{
    for (int64_t k = rows->starts[row]; k < rows->starts[row + 1]; k++) {
        const int64_t j = rows->columns[k];
        const double x = pick_doubles(rows, k, 1)[0], gap = x - sums.centre[j];
        sums.stored[j] += weight, sums.n_stored[j]++;
        if (x != x)
            continue;
        sums.weight[j] += weight;
        sums.sum[j] += weight * gap, sums.squares[j] += weight * gap * gap;
        sums.low[j] = MIN(x, sums.low[j]), sums.high[j] = MAX(x, sums.high[j]);
    }
}

/* The sums of the vector of columns from j stay in registers. They have room for whole vectors. */
INLINE void fold_vector(const RowView view, Range rows, int64_t j, const int64_t n,
                        const double *weights, const ColumnSums *sums)
{
    vdouble sum = vload(sums->sum + j), squares = vload(sums->squares + j);
    vdouble low = vload(sums->low + j), high = vload(sums->high + j);
    vdouble counted = vload(sums->weight + j);
    const vdouble centre = vload(sums->centre + j);
    for (int64_t row = rows.start; row < rows.stop; row++) {
        const double weight = weights ? weights[row] : 1;
        if (weight == 0)
            continue;
        const vdouble x = load_doubles(&view, row * view.stride + j, n);
        const vlong is_number = (vlong)(x == x);
        const vdouble gap = (vdouble)((vlong)(x - centre) & is_number);
        sum += weight * gap, squares += weight * gap * gap;
        low = vmin(x, low), high = vmax(x, high);
        counted += (vdouble)((vlong)vsplat(weight) & is_number);
    }
    vstore(sums->sum + j, sum), vstore(sums->squares + j, squares);
    vstore(sums->low + j, low), vstore(sums->high + j, high);
    vstore(sums->weight + j, counted);
}

/* Threads share out the columns, and take as many rows at a time as stay in the first cache. */
INLINE void fold_columns(const RowView view, Range all, const double *weights,
                         const ColumnSums *sums)
{
    const int64_t n = view.n_columns, size = MAX(8, 2048 / MAX(n, 1));
    const Range vectors = my_share(CEIL_DIV(n, DOUBLE_LANES));
    for (int64_t first = all.start; first < all.stop; first += size)
        for (int64_t j = vectors.start * DOUBLE_LANES; j < vectors.stop * DOUBLE_LANES;
             j += DOUBLE_LANES) {
            const Range rows = {first, MIN(first + size, all.stop)};
            if (j + DOUBLE_LANES <= n || may_run_on(&view, rows.stop, DOUBLE_LANES))
                fold_vector(view, rows, j, DOUBLE_LANES, weights, sums);
            else
                fold_vector(view, rows, j, n - j, weights, sums);
        }
}

static void fold_dense(const RowView *rows, Range all, const double *weights,
                       const ColumnSums *sums)
{
    if (weights)
        fold_columns(*rows, all, weights, sums);
    else
        WITH_TYPE(rows, fold_columns(view, all, NULL, sums))
}

static void fold_rows(const RowView *rows, int64_t start, int64_t stop, const double *weights,
                      const ColumnSums *sums, int n_threads)
{
    if (!rows->starts)
        ON_THREADS(n_threads, fold_dense(rows, (Range){start, stop}, weights, sums));
    for (int64_t row = start; rows->starts && row < stop; row++)
        if (!weights || weights[row] > 0)
            fold_stored(rows, row, weights ? weights[row] : 1, *sums);
}

DEFINE_KERNELS(ColumnKernels, column_kernels) = {fold_rows};
