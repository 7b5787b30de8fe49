/* The centre of a frame: amid the units, whatever a few stray ones do. */
#pragma once

#include "sketch/frame.h"

static double place_centre(const Codebook *codebook, const Frame *frame, bool at_zero)
{
    enum { N_SOME = 9, N_TRIMMED = 2 };
    int64_t n = codebook->n_features;
    const double *some[N_SOME];
    double factors[N_SOME];
    for (int i = 0; i < N_SOME; i++) { /* by the golden ratio, so that they line up on no grid */
        some[i] = codebook->units + (i + 1) * 618034 % 1000000 * codebook->n_units / 1000000 * n;
        factors[i] = frame->normalize ? fmin(1 / sqrt(sum_of_squares(some[i], n)), 1e150) : 1;
    }
    vdouble spreads = {0};
    for (int64_t j = 0; j < n; j += DOUBLE_LANES) {
        vdouble sorted[N_SOME], centre = {0};
        UNROLLED for (int i = 0; i < N_SOME; i++)
        {
            vdouble x = vload_part(some[i] + j, n - j) * factors[i];
            UNROLLED for (int place = 0; place < i; place++)
            {
                vdouble low = vmin(x, sorted[place]);
                x = vmax(x, sorted[place]), sorted[place] = low;
            }
            sorted[i] = x;
        }
        for (int i = N_TRIMMED; !at_zero && i < N_SOME - N_TRIMMED; i++)
            centre += sorted[i] * (1.0 / (N_SOME - 2 * N_TRIMMED));
        vstore_part(frame->centre + j, centre, n - j);
        spreads = vmax(spreads, vmax(sorted[N_SOME - 1] - centre, centre - sorted[0]));
    }
    double spread = 0;
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        spread = MAX(spread, spreads[lane]);

    /* Rows are read quickest around a float32 centre: take one if it is near enough. */
    int64_t n_near = 0;
    for (int64_t j = 0; j < n; j++)
        n_near += fabs((float)frame->centre[j] - frame->centre[j]) <= spread;
    for (int64_t j = 0; n_near == n && j < n; j++)
        frame->centre[j] = (float)frame->centre[j];
    return spread;
}
