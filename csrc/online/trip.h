/* One trip through the codebook both pulls the units toward the last row, or the last few, and
 * scores them against the next. A unit has a lane, and a feature of a panel is one cache line. */
#pragma once

#include "core/threads.h"
#include "online/api.h"
#include "sketch/frame.h"

/* Rows lie in the frame, with 0 for a missing value. Each has a line of pulls and one of scores. */
typedef struct {
    Tile last, next;
    Tile pulls, scores;
    Range units;
} Trip;

enum { PANEL_VECTORS = PANEL / LANES };
#define EACH_VECTOR UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
#define EACH_ROW(k) UNROLLED for (int k = 0; k < TOGETHER; k++)

/* A single row that may have missing values is followed by a line with 0 for those, and else 1. */
INLINE void step_panel(int metric, bool has_nan, bool moves, float *restrict units, int64_t depth,
                       const vfloat *pulls, Tile last, Tile next, float *scores)
{
    vfloat sums[4][PANEL_VECTORS] = {{{0}}}, squares[4][PANEL_VECTORS] = {{{0}}};
    for (int64_t first = 0; first < depth; first += 4)
        UNROLLED for (int i = 0; i < 4; i++)
        {
            const int64_t j = first + i;
            const float past = last.at[j], coming = next.at[j];
            EACH_VECTOR
            {
                vfloat w = vload(units + j * PANEL + v * LANES);
                if (moves) {
                    w -= pulls[v] * ((has_nan ? w * tile_row(last, 1)[j] : w) - past);
                    vstore(units + j * PANEL + v * LANES, w);
                }
                if (has_nan)
                    w *= tile_row(next, 1)[j];
                vfloat gap = w - coming;
                if (metric == COSINE)
                    sums[i][v] -= w * coming, squares[i][v] += w * w;
                else
                    sums[i][v] += metric == EUCLIDEAN ? gap * gap : vabs(gap);
            }
        }
#define TOTAL(of) ((of[0][v] + of[1][v]) + (of[2][v] + of[3][v]))
    EACH_VECTOR vstore(scores + v * LANES,
                       metric == COSINE ? TOTAL(sums) / vsqrt(vmax(TOTAL(squares), vsplat(1e-37f)))
                                        : TOTAL(sums));
#undef TOTAL
}

INLINE void step_panels(int metric, bool has_nan, Sketch sketch, Trip trip)
{
    float *units = in_panels(&sketch, trip.units.start);
    for (int64_t unit = trip.units.start; unit < trip.units.stop;
         unit += PANEL, units += PANEL * sketch.depth) {
        float *scores = trip.scores.at + unit;
        vfloat pulls[PANEL_VECTORS], most = {0};
        EACH_VECTOR most = vmax(most, pulls[v] = vload(trip.pulls.at + unit + v * LANES));
        if (vless((vfloat){0}, most))
            step_panel(metric, has_nan, true, units, sketch.depth, pulls, trip.last, trip.next,
                       scores);
        else
            step_panel(metric, has_nan, false, units, sketch.depth, pulls, trip.last, trip.next,
                       scores);
    }
}

static void trip_for_one(int metric, bool has_nan, const Sketch *sketch, const Trip *trip)
{
    UNROLLED for (int each = EUCLIDEAN; each <= MANHATTAN; each++) if (each == metric) has_nan
        ? step_panels(each, true, *sketch, *trip)
        : step_panels(each, false, *sketch, *trip);
}

/* Pulls in turn add up to w + the sum of share_k (x_k - w): each shrinks the shares before it. */
typedef struct {
    vfloat of_row[TOGETHER], sum;
} Shares;

INLINE Shares shares_of(Tile pulls)
{
    Shares shares = {.sum = {0}};
    UNROLLED for (int k = TOGETHER - 1; k >= 0; k--) shares.sum += shares.of_row[k] =
        vload(tile_row(pulls, k)) * (1 - shares.sum);
    return shares;
}

