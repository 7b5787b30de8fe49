/* Bit-packed 0/1 states: making them, and what can be computed without unpacking them. */
#pragma once

#include "core/threads.h"
#include "layer/operand.h"

/* Rows are whole vectors long, so that they can be read by the vector. */
INLINE Bits new_bits(Arena *arena, int64_t n_rows, int64_t n_units)
{
    int64_t stride = ROUND_UP(bits_stride(n_units), VECTOR_BYTES);
    return (Bits){ALLOCATE(arena, uint8_t, n_rows * stride), stride};
}

INLINE Bits bits_from(Bits bits, int64_t row)
{
    return (Bits){bits.at + row * bits.stride, bits.stride};
}

INLINE uint64_t equal_bytes(const uint8_t *bytes, int64_t n, int wanted)
{
#if VECTOR_BYTES == 64
    return _mm512_cmpeq_epi8_mask(_mm512_maskz_loadu_epi8(~(uint64_t)0 >> (64 - n), bytes),
                                  _mm512_set1_epi8((char)wanted));
#else
    uint64_t word = 0;
    int i = 0;
#ifdef X86
    for (; i + 16 <= n; i += 16) {
        __m128i x = _mm_loadu_si128((const __m128i *)(bytes + i));
        word |= (uint64_t)_mm_movemask_epi8(_mm_cmpeq_epi8(x, _mm_set1_epi8((char)wanted))) << i;
    }
    for (; i < n; i += 8) { /* the caller drops the bits past n */
        __m128i x = _mm_cvtsi64_si128(load_word(bytes + i, n - i));
        word |= (uint64_t)(uint8_t)_mm_movemask_epi8(_mm_cmpeq_epi8(x, _mm_set1_epi8((char)wanted)))
                << i;
    }
#else
    for (; i < n; i++)
        word |= (uint64_t)(bytes[i] == wanted) << i;
#endif
    return word;
#endif
}

/* Which of up to 64 stored whole numbers from `at` are the wanted one. */
INLINE uint64_t equal_lanes(const RowView *rows, int64_t at, int64_t n, int wanted)
{
    uint64_t word = 0;
    if (rows->type == ROWS_FLOAT32)
        for (int i = 0; i < n; i += LANES) {
            vfloat x = vload_part((const float *)rows->values + at + i, n - i);
            word |= (uint64_t)vless(vabs(x - (float)wanted), vsplat(0.5f)) << i;
        }
    else if (rows->type == ROWS_FLOAT64)
        for (int i = 0; i < n; i += DOUBLE_LANES) {
            vdouble x = vload_part((const double *)rows->values + at + i, n - i);
            word |= (uint64_t)vless(vabs(x - (double)wanted), vsplat(0.5)) << i;
        }
    else
        word = wanted < 256 ? equal_bytes((const uint8_t *)rows->values + at, n, wanted) : 0;
    return word & ~(uint64_t)0 >> (64 - n);
}

/* Bits that are written in runs of any length, from the start of a row. */
typedef struct {
    uint8_t *at;
    uint64_t word;
    int n_held;
} BitWriter;

INLINE void write_bits(BitWriter *writer, uint64_t bits, int n)
{
    writer->word |= bits << writer->n_held;
    memcpy(writer->at, &writer->word, 8);
    writer->n_held += n;
    if (writer->n_held >= 64) {
        writer->at += 8;
        writer->n_held -= 64;
        writer->word = bits >> 1 >> (n - writer->n_held - 1);
    }
}

/* A row of codes as bits, category by category. */
INLINE void write_one_hot(const RowView codes, int64_t row, int64_t n_categories,
                          uint8_t *restrict out)
{
    BitWriter writer = {out, 0, 0};
    for (int q = 0; q < n_categories; q++)
        for (int64_t i = 0; i < codes.n_columns; i += 64) {
            int n = (int)MIN(64, codes.n_columns - i);
            write_bits(&writer, equal_lanes(&codes, row * codes.stride + i, n, q), n);
        }
    if (writer.n_held)
        memcpy(writer.at, &writer.word, 8);
}

