/* Matrices of bytes. */
#pragma once

#include "core/simd.h"

enum { SQUARE = 16 };

typedef uint8_t Sixteen __attribute__((vector_size(SQUARE)));

/* Eight bytes of a and of b, from byte i on, in turns. */
// clang-format off
#define TURNS(i) i, i + 16, i + 1, i + 17, i + 2, i + 18, i + 3, i + 19
// clang-format on
#ifdef __clang__
#define INTERLEAVE(a, b, i) __builtin_shufflevector(a, b, TURNS(i), TURNS(i + 4))
#else
#define INTERLEAVE(a, b, i) __builtin_shuffle(a, b, (Sixteen){TURNS(i), TURNS(i + 4)})
#endif

/* Four perfect shuffles turn a square of bytes. */
INLINE void turn_bytes(const uint8_t *from, int64_t from_stride, uint8_t *to, int64_t to_stride)
{
    Sixteen rows[SQUARE], old[SQUARE];
    UNROLLED for (int r = 0; r < SQUARE; r++) memcpy(rows + r, from + r * from_stride, SQUARE);
    UNROLLED for (int round = 0; round < 4; round++)
    {
        UNROLLED for (int r = 0; r < SQUARE; r++) old[r] = rows[r];
        UNROLLED for (int r = 0; r < SQUARE / 2; r++)
        {
            rows[2 * r] = INTERLEAVE(old[r], old[r + 8], 0);
            rows[2 * r + 1] = INTERLEAVE(old[r], old[r + 8], 8);
        }
    }
    UNROLLED for (int r = 0; r < SQUARE; r++) memcpy(to + r * to_stride, rows + r, SQUARE);
}

/* The last squares overlap those before them. */
static inline void transpose_bytes(const uint8_t *from, int64_t n_rows, int64_t n_columns,
                                   int64_t from_stride, uint8_t *to, int64_t to_stride)
{
    if (MIN(n_rows, n_columns) < SQUARE) {
        for (int64_t i = 0; i < n_rows; i++)
            for (int64_t j = 0; j < n_columns; j++)
                to[j * to_stride + i] = from[i * from_stride + j];
        return;
    }
    for (int64_t left = 0; left < n_columns; left += SQUARE)
        for (int64_t top = 0; top < n_rows; top += SQUARE) {
            int64_t i = MIN(top, n_rows - SQUARE), j = MIN(left, n_columns - SQUARE);
            turn_bytes(from + i * from_stride + j, from_stride, to + j * to_stride + i, to_stride);
        }
}
