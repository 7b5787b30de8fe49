/* From the user's two values to spins. */
#pragma once

#include "core/simd.h"
#include "spins/api.h"

#define CODE_AS(type)                                                                              \
    for (int64_t i = 0; i < n; i++) {                                                              \
        type value = ((const type *)values)[i];                                                    \
        spins[i] = (int8_t)((value == 1) - (value == (type)off));                                  \
        are_known &= spins[i];                                                                     \
    }

static bool to_spins(const void *values, int size, int64_t n, int off, int8_t *restrict spins)
{
    int8_t are_known = 1;
    if (size == 1)
        CODE_AS(int8_t)
    else if (size == 4)
        CODE_AS(float)
    else
        CODE_AS(double)
    return are_known;
}