/* One row of a 0/1 source as bits. */
static inline void read_bits(const RowSource *source, int64_t row, uint8_t *out)
{
    int64_t n_bytes = bits_stride(source->n_columns);
    if (source->bits.at) {
        if (n_bytes == 8) /* too short to pay for a call */
            memcpy(out, bits_from(source->bits, row).at, 8);
        else
            memcpy(out, bits_from(source->bits, row).at, n_bytes);
        return;
    }
    const RowView *rows = source->rows;
    const int64_t n = rows->n_columns;
    if (rows->starts) {
        memset(out, 0, n_bytes);
        WITH_VALUES(rows, for (int64_t k = rows->starts[row]; k < rows->starts[row + 1]; k++)
                              out[rows->columns[k] / 8] |=
                          (values[k] == 1) << rows->columns[k] % 8);
    } else if (source->one_hot && rows->type == ROWS_UINT8 && n <= 64) { /* one load serves all */
        write_one_hot((RowView){ROWS_UINT8, 1, MIN(n, 64),
                                .values = (const uint8_t *)rows->values + row * rows->stride},
                      0, source->n_columns / n, out);
    } else if (source->one_hot) {
        write_one_hot(*rows, row, source->n_columns / n, out);
    } else {
        for (int64_t i = 0; i < n; i += 64) {
            uint64_t word = equal_lanes(rows, row * rows->stride + i, MIN(64, n - i), 1);
            memcpy(out + i / 8, &word, 8);
        }
    }
}

/* The same for some rows, into the first of `out`. */
static inline void read_bit_rows(const RowSource *source, Range rows, Bits out)
{
    for (int64_t row = rows.start; row < rows.stop; row++)
        read_bits(source, row, bits_from(out, row - rows.start).at);
}

/* The states of the vector of units from `first`, in the low bits. */
INLINE uint32_t lanes_of(const uint8_t *row, uint64_t first)
{
    uint16_t bits;
    memcpy(&bits, row + first / 16 * 2, 2);
    return REAL_LANES == 16 ? bits : bits >> first % 16;
}

/* The sum of `values` over the units that are on. `values` is padded to a multiple of 64. */
static inline real dot_bits(const uint8_t *row, const real *values, int64_t n_units)
{
    vreal sums[4] = {{0}};
    for (uint64_t first = 0; first < (uint64_t)n_units; first += 4 * REAL_LANES)
        UNROLLED for (int v = 0; v < 4; v++) sums[v] =
            vblend(lanes_of(row + first / 16 * 2, first % 16 + v * REAL_LANES),
                   sums[v] + vload(values + first + v * REAL_LANES), sums[v]);
    return vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* out += the sum over rows of factors[r] * row r. `out` is padded to a multiple of 64. */
static inline void add_bits(Bits bits, int64_t n_rows, const float *factors, int64_t n_units,
                            float *out)
{
    for (uint64_t first = 0; first < (uint64_t)n_units; first += 4 * LANES) {
        vfloat sums[4] = {{0}};
        for (int64_t r = 0; r < n_rows; r++)
            UNROLLED for (int v = 0; v < 4; v++) sums[v] =
                vblend(lanes_of(bits_from(bits, r).at + first / 8, v * LANES), sums[v] + factors[r],
                       sums[v]);
        UNROLLED for (int v = 0; v < 4; v++)
            vstore(out + first + v * LANES, vload(out + first + v * LANES) + sums[v]);
    }
}

/* Transposes 32 by 32 bits in each lane at once: bit j of square[i] becomes bit i of square[j].
 * Each round swaps the off-diagonal blocks of one size. */
INLINE void transpose_bits(vuint square[32])
{
    uint32_t low = 0xffff;
    UNROLLED for (int size = 16; size > 0; size /= 2, low ^= low << size)
        UNROLLED for (int i = 0; i < 32; i++) if (!(i & size))
    {
        vuint a = square[i], b = square[i + size];
        square[i] = (a & low) | (b << size & ~low);
        square[i + size] = (a >> size & low) | (b & ~low);
    }
}
