#include "chains/normal.h"
#include "chains/walk.h"

static void evaluate_rows(const Density *density, const double *points, Range rows, int64_t n_dims,
                          double *values)
{
    for (int64_t i = rows.start; i < rows.stop; i++)
        values[i] = density->at_point((int)n_dims, points + i * n_dims, density->data);
}

static void evaluate(const Density *density, const double *points, int64_t n, int64_t n_dims,
                     double *values, int n_threads)
{
    ON_THREADS(n_threads, evaluate_rows(density, points, my_share(n), n_dims, values));
}

static void copy_points(const double *points, int64_t n, int64_t n_dims, bool transposed,
                        double *out)
{
    const int64_t stride = padded_length(n_dims);
    for (int64_t i = 0; !transposed && i < n; i++)
        copy_point(out + i * n_dims, points + i * stride, n_dims);
    for (int64_t first = 0; transposed && first < n; first += 64)
        for (int64_t j = 0; j < n_dims; j++)
            for (int64_t i = first; i < MIN(first + 64, n); i++)
                out[j * n + i] = points[i * stride + j];
}

DEFINE_KERNELS(ChainKernels, chain_kernels) = {evaluate, walk_all, sweep_normal, copy_points};
