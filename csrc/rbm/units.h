/* Binary units: on with probability sigmoid(field). */
#pragma once

#include "core/random.h"
#include "layer/fixed.h"
#include "rbm/conditional.h"

INLINE vfloat binary_mean(vfloat field) { return vsigmoid(field); }

INLINE uint32_t draw_from_mean(vfloat mean, Random *random)
{
    return vless(random_uniform(random), mean);
}

/* u < 1 / (1 + e^-field), without the division. */
INLINE uint32_t draw_from_field(vfloat field, Random *random)
{
    vfloat u = random_uniform(random);
    return vless(u * vexp(-field) + u, vsplat(1.0f));
}

/* Stores the states of one panel of units. Panels never share a byte. */
INLINE void store_states(Bits states, int64_t row, int64_t panel, uint64_t word)
{
    memcpy(states.at + row * states.stride + panel * (PANEL / 8), &word, PANEL / 8);
}

/* Draws one panel of units for each row of `fields`. */
static inline void sample_panel(Tile fields, int64_t n_rows, int64_t panel, int64_t n_units,
                                Random random, Bits states)
{
    int64_t n = MIN(PANEL, n_units - panel * PANEL);
    uint64_t units = ~(uint64_t)0 >> (64 - n);
    WITH_VECTORS(
        padded(n), for (int64_t r = 0; r < n_rows; r++) {
            uint64_t word = 0;
            EACH_VECTOR word |=
                (uint64_t)draw_from_field(vload(VECTOR_AT(tile_row(fields, r))), &random)
                << (v * LANES);
            store_states(states, r, panel, word & units);
        });
}

/* The streams of one panel of units in one group of rows. */
INLINE Random panel_streams(uint64_t key, int64_t group, int64_t panel, int64_t step)
{
    return open_streams(key, (uint64_t)group << 32 | (uint64_t)(panel * PANEL), step);
}