INLINE void pull_features(float *restrict units, Range features, const Shares *shares, Tile rows)
{
    for (int64_t j = features.start; j < features.stop; j++) {
        vfloat w[PANEL_VECTORS];
        EACH_VECTOR
        {
            w[v] = vload(units + j * PANEL + v * LANES);
            vfloat step = shares[v].sum * w[v];
            EACH_ROW(k) step -= shares[v].of_row[k] * tile_row(rows, k)[j];
            w[v] -= step;
        }
        EACH_VECTOR vstore(units + j * PANEL + v * LANES, w[v]);
    }
}

/* The rows as seen from the first, x_0: that is line 0, and line k has 2 (x_0 - x_k). */
typedef struct {
    Tile lines;
    float gaps[TOGETHER][TOGETHER]; /* |x_k - x_i|^2 for i < k */
} Outlook;

INLINE void look_from_first(Outlook *outlook, Tile rows, int64_t depth)
{
    Tile lines = outlook->lines;
    vfloat sums[TOGETHER][TOGETHER] = {{{0}}}, x[TOGETHER];
    for (int64_t j = 0; j < depth; j += LANES)
        EACH_ROW(k)
        {
            x[k] = vload(tile_row(rows, k) + j);
            vstore(tile_row(lines, k) + j, k ? 2 * (x[0] - x[k]) : x[0]);
            EACH_ROW(i) if (i < k) sums[k][i] += (x[k] - x[i]) * (x[k] - x[i]);
        }
    EACH_ROW(k) EACH_ROW(i) if (i < k) outlook->gaps[k][i] = vsum(sums[k][i]);
}

/* Adds the products of w - x_0 with itself and with the other lines. */
INLINE void multiply_features(const float *units, Range features, Tile lines,
                              vfloat totals[][PANEL_VECTORS])
{
    vfloat sums[TOGETHER][PANEL_VECTORS] = {{{0}}};
    for (int64_t j = features.start; j < features.stop; j++) {
        __builtin_prefetch((void *)((uintptr_t)(units + j * PANEL) + 4096));
        EACH_VECTOR
        {
            vfloat gap = vload(units + j * PANEL + v * LANES) - lines.at[j];
            EACH_ROW(k) sums[k][v] += k ? gap * tile_row(lines, k)[j] : gap * gap;
        }
    }
    EACH_ROW(k) EACH_VECTOR totals[k][v] += sums[k][v];
}

/* The Euclidean trip for TOGETHER rows, in about one instruction for each pull and each score:
 * |w - x_k|^2 = |w - x_0|^2 + 2 (w - x_0).(x_0 - x_k) + |x_0 - x_k|^2. */
static void trip_for_several(Sketch sketch, Trip trip, Outlook *outlook)
{
    enum { STRETCH = 64 }; /* features that stay in the first cache between the two loops */
    look_from_first(outlook, trip.next, sketch.depth);
    for (int64_t unit = trip.units.start; unit < trip.units.stop; unit += PANEL) {
        float *units = in_panels(&sketch, unit);
        Shares shares[PANEL_VECTORS];
        vfloat totals[TOGETHER][PANEL_VECTORS] = {{{0}}};
        uint32_t moves = 0;
        EACH_VECTOR
        {
            shares[v] = shares_of(tile_from(trip.pulls, 0, unit + v * LANES));
            moves |= vless((vfloat){0}, shares[v].sum);
        }
        for (int64_t start = 0; start < sketch.depth; start += STRETCH) {
            Range features = {start, MIN(start + STRETCH, sketch.depth)};
            if (moves)
                pull_features(units, features, shares, trip.last);
            multiply_features(units, features, outlook->lines, totals);
        }
        EACH_ROW(k)
        EACH_VECTOR vstore(tile_row(trip.scores, k) + unit + v * LANES,
                           k ? totals[0][v] + totals[k][v] + outlook->gaps[k][0] : totals[0][v]);
    }
}
