/* Wide rows against a codebook of low rank: their coordinates, and what those leave out. */
#pragma once

#include <math.h>

#include "winner/panels.h"
#include "winner/scan.h"

/* The memory to ask for while a product runs: `step` bytes more for each feature. */
typedef struct {
    uintptr_t start;
    int64_t step;
} Ahead;

INLINE void project_rows(int n_vectors, const float *rows, int64_t room, int64_t n_features,
                         const float *basis, int64_t rank, float *out, int64_t width, Ahead ahead)
{
    vfloat sums[SHARING_ROWS][3] = {{{0}}};
    for (int64_t j = 0; j < n_features; j++) {
        __builtin_prefetch((const void *)(ahead.start + j * ahead.step), 0, 2);
        UNROLLED for (int i = 0; i < SHARING_ROWS; i++) UNROLLED for (int v = 0; v < n_vectors; v++)
            sums[i][v] += rows[i * room + j] * vload(basis + j * rank + v * LANES);
    }
    UNROLLED for (int i = 0; i < SHARING_ROWS; i++) UNROLLED for (int v = 0; v < n_vectors; v++)
        vstore(out + i * width + v * LANES, sums[i][v]);
}

/* SHARING_ROWS rows in the basis, each followed by an upper bound on its remainder's length. */
static void project(const Screen *screen, float rounding, const float *rows, int64_t room,
                    int64_t n_features, float *out, int64_t width, Ahead ahead)
{
    int64_t rank = screen->rank;
    for (int64_t k = 0, n_vectors; k < rank; k += n_vectors * LANES) {
        int64_t left = (rank - k) / LANES;
        n_vectors = left == 1 ? 1 : left % 2 && VECTOR_BYTES == 64 ? 3 : 2;
        UNROLLED for (int n = 1; n <= 3; n++) if (n == n_vectors)
            project_rows(n, rows, room, n_features, screen->basis + k, rank, out + k, width, ahead);
    }
    for (int i = 0; i < SHARING_ROWS; i++) {
        float whole = size_of(BY_SQUARES, rows + i * room, room);
        float left = whole - size_of(BY_SQUARES, out + i * width, rank);
        out[i * width + rank] = sqrtf(fabsf(left) + 4 * rounding * whole);
    }
}

/* What the basis leaves of each unit, rounded to bfloat16, and twice its length, rounded up. Word j
 * of each PANEL holds the features j and j + PANEL. Points are -2 times the units. */
static void pack_remainders(const float *points, const float *in_basis, int64_t n_units, int64_t n,
                            uint32_t *words, float *lengths, int n_threads)
{
    int64_t room = ROUND_UP(n, 2 * PANEL);
#pragma omp parallel for num_threads(n_threads)
    for (int64_t unit = 0; unit < n_units; unit++) {
        vfloat squares = {0};
        for (int64_t word = 0; word < room / 2; word += LANES) {
            vuint halves[2];
            UNROLLED for (int half = 0; half < 2; half++)
            {
                int64_t j = MIN(word + (word / PANEL + half) * PANEL, n), at = unit * n + j;
                vfloat left = vload_part(points + at, n - j) - vload_part(in_basis + at, n - j);
                squares += left * left;
                halves[half] = ((vuint)(-0.5f * left) + 0x8000) >> 16;
            }
            vuint pairs = halves[0] | halves[1] << 16;
            memcpy(words + unit * (room / 2) + word, &pairs, sizeof pairs);
        }
        lengths[unit] = sqrtf(vsum(squares)) * 1.005f;
    }
}

/* x . e for a unit's remainder e. */
static float remainder_product(const Screen *screen, const float *x, int64_t room, int64_t unit)
{
    const uint32_t *words = screen->remainders + unit * (room / 2);
    vfloat low = {0}, high = {0}, other_low = {0}, other_high = {0};
    for (int64_t j = 0; j < room; j += 2 * PANEL) {
        UNROLLED for (int lane = 0; lane < PANEL; lane += LANES)
        {
            vuint pairs;
            memcpy(&pairs, words + j / 2 + lane, sizeof pairs);
            /* Two sets of sums take turns, so that no addition waits for the last. */
            vfloat next_low = low + vload(x + j + lane) * (vfloat)(pairs << 16);
            vfloat next_high = high + vload(x + j + PANEL + lane) * (vfloat)(pairs & 0xffff0000u);
            low = other_low, other_low = next_low;
            high = other_high, other_high = next_high;
        }
    }
    return vsum(low + high + (other_low + other_high));
}

/* Replaces the bounds on a row's contenders with near-exact scores, and keeps those that may still
 * be among the n_best. `remainder` and `length` are the row's. Returns how many are kept. */
static int64_t refine(const Screen *screen, const float *x, int64_t room, float remainder,
                      float length, float margin, int n_best, int32_t *units, float *bounds,
                      int64_t n_listed)
{
    int64_t likeliest = 0;
    for (int64_t i = 1; i < n_listed; i++)
        likeliest = bounds[i] < bounds[likeliest] ? i : likeliest;
    float ceilings[2] = {INFINITY, INFINITY};
    for (int64_t turn = 0; turn < n_listed; turn++) {
        int64_t i = turn == 0 ? likeliest : turn == likeliest ? 0 : turn;
        if (bounds[i] >= ceilings[n_best - 1])
            continue;
        float spare = -point_of(screen, units[i])[screen->rank]; /* 2 |e| */
        float score = bounds[i] + remainder * spare;
        score -= 2 * remainder_product(screen, x, room, units[i]);
        float doubt = 0x1p-8f * length * spare, ceiling = score + doubt + margin; /* bfloat16 */
        bounds[i] = score - doubt;
        ceilings[1] = MIN(ceilings[1], MAX(ceilings[0], ceiling));
        ceilings[0] = MIN(ceilings[0], ceiling);
    }
    int64_t n_kept = 0;
    for (int64_t i = 0; i < n_listed; i++) {
        units[n_kept] = units[i];
        n_kept += bounds[i] < ceilings[n_best - 1];
    }
    return n_kept;
}
