#include "coding/api.h"
#include "core/threads.h"
#include "spins/bits.h"
#include "spins/bytes.h"

enum { WRONG = 2, RUN = 256 }; /* what any other value becomes; values coded at a time */

/* The choice is made among reals, so that there is one result to narrow, and not three. */
#define CODE_AS(real, vreal, lanes)                                                                \
    for (int64_t start = 0; start < n; start += RUN) {                                             \
        const real *from = (const real *)values + start;                                           \
        int64_t used = MIN(RUN, n - start);                                                        \
        real codes[RUN];                                                                           \
        for (int64_t i = 0; i < used; i += lanes) {                                                \
            __builtin_prefetch(from + i + 2 * RUN);                                                \
            vreal x = vload_part(from + i, used - i), zero = {0};                                  \
            vreal other = vselect((x == x) | -!allow_nan, zero + WRONG, zero);                     \
            vstore(codes + i, vselect(x == 1, x, vselect(x == (real)off, zero - 1, other)));       \
        }                                                                                          \
        for (int64_t i = 0; i < used; i++) {                                                       \
            spins[start + i] = (int8_t)(int32_t)codes[i];                                          \
            is_wrong |= spins[start + i] == WRONG;                                                 \
        }                                                                                          \
    }

static bool to_spins(const void *values, int size, int64_t n, int off, bool allow_nan,
                     int8_t *restrict spins)
{
    int8_t is_wrong = 0;
    if (size == 4)
        CODE_AS(float, vfloat, LANES)
    else if (size == 8)
        CODE_AS(double, vdouble, DOUBLE_LANES)
    else
        for (int64_t i = 0; i < n; i++) {
            int8_t value = ((const int8_t *)values)[i];
            spins[i] = (int8_t)((value == 1) - (value == (int8_t)off));
            is_wrong |= !spins[i];
        }
    return !is_wrong;
}

static void transpose(const int8_t *spins, int64_t n_rows, int64_t n_columns, int8_t *out)
{
    transpose_bytes((const uint8_t *)spins, n_rows, n_columns, n_columns, (uint8_t *)out, n_rows);
}

static void from_spins(const int8_t *restrict spins, int64_t n, int off, float *restrict values)
{
    for (int64_t i = 0; i < n; i++)
        values[i] = (float)(off + (spins[i] > 0) * (1 - off));
}

typedef double Four __attribute__((vector_size(32), aligned(8)));

#define EACH_OF_FOUR UNROLLED for (int r = 0; r < 4; r++)

INLINE void turn(const Four *in, Four *out)
{
    EACH_OF_FOUR out[r] = (Four){in[0][r], in[1][r], in[2][r], in[3][r]};
}

/* The calling thread's bands of rows, with their mirror images, by squares that are turned in
 * registers. The processor does not look ahead down a column, or along so many rows. */
static bool symmetrize_bands(const double *matrix, int64_t n, double factor, double *out)
{
    enum { BAND = 32 };
    int64_t whole = n / 4 * 4;
    Four sizes = {0};
    for (int64_t band = BAND * omp_get_thread_num(); band < n;
         band += BAND * omp_get_num_threads()) {
        for (int64_t left = band; left < whole; left += 4)
            for (int64_t top = band; top < MIN(band + BAND, left + 4); top += 4) {
                int64_t upper = top * n + left, lower = left * n + top;
                Four a[4], b[4];
                EACH_OF_FOUR b[r] = *(const Four *)(matrix + lower + r * n);
                turn(b, a);
                EACH_OF_FOUR a[r] = (a[r] + *(const Four *)(matrix + upper + r * n)) * factor;
                turn(a, b);
                EACH_OF_FOUR *(Four *)(out + upper + r * n) = a[r];
                EACH_OF_FOUR *(Four *)(out + lower + r * n) = b[r];
                sizes += (a[0] * a[0] + a[1] * a[1]) + (a[2] * a[2] + a[3] * a[3]);
                EACH_OF_FOUR __builtin_prefetch((top & 4 ? matrix : out) + lower + (8 + r) * n + 4);
                EACH_OF_FOUR __builtin_prefetch((left & 4 ? matrix : out) + upper + r * n + 20);
            }
        for (int64_t i = band; i < MIN(band + BAND, n); i++)
            for (int64_t j = MAX(i, whole); j < n; j++) {
                double sum = (matrix[i * n + j] + matrix[j * n + i]) * factor;
                out[i * n + j] = out[j * n + i] = sum, sizes[0] += sum * sum;
            }
    }
    return (sizes[0] + sizes[1] + sizes[2] + sizes[3]) * 0 == 0;
}

static bool symmetrize(const double *matrix, int64_t n, double factor, double *out, int n_threads)
{
    RETURN_ON_THREADS(n_threads, symmetrize_bands(matrix, n, factor, out));
}

static void sum_rows(const double *matrix, int64_t n, Range rows, double *sums)
{
    for (int64_t i = rows.start; i < rows.stop; i++) {
        vdouble even = {0}, odd = {0};
        for (int64_t j = 0; j < n; j += 2 * DOUBLE_LANES) {
            even += vload_part(matrix + i * n + j, n - j);
            odd += vload_part(matrix + i * n + j + DOUBLE_LANES, n - j - DOUBLE_LANES);
        }
        sums[i] = vsum(even + odd);
    }
}

/* With x = (s + 1) / 2, x'Qx is (s + 1)'J(s + 1) / 2 for J = (Q + Q') / 4. */
static double from_qubo(const double *Q, int64_t n, double *J, double *biases, int n_threads)
{
    symmetrize(Q, n, 0.25, J, n_threads);
    ON_THREADS(n_threads, sum_rows(J, n, my_share(n), biases));
    double offset = 0;
    for (int64_t i = 0; i < n; i++)
        offset += (biases[i] + J[i * n + i]) / 2, J[i * n + i] = 0;
    return offset;
}

/* Away from the ends, whole vectors are read and written; the next row covers what is too much. */
static void look_up(const int8_t *spins, int64_t n_states, int n, const char *table, int size,
                    char *out)
{
    uint64_t all = (1 << n) - 1;
    int64_t state = 0;
    for (; state < n_states - SHORT_ROW; state++, spins += n, out += size)
        memcpy(out, table + (~negative_bytes(spins, SHORT_ROW) & all) * size, SHORT_ROW);
    for (int8_t row[SHORT_ROW] = {0}; state < n_states; state++, spins += n, out += size)
        memcpy(out, table + (~negative_bytes(memcpy(row, spins, n), SHORT_ROW) & all) * size, size);
}

static void add_draws(const int8_t *restrict draws, int64_t n_draws, int64_t n,
                      int32_t *restrict sums)
{
    for (int64_t draw = 0; draw < n_draws; draw++)
        for (int64_t i = 0; i < n; i++)
            sums[i] += draws[draw * n + i];
}

DEFINE_KERNELS(CodingKernels, coding_kernels) = {to_spins,  transpose, from_spins, symmetrize,
                                                 from_qubo, look_up,   add_draws};
