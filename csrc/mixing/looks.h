/* Looks at the states of Gibbs chains: their sum over time, and their places along a few axes. */
#pragma once

#include "core/simd.h"
#include "mixing/api.h"

INLINE void look_at_row(const void *row, Watch watch, float *total, double *places,
                        const bool packed)
{
    vfloat sums[N_AXES] = {{0}};
    for (int64_t j = 0; j < watch.n_units; j += LANES) {
        vfloat x;
        if (packed) {
            uint16_t bits = 0;
            memcpy(&bits, (const uint8_t *)row + (uint64_t)j / 8, CEIL_DIV(LANES, 8));
            x = vblend(bits >> j % 8 * (LANES < 8), vsplat(1.0f), vsplat(0.0f));
        } else
            x = vload_part((const float *)row + j, watch.n_units - j);
        vstore(total + j, vload(total + j) + x);
        UNROLLED for (int k = 0; k < N_AXES; k++) sums[k] +=
            x * vload(watch.axes + k * watch.width + j);
    }
    UNROLLED for (int k = 0; k < N_AXES; k++) places[k] = vsum(sums[k]);
}

static void look(Watch watch, const void *states, int64_t row_bytes, bool packed,
                 const int64_t *rows, double *places)
{
    for (int64_t i = 0; i < watch.n_rows; i++, places += N_AXES) {
        const char *row = (const char *)states + rows[i] * row_bytes;
        if (packed)
            look_at_row(row, watch, watch.totals + i * watch.width, places, true);
        else
            look_at_row(row, watch, watch.totals + i * watch.width, places, false);
    }
}
