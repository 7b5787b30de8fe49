/* Weights in panels. A matrix of `depth` inputs by `n_units` units is cut into strips of four
 * vectors of units (the last may be narrower), each contiguous and padded with zeros. A product
 * keeps a panel's sums in registers, and the panel in the nearest cache. */
#pragma once

#include "layer/square.h"

enum { PANEL_VECTORS = 4, PANEL = PANEL_VECTORS * REAL_LANES };

typedef struct {
    real *values; /* depth * padded(n_units) */
    int64_t depth, n_units;
} Panels;

INLINE int64_t count_panels(int64_t n_units) { return CEIL_DIV(n_units, PANEL); }

INLINE int panel_width(int64_t n_units, int64_t panel)
{
    return (int)MIN(PANEL, padded(n_units) - panel * PANEL);
}

/* The stride of a panel is its width. */
INLINE Tile panel_of(Panels weights, int64_t panel)
{
    return (Tile){weights.values + panel * PANEL * weights.depth,
                  panel_width(weights.n_units, panel)};
}

/* to[column][row] = from[row][column]. The rows of `to` are padded with zeros to whole vectors. */
static inline void transpose(Tile from, int64_t n_rows, int64_t n_columns, Tile to)
{
    for (int64_t row = 0; row < n_rows; row += REAL_LANES)
        for (int64_t column = 0; column < n_columns; column += REAL_LANES) {
            vreal square[REAL_LANES];
            UNROLLED for (int i = 0; i < REAL_LANES; i++) square[i] =
                row + i < n_rows ? vload_part(tile_row(from, row + i) + column, n_columns - column)
                                 : (vreal){0};
            transpose_square(square);
            UNROLLED for (int i = 0; i < REAL_LANES; i++) if (column + i < n_columns)
                vstore(tile_row(to, column + i) + row, square[i]);
        }
}

/* Sets `to` to one panel of a row-major matrix: depth by units, or units by depth if `transposed`.
 */
static inline void copy_panel(Panels weights, int64_t panel, const real *matrix, bool transposed,
                              Tile to)
{
    int64_t first = panel * PANEL, n = MIN(PANEL, weights.n_units - first);
    if (transposed) {
        transpose((Tile){(real *)matrix + first * weights.depth, weights.depth}, n, weights.depth,
                  to);
        return;
    }
    for (int64_t i = 0; i < weights.depth; i++)
        for (int64_t j = 0; j < n; j += REAL_LANES)
            vstore(tile_row(to, i) + j,
                   vload_part(matrix + i * weights.n_units + first + j, n - j));
}

static inline void pack_panel(Panels weights, int64_t panel, const real *matrix, bool transposed)
{
    copy_panel(weights, panel, matrix, transposed, panel_of(weights, panel));
}

/* The way back, to depth by units. */
static inline void unpack_panel(Panels weights, int64_t panel, real *matrix)
{
    Tile from = panel_of(weights, panel);
    int64_t first = panel * PANEL, n = MIN(PANEL, weights.n_units - first);
    for (int64_t i = 0; i < weights.depth; i++)
        for (int64_t j = 0; j < n; j += REAL_LANES)
            vstore_part(matrix + i * weights.n_units + first + j, vload(tile_row(from, i) + j),
                        n - j);
}
