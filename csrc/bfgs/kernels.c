/* One pass over the inverse Hessian for each step of BFGS, where BLAS would make three. */
#define DOUBLE_PRECISION
#include "bfgs/api.h"
#include "layer/product.h"

static void update_and_multiply(double *strips, int64_t n, const double *a, const double *b,
                                const double *x, double *out)
{
    enum { n_vectors = PANEL_VECTORS };
    for (int64_t j = 0; j < n; j += PANEL) {
        double *row = strips + j / STRIP * STRIP * n + j % STRIP;
        vreal as[n_vectors], bs[n_vectors], sums[n_vectors] = {{0}};
        EACH_VECTOR
        {
            as[v] = vload_part(VECTOR_AT(a + j), n - j - v * REAL_LANES);
            bs[v] = vload_part(VECTOR_AT(b + j), n - j - v * REAL_LANES);
        }
        for (int64_t i = 0; i < n; i++, row += STRIP) {
            const double a_i = a[i], b_i = b[i], x_i = x[i];
            EACH_VECTOR
            {
                vreal entries = vload(VECTOR_AT(row)) + a_i * bs[v] + b_i * as[v];
                vstore(VECTOR_AT(row), entries);
                sums[v] += x_i * entries;
            }
        }
        EACH_VECTOR vstore_part(VECTOR_AT(out + j), sums[v], n - j - v * REAL_LANES);
    }
}

DEFINE_KERNELS(BfgsKernels, bfgs_kernels) = {update_and_multiply};
