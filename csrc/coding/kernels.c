#include "coding/api.h"
#include "core/simd.h"

#define CODE_AS(type)                                                                              \
    for (int64_t i = 0; i < n; i++) {                                                              \
        type value = ((const type *)values)[i];                                                    \
        spins[i] = (int8_t)((value == 1) - (value == (type)off));                                  \
        are_valid &= spins[i] | (allow_nan & (value != value));                                    \
    }

static bool to_spins(const void *values, int size, int64_t n, int off, bool allow_nan,
                     int8_t *restrict spins)
{
    int8_t are_valid = 1;
    if (size == 1)
        CODE_AS(int8_t)
    else if (size == 4)
        CODE_AS(float)
    else
        CODE_AS(double)
    return are_valid;
}

static void from_spins(const int8_t *restrict spins, int64_t n, int off, float *restrict values)
{
    for (int64_t i = 0; i < n; i++)
        values[i] = (float)(off + (spins[i] > 0) * (1 - off));
}

/* With x = (s + 1) / 2, x'Qx is (s + 1)'J(s + 1) / 2 for J = (Q + Q') / 4. */
static double from_qubo(double *matrix, int64_t n, double *biases)
{
    enum { TILE = 16 };
    for (int64_t top = 0; top < n; top += TILE)
        for (int64_t left = top; left < n; left += TILE)
            for (int64_t i = top; i < MIN(top + TILE, n); i++)
                for (int64_t j = MAX(left, i); j < MIN(left + TILE, n); j++)
                    matrix[i * n + j] = matrix[j * n + i] =
                        (matrix[i * n + j] + matrix[j * n + i]) / 4;
    double offset = 0;
    for (int64_t i = 0; i < n; i++) {
        vdouble sum = {0};
        for (int64_t j = 0; j < n; j += DOUBLE_LANES)
            sum += vload_part(matrix + i * n + j, n - j);
        biases[i] = vsum(sum);
        offset += (biases[i] + matrix[i * n + i]) / 2;
        matrix[i * n + i] = 0;
    }
    return offset;
}

static void add_draws(const int8_t *restrict draws, int64_t n_draws, int64_t n,
                      int32_t *restrict sums)
{
    for (int64_t draw = 0; draw < n_draws; draw++)
        for (int64_t i = 0; i < n; i++)
            sums[i] += draws[draw * n + i];
}

DEFINE_KERNELS(CodingKernels, coding_kernels) = {to_spins, from_spins, from_qubo, add_draws};
