/* Squares of as many vectors as a vector has lanes. */
#pragma once

#include "layer/real.h"

/* f(lane, half, lanes), for each lane. */
#define TWO(f, half, n, i) f((i), half, n), f((i + 1), half, n)
#define FOUR(f, half, n, i) TWO(f, half, n, i), TWO(f, half, n, i + 2)
#define EIGHT(f, half, n, i) FOUR(f, half, n, i), FOUR(f, half, n, i + 4)
#if VECTOR_BYTES == 64
#define OF_FLOATS(f, half) EIGHT(f, half, 16, 0), EIGHT(f, half, 16, 8)
#define OF_DOUBLES(f, half) EIGHT(f, half, 8, 0)
#elif VECTOR_BYTES == 32
#define OF_FLOATS(f, half) EIGHT(f, half, 8, 0)
#define OF_DOUBLES(f, half) FOUR(f, half, 4, 0)
#else
#define OF_FLOATS(f, half) FOUR(f, half, 4, 0)
#define OF_DOUBLES(f, half) TWO(f, half, 2, 0)
#endif
#ifdef DOUBLE_PRECISION
#define OF_REALS OF_DOUBLES
#else
#define OF_REALS OF_FLOATS
#endif
#ifdef __clang__
#define SHUFFLE(a, b, vmask, lanes) __builtin_shufflevector(a, b, lanes)
#else
#define SHUFFLE(a, b, vmask, lanes) __builtin_shuffle(a, b, (vmask){lanes})
#endif

/* Shuffles are cheapest within cells of 16 bytes, or of whole cells. Of two vectors of n lanes, ZIP
 * interleaves one half of each cell, PICK takes the even or the odd lanes of each cell, and UNZIP
 * takes the even or the odd cells. */
#define CELL(n) ((n)*16 / VECTOR_BYTES)
#define ZIP(lane, half, n)                                                                         \
    (lane / CELL(n) * CELL(n) + half * CELL(n) / 2 + lane % CELL(n) / 2 + lane % 2 * n)
#define PICK(lane, odd, n)                                                                         \
    (lane / CELL(n) * CELL(n) + 2 * lane % CELL(n) + odd + 2 * (lane % CELL(n)) / CELL(n) * n)
#define UNZIP(lane, odd, n) ((2 * (lane / CELL(n)) + odd) * CELL(n) + lane % CELL(n))

/* Transposes first within cells, then the cells themselves. Each round moves one bit of the row
 * number into the lane number. */
INLINE void transpose_square(vreal square[REAL_LANES])
{
    const int cell = CELL(REAL_LANES);
    UNROLLED for (int round = 0; round < __builtin_ctz(REAL_LANES); round++)
    {
        vreal next[REAL_LANES];
        UNROLLED for (int i = 0; i < REAL_LANES / 2; i++)
        {
            if (round < __builtin_ctz(cell)) {
                int k = i % (cell / 2), a = 2 * (i - k) + k, b = a + cell / 2;
                next[2 * i] = SHUFFLE(square[a], square[b], vmask, OF_REALS(ZIP, 0));
                next[2 * i + 1] = SHUFFLE(square[a], square[b], vmask, OF_REALS(ZIP, 1));
            } else {
                int a = 2 * i - i % cell, b = a + cell;
                next[i] = SHUFFLE(square[a], square[b], vmask, OF_REALS(UNZIP, 0));
                next[i + REAL_LANES / 2] = SHUFFLE(square[a], square[b], vmask, OF_REALS(UNZIP, 1));
            }
        }
        UNROLLED for (int i = 0; i < REAL_LANES; i++) square[i] = next[i];
    }
}

/* Lane i is the sum of the lanes of square[i], added in the same order for each i. */
#define DEFINE_SUM_EACH(name, vector, vmask, lanes, OF)                                            \
    INLINE vector name(vector square[lanes])                                                       \
    {                                                                                              \
        UNROLLED for (int round = 1; round <= __builtin_ctz(lanes); round++)                       \
            UNROLLED for (int i = 0; i < lanes >> round; i++)                                      \
        {                                                                                          \
            vector a = square[2 * i], b = square[2 * i + 1];                                       \
            square[i] =                                                                            \
                round <= __builtin_ctz(CELL(lanes))                                                \
                    ? SHUFFLE(a, b, vmask, OF(PICK, 0)) + SHUFFLE(a, b, vmask, OF(PICK, 1))        \
                    : SHUFFLE(a, b, vmask, OF(UNZIP, 0)) + SHUFFLE(a, b, vmask, OF(UNZIP, 1));     \
        }                                                                                          \
        return square[0];                                                                          \
    }
DEFINE_SUM_EACH(sum_each, vdouble, vlong, DOUBLE_LANES, OF_DOUBLES)
DEFINE_SUM_EACH(sum_each_real, vreal, vmask, REAL_LANES, OF_REALS)
