#include <math.h>

#include "core/threads.h"
#include "layer/api.h"
#include "layer/product.h"
#include "layer/states.h"

static void pack_share(const RowSource *source, int64_t start, int64_t stop, Bits out)
{
    Range rows = my_part(start, stop);
    read_bit_rows(source, rows, bits_from(out, rows.start));
}

static void pack_bits(const RowSource *source, int64_t start, int64_t stop, Bits out, int n_threads)
{
    ON_THREADS(n_threads, pack_share(source, start, stop, out));
}

/* The first n of a word's bits, as bytes. */
INLINE void spread_bits(uint64_t word, int64_t n, uint8_t *out)
{
#if VECTOR_BYTES == 64
    _mm512_mask_storeu_epi8(out, ~(uint64_t)0 >> (64 - n), _mm512_maskz_set1_epi8(word, 1));
#else
    for (; n >= 8; n -= 8, word >>= 8, out += 8) {
        const uint64_t ones = 0x0101010101010101;
        uint64_t bytes = (((word & 255) * ones & 0x8040201008040201) + 127 * ones) >> 7 & ones;
        memcpy(out, &bytes, 8);
    }
    for (int i = 0; i < n; i++)
        out[i] = word >> i & 1;
#endif
}

static void unpack_rows(Bits bits, const int64_t *order, Range rows, int64_t n, uint8_t *out)
{
    for (int64_t r = rows.start; r < rows.stop; r++)
        for (int64_t i = 0; i < n; i += 64)
            spread_bits(word_of(bits, order ? order[r] : r, i / 64), MIN(64, n - i),
                        out + r * n + i);
}

static void unpack_bits(Bits bits, const int64_t *order, int64_t n_rows, int64_t n_columns,
                        uint8_t *out, int n_threads)
{
    ON_THREADS(n_threads, unpack_rows(bits, order, my_share(n_rows), n_columns, out));
}

static bool add_rows(const RowSource *source, int64_t start, int64_t stop, const float *weights,
                     double *sums)
{
    Arena arena = {0};
    RowSource dense = *source;
    dense.density = source->rows && source->rows->starts ? 0 : 1; /* read rows as they are stored */
    Operand x = new_source_operand(&arena, &dense, 1);
    float *block = ALLOCATE(&arena, float, ROUND_UP(source->n_columns, 64));
    bool done = !arena.failed;
    if (done && source->bits.at)
        add_bits(bits_from(source->bits, start), stop - start, weights + start, source->n_columns,
                 block);
    for (int64_t row = start; row < stop && done && !source->bits.at; row++) {
        load_rows(&x, &dense, NULL, row, 1);
        add_row(&x, 0, weights[row], block);
    }
    for (int64_t i = 0; i < source->n_columns && done; i++)
        sums[i] += block[i];
    release(&arena);
    return done;
}

static float dot(float *a, const float *b, int64_t n)
{
    Operand x = dense_operand((Tile){a, 0}, 1, n);
    return dot_row(&x, 0, b);
}

/* A few steps of power iteration, from the row that lies farthest from the mean. The rows stay as
 * sparse as they are: the mean is taken off each product. */
static void find_variance(const Operand *x, float *mean, float *axis, float *along, double out[2])
{
    const int64_t n = x->depth, n_rows = x->n_rows;
    for (int64_t r = 0; r < n_rows; r++)
        add_row(x, r, 1.0f / n_rows, mean);
    double mean_square = dot(mean, mean, n), farthest = -INFINITY;
    out[0] = out[1] = 0;
    for (int64_t r = 0, chosen = 0; r < n_rows; r++) {
        add_row(x, r, 1, axis);
        double square = dot_row(x, r, axis) - 2.0 * dot_row(x, r, mean) + mean_square;
        add_row(x, r, -1, axis);
        out[1] += MAX(square, 0) / n_rows;
        if (square > farthest) {
            farthest = square;
            along[chosen] = 0;
            along[chosen = r] = 1;
        }
    }
    for (int step = 0; step <= 4; step++) {
        float total = 0;
        memset(axis, 0, n * sizeof *axis);
        for (int64_t r = 0; r < n_rows; r++) {
            add_row(x, r, along[r], axis);
            total += along[r];
        }
        for (int64_t i = 0; i < n; i++)
            axis[i] -= total * mean[i];
        float length = sqrtf(dot(axis, axis, n)), centre = dot(axis, mean, n);
        out[0] = MIN(length / n_rows, out[1]);
        for (int64_t r = 0; r < n_rows && step < 4; r++)
            along[r] = length > 0 ? (dot_row(x, r, axis) - centre) / length : 0;
    }
}

static bool measure_variance(const RowSource *source, const int64_t *order, int64_t n_rows,
                             double out[2])
{
    Arena arena = {0};
    Operand x = new_source_operand(&arena, source, n_rows);
    float *mean = ALLOCATE(&arena, float, padded(x.depth));
    float *axis = ALLOCATE(&arena, float, padded(x.depth)),
          *along = ALLOCATE(&arena, float, n_rows);
    bool done = !arena.failed;
    if (done) {
        load_rows(&x, source, order, 0, n_rows);
        find_variance(&x, mean, axis, along, out);
    }
    release(&arena);
    return done;
}

DEFINE_KERNELS(LayerKernels, layer_kernels) = {pack_bits, unpack_bits, add_rows, measure_variance};
