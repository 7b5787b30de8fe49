#include "chains/independent.h"
#include "chains/normal.h"
#include "chains/walk.h"

static void evaluate(const Density *density, const double *points, int64_t n, int64_t n_dims,
                     double *values, int n_threads)
{
#pragma omp parallel for num_threads(n_threads)
    for (int64_t i = 0; i < n; i++)
        values[i] = density->at_point((int)n_dims, points + i * n_dims, density->data);
}

DEFINE_KERNELS(ChainKernels, chain_kernels) = {evaluate, walk_all, sweep_normal, fill_uniform,
                                               measure_spread};
