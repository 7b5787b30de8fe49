/* The rules that follow products of two spins: Boltzmann learning, and Storkey's. */
#include <math.h>

#include "core/memory.h"
#include "core/simd.h"
#include "core/threads.h"
#include "learning/api.h"
#include "spins/bits.h"

INLINE vuint bits_by_byte(vuint x)
{
    x -= x >> 1 & 0x55555555;
    x = (x & 0x33333333) + (x >> 2 & 0x33333333);
    return (x + (x >> 4)) & 0x0f0f0f0f;
}

/* The mean of s_i s_j is 1 less twice the share of the states in which the two differ, which are
 * counted 32 at a time. Bytes hold the counts of up to 31 words. */
static void add_rows(const uint32_t *up, int64_t n_states, int64_t side, double factor,
                     double *moments)
{
    int64_t stride = ROUND_UP(side, LANES), n_words = CEIL_DIV(n_states, 32);
    Range rows = my_share(side);
    for (int64_t i = rows.start; i < rows.stop; i++)
        for (int64_t j = 0; j < side; j += LANES) {
            vuint n_differ = {0};
            for (int64_t first = 0; first < n_words; first += 31) {
                vuint bytes = {0};
                for (int64_t w = first; w < MIN(first + 31, n_words); w++)
                    bytes +=
                        bits_by_byte(*(const vuint *)(up + w * stride + j) ^ up[w * stride + i]);
                bytes = (bytes & 0x00ff00ff) + (bytes >> 8 & 0x00ff00ff);
                n_differ += (bytes & 0xffff) + (bytes >> 16);
            }
            double means[LANES], *out = moments + i * side + j;
            for (int lane = 0; lane < LANES; lane++)
                means[lane] = 1 - (int32_t)n_differ[lane] * (2.0 / n_states);
            for (int at = 0; at < LANES && j + at < side; at += DOUBLE_LANES) {
                vdouble sum = vload_part(out + at, side - j - at) + factor * vload(means + at);
                vstore_part(out + at, sum, side - j - at);
            }
        }
}

static void pack_states(const int8_t *spins, int64_t n_states, int64_t n_units, uint32_t *up)
{
    Range own = my_share(CEIL_DIV(n_states, 32));
    for (int64_t w = own.start; w < own.stop; w++) {
        int n_rows = (int)MIN(32, n_states - 32 * w);
        uint32_t *words = up + w * ROUND_UP(n_units + 1, LANES);
        pack(spins + 32 * w * n_units, n_rows, n_units, 1, words);
        words[n_units] = ~0u;
        for (int64_t i = 0; i <= n_units; i++)
            words[i] &= ~0u >> (32 - n_rows);
    }
}

static bool add_moments(const int8_t *spins, int64_t n_states, int64_t n_units, double factor,
                        double *moments, int n_threads)
{
    Arena arena = {0};
    uint32_t *up =
        ALLOCATE(&arena, uint32_t, CEIL_DIV(n_states, 32) * ROUND_UP(n_units + 1, LANES));
    if (arena.failed)
        return false;
    ON_THREADS(n_threads, pack_states(spins, n_states, n_units, up));
    ON_THREADS(n_threads, add_rows(up, n_states, n_units + 1, factor, moments));
    release(&arena);
    return true;
}

/* The gradient is taken for units less their centres c (Montavon and Müller 2012), which keeps the
 * weights from doing the work of the biases where units are seldom on. With d the gaps between the
 * two phases, it is d_ij - d_i c_j - c_i d_j in the weight, and d_i less those times c in the bias.
 */
static double take_step(const Step *step, const double *weights, const double *biases,
                        double *new_weights, double *new_biases)
{
    int64_t n = step->n_units;
    const double *centres = step->centres, *mean_gaps = step->gaps + n * (n + 1);
    double longest = 0;
    for (int64_t i = 0; i < n; i++) {
        const double *gaps = step->gaps + i * (n + 1);
        vdouble by_centres = {0}, largest = {0};
        for (int64_t j = 0; j < n; j += DOUBLE_LANES) {
            vdouble old = vload_part(weights + i * n + j, n - j),
                    c = vload_part(centres + j, n - j);
            vdouble one = mean_gaps[i] * c, other = centres[i] * vload_part(mean_gaps + j, n - j);
            /* Ordered, so that the compiler cannot fuse one product and leave J unsymmetric. */
            vdouble shift = vmin(one, other) + vmax(one, other);
            vdouble slope = vload_part(gaps + j, n - j) - shift - step->penalty * old;
            if (j <= i && i < j + DOUBLE_LANES)
                slope = vblend(1u << (i - j), (vdouble){0}, slope);
            by_centres += slope * c, largest = vmax(largest, vabs(slope));
            vstore_part(new_weights + i * n + j, old + step->rate * slope, n - j);
        }
        new_biases[i] = biases[i] + step->rate * (mean_gaps[i] - vsum(by_centres));
        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            longest = MAX(longest, step->rate * largest[lane]);
        longest = MAX(longest, fabs(new_biases[i] - biases[i]) / n);
    }
    return longest;
}

INLINE double dot(const double *a, const double *b, int64_t n)
{
    vdouble sums[4] = {{0}};
    int64_t i = 0;
    while (i + 4 * DOUBLE_LANES <= n)
        UNROLLED for (int v = 0; v < 4; v++, i += DOUBLE_LANES) sums[v] +=
            vload(a + i) * vload(b + i);
    for (; i < n; i += DOUBLE_LANES)
        sums[0] += vload_part(a + i, n - i) * vload_part(b + i, n - i);
    return vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

static void storkey_terms(const double *X, const double *fields, int64_t n_patterns, int64_t n,
                          double growth, double *V)
{
    double half = 0.5, factor = 1 / (n * growth);
    for (int64_t k = 0; k < n_patterns; k++, half /= growth) {
        const double *x = X + k * n;
        double *restrict v = V + k * n;
        for (int64_t i = 0; i < n; i++)
            v[i] = half * x[i] - (fields ? fields[k * n + i] : 0);
        for (const double *y = X, *w = V; y < x; y += n, w += n) {
            double x_y = dot(x, y, n), x_w = dot(x, w, n);
            for (int64_t i = 0; i < n; i++)
                v[i] -= y[i] * x_w + w[i] * (x_y - 2 * y[i] * x[i]);
        }
        for (int64_t i = 0; i < n; i++)
            v[i] *= factor;
    }
}

static double largest_row_sum(const double *matrix, int64_t n)
{
    double largest = 0;
    for (int64_t i = 0; i < n; i++) {
        double sum = 0;
        for (int64_t j = 0; j < n; j++)
            sum += fabs(matrix[i * n + j]);
        largest = MAX(largest, sum);
    }
    return largest;
}

/* Gauss and Jordan's elimination, which needs no pivoting here. */
static double invert(double *matrix, int64_t n)
{
    double size = largest_row_sum(matrix, n);
    for (int64_t k = 0; k < n; k++) {
        double *restrict own = matrix + k * n, pivot = own[k];
        if (!(pivot > 1e-9 * size))
            return INFINITY;
        own[k] = 1;
        for (int64_t j = 0; j < n; j++)
            own[j] /= pivot;
        for (int64_t i = 0; i < n; i++) {
            if (i == k)
                continue;
            double *restrict row = matrix + i * n, factor = row[k];
            row[k] = 0;
            for (int64_t j = 0; j < n; j++)
                row[j] -= factor * own[j];
        }
    }
    return size * largest_row_sum(matrix, n);
}

DEFINE_KERNELS(UpdateKernels, update_kernels) = {add_moments, take_step, storkey_terms, invert};
