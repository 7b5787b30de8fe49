/* Runs of features as 16-bit integers, of which a processor multiplies twice as many at a time.
 * Each run is scaled to the length WORD_LENGTH, so that neither a value nor the product of two runs
 * overflows. Of n features, word j holds feature j and feature j + words_in(n). */
#pragma once

#include "sketch/frame.h"

#define WORD_LENGTH 32750.0f

INLINE int64_t words_in(int64_t n) { return (n + 1) / 2; }

/* How far the product of two rounded rows can be off, as a share of the product of their lengths:
 * each of a run's n values moves by at most half a step. */
INLINE float word_error(int64_t n_features)
{
    return 1.001f * sqrtf((float)MIN(n_features, RUN)) / WORD_LENGTH;
}

/* What 1 stands for in runs of these squared lengths, some of whose terms may have underflowed. */
INLINE vfloat word_steps(vfloat sizes) { return vsqrt(sizes + 1e-34f) * (1 / WORD_LENGTH); }

/* A vector of words from word j on, of n features times `scale` that a zero follows. */
INLINE vuint round_to_words(const float *x, int64_t n, int64_t j, float scale)
{
    const float shift = 0x1.8p23f; /* leaves the nearest integer in the low bits */
    vuint low = (vuint)(vload(x + j) * scale + shift);
    vuint high = (vuint)(vload(x + words_in(n) + j) * scale + shift);
    return (low & 0xffff) | high << 16;
}

/* A unit's words for the n features from `start` on. */
INLINE uint32_t *words_of(const Sketch *sketch, int64_t n_slots, int64_t unit, int64_t start,
                          int64_t n)
{
    return (uint32_t *)sketch->points + start / 2 * n_slots + unit * words_in(n);
}
