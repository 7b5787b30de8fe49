/* Up to 32 rows of spins as one word per unit, with bit c set where row c is up. */
#pragma once

#include <stdint.h>
#include <string.h>

/* Sets a bit where a row is above 0 (`sign` 1) or below it (-1). Lanes to spare copy the last row,
 * so that they come to rest with it. */
static void pack(const int8_t *rows, int n_rows, int64_t n, int8_t sign, uint32_t *restrict words)
{
    memset(words, 0, n * sizeof *words);
    for (int lane = 0; lane < n_rows; lane++) {
        uint32_t bits = lane == n_rows - 1 ? ~0u << lane : 1u << lane;
        for (int64_t i = 0; i < n; i++)
            words[i] |= rows[lane * n + i] == sign ? bits : 0;
    }
}

static void unpack(const uint32_t *words, uint32_t lanes, int64_t n, int8_t *restrict rows)
{
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes);
        for (int64_t i = 0; i < n; i++)
            rows[lane * n + i] = words[i] & 1u << lane ? 1 : -1;
    }
}
