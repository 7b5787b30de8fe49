/* rate * h(unit, winner) for every unit, on the geometry of som/_grid.py. Each neighbourhood splits
 * into a term for the column and a term for the row, so a step needs few exponentials. */
#pragma once

#include <math.h>

#include "core/simd_math.h"
#include "online/api.h"
#include "sketch/lanes.h"

#define FAINT 1e-6f /* a Gaussian under this counts as 0, so that far units are only read */

/* The terms are tabled for each offset from the winner, so that they need not wait for it. */
typedef struct {
    float *across[2]; /* the terms of the columns, at whole offsets and at those plus a half */
    float *down;      /* and those of the rows */
    float radius;
} Terms;

/* On a flat grid of squares, rows and columns share the table of the longer side. */
INLINE bool shares_terms(const OnlineMap *map) { return !map->toroidal && map->row_height == 1; }

static Terms open_terms(Arena *arena, const OnlineMap *map)
{
    int64_t n = MAX(map->n_rows, map->n_columns);
    Terms terms = {.radius = NAN};
    terms.across[0] = ALLOCATE(arena, float, 2 * n + PANEL);
    terms.across[1] = ALLOCATE(arena, float, 2 * n + PANEL);
    terms.down = shares_terms(map) ? terms.across[0] : ALLOCATE(arena, float, 2 * n + PANEL);
    if (shares_terms(map) && !arena->failed)
        terms.across[0] += n - map->n_columns, terms.down += n - map->n_rows;
    return terms;
}

/* The terms of the offsets from `shift - n` on, on a line of n places `spacing` apart. The
 * Gaussian's two terms multiply to h; the others add up to less than 1 inside the neighbourhood. */
INLINE void fill_terms(float *terms, const OnlineMap *map, int64_t n, float shift, float spacing,
                       float radius)
{
    float period = map->toroidal ? (float)n : INFINITY;
    float scale = spacing / (map->neighborhood == GAUSSIAN ? MAX(radius, 1e-3f) : radius + 1e-4f);
    for (int64_t i = 0; i < 2 * n; i += LANES) {
        vfloat gap = vabs(to_float(lane_numbers()) + ((float)(i - n) + shift));
        gap = vmin(gap, period - gap) * scale;
        vstore(terms + i, map->neighborhood == GAUSSIAN ? vexp(-0.5f * gap * gap)
                          : map->neighborhood == ROUND  ? gap * gap
                          : map->neighborhood == SQUARE
                              ? if_less(gap, vsplat(1.0f), (vfloat){0}, gap)
                              : gap);
    }
}

INLINE void set_radius(Terms *terms, const OnlineMap *map, float radius)
{
    if (radius == terms->radius)
        return;
    terms->radius = radius;
    if (!shares_terms(map) || map->n_rows > map->n_columns)
        fill_terms(terms->down, map, map->n_rows, 0, map->row_height, radius);
    if (!shares_terms(map) || map->n_rows <= map->n_columns)
        fill_terms(terms->across[0], map, map->n_columns, 0, 1, radius);
    if (map->row_shift)
        fill_terms(terms->across[1], map, map->n_columns, map->row_shift, 1, radius);
}

INLINE void fill_pulls(Terms terms, const OnlineMap *map, int64_t winner, float rate, float *pulls)
{
    int64_t n_rows = map->n_rows, n_columns = map->n_columns;
    uint32_t row = (uint32_t)winner / (uint32_t)n_columns, odd = map->row_shift != 0;
    int64_t origin = n_columns - (uint32_t)winner % (uint32_t)n_columns;
    /* Rows of the other kind lie half a step to the right of an even row, and left of an odd one.
     */
    const float *alike = terms.across[0] + origin, *unlike = terms.across[1] + origin - row % 2;
    bool gaussian = map->neighborhood == GAUSSIAN;
    vfloat zero = {0};
    for (int64_t i = 0; i < n_rows; i++) {
        const float *across = (i ^ row) & odd ? unlike : alike, down = terms.down[n_rows - row + i];
        for (int64_t j = 0; j < n_columns; j += LANES) { /* the next row overwrites the excess */
            vfloat x = vload(across + j);
            vstore(pulls + i * n_columns + j,
                   gaussian ? if_less(vsplat(FAINT), x * down, x * down * rate, zero)
                            : if_less(x + down, vsplat(1.0f), vsplat(rate), zero));
        }
    }
}
