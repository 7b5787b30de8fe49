/* Bit-packed 0/1 states: making them, and what can be computed without unpacking them. */
#pragma once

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

/* One row of a 0/1 source as bits. `room` holds its columns rounded up to 64, and ends in zeros. */
static inline void read_bits(const RowSource *source, int64_t row, float *room, uint8_t *out)
{
    int64_t n_bytes = bits_stride(source->n_columns);
    if (source->bits.at) {
        memcpy(out, bits_from(source->bits, row).at, n_bytes);
        return;
    }
    read_row(source->rows, row, room);
    if (source->one_hot) {
        memset(out, 0, n_bytes);
        for (int64_t i = 0, n_sites = source->rows->n_columns; i < n_sites; i++) {
            uint64_t unit = (int64_t)room[i] * n_sites + i;
            out[unit / 8] |= 1 << unit % 8;
        }
        return;
    }
    for (int64_t at = 0; at < n_bytes; at += 8) {
        uint64_t word = 0;
        UNROLLED for (int i = 0; i < 64; i += LANES) word |=
            (uint64_t)vless((vfloat){0}, vload(room + 8 * at + i)) << i;
        memcpy(out + at, &word, 8);
    }
}

/* The states of the vector of units from `first`, in the low bits. */
INLINE uint32_t lanes_of(const uint8_t *row, int64_t first)
{
    uint16_t bits;
    memcpy(&bits, row + first / 16 * 2, 2);
    return LANES == 16 ? bits : bits >> first % 16;
}

/* The sum of `values` over the units that are on. `values` is padded to a multiple of 64. */
static inline float dot_bits(const uint8_t *row, const float *values, int64_t n_units)
{
    vfloat sums[4] = {{0}};
    for (uint64_t first = 0; first < (uint64_t)n_units; first += 4 * LANES)
        UNROLLED for (int v = 0; v < 4; v++) sums[v] =
            vblend(lanes_of(row + first / 8, v * LANES),
                   sums[v] + vload(values + first + v * LANES), sums[v]);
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
