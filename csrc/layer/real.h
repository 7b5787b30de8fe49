/* The floating-point type of a translation unit: define DOUBLE_PRECISION first for doubles. */
#pragma once

#include "core/row_vectors.h"
#include "core/simd_math.h"

#ifdef DOUBLE_PRECISION
typedef double real;
typedef vdouble vreal;
typedef vlong vmask;
#define REAL_LANES (VECTOR_BYTES / 8)
#else
typedef float real;
typedef vfloat vreal;
typedef vint vmask;
#define REAL_LANES (VECTOR_BYTES / 4)
#endif

/* Rows of reals, `stride` apart. A stride of 0 repeats one row, as for a bias. */
typedef struct {
    real *at;
    int64_t stride;
} Tile;

INLINE real *tile_row(Tile tile, int64_t row) { return tile.at + row * tile.stride; }

INLINE Tile tile_from(Tile tile, int64_t row, int64_t column)
{
    return (Tile){tile_row(tile, row) + column, tile.stride};
}

/* n, rounded up to whole vectors. */
INLINE int64_t padded(int64_t n) { return ROUND_UP(n, REAL_LANES); }

/* The same, and odd in vectors, so that the rows of a tile spread over the cache's sets. */
INLINE int64_t spread(int64_t n) { return padded(n) | REAL_LANES; }

/* Up to a vector of floats, as reals. The lanes past the first n are 0. */
INLINE vreal load_floats_as_reals(const float *from, int64_t n)
{
#ifndef DOUBLE_PRECISION
    return vload_part(from, n);
#else
    return pick_doubles(&(RowView){ROWS_FLOAT32, .values = from}, 0, MAX(n, 0));
#endif
}
