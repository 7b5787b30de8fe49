/* Random streams, one per vector lane.
 *
 * A stream is named by (key, stream, step): the key comes from the user's seed, `stream` says whose
 * it is (a chain, a unit), and `step` says when. Philox4x32-10 (Salmon et al. 2011) turns that name
 * into the state of a xoshiro128++ (Blackman and Vigna 2021), which then yields a vector of words
 * for ten instructions. No name holds a thread's number, so no result does. */
#pragma once

#include "core/simd_math.h"

typedef struct {
    vuint word[4];
} Random;

/* The 64-bit products of the lanes of x with a factor, as high and low words. */
INLINE vuint multiply_wide(vuint x, uint32_t factor, vuint *low)
{
#ifdef X86
    typedef long long vnative __attribute__((vector_size(VECTOR_BYTES)));
    vnative factors = (vnative)(factor + (vulong){0});
    vulong even = (vulong)X86(mul_epu32)((vnative)x, factors);
    vulong odd = (vulong)X86(mul_epu32)((vnative)((vulong)x >> 32), factors);
#else
    vulong even = ((vulong)x & 0xffffffffu) * factor, odd = ((vulong)x >> 32) * factor;
#endif
#if VECTOR_BYTES == 32
    *low = (vuint)_mm256_blend_epi32((__m256i)even, (__m256i)(odd << 32), 0xaa);
    return (vuint)_mm256_blend_epi32((__m256i)(even >> 32), (__m256i)odd, 0xaa);
#else
    *low = (vuint)((even & 0xffffffffu) | (odd << 32));
    return (vuint)((even >> 32) | (odd & 0xffffffff00000000u));
#endif
}

INLINE Random philox(Random counter, uint64_t key)
{
    uint32_t key_low = (uint32_t)key, key_high = (uint32_t)(key >> 32);
    for (int round = 0; round < 10; round++) {
        vuint *c = counter.word, low0, low2;
        vuint high0 = multiply_wide(c[0], 0xD2511F53u, &low0);
        vuint high2 = multiply_wide(c[2], 0xCD9E8D57u, &low2);
        counter = (Random){{high2 ^ c[1] ^ key_low, low2, high0 ^ c[3] ^ key_high, low0}};
        key_low += 0x9E3779B9u;
        key_high += 0xBB67AE85u;
    }
    return counter;
}

/* Lane i gets the stream `first_stream + i`. The sum wraps within the low 32 bits, so the high 32
 * are free to name a second index. */
INLINE Random open_streams(uint64_t key, uint64_t first_stream, uint64_t step)
{
    vuint zero = {0};
    return philox((Random){{(uint32_t)first_stream + (vuint)lane_numbers(),
                            (uint32_t)(first_stream >> 32) + zero, (uint32_t)step + zero,
                            (uint32_t)(step >> 32) + zero}},
                  key);
}

INLINE vuint rotate_left(vuint x, int n) { return (x << n) | (x >> (32 - n)); }

INLINE vuint random_words(Random *random)
{
    vuint *s = random->word;
    vuint result = rotate_left(s[0] + s[3], 7) + s[0], shifted = s[1] << 9;
    s[2] ^= s[0];
    s[3] ^= s[1];
    s[1] ^= s[2];
    s[0] ^= s[3];
    s[2] ^= shifted;
    s[3] = rotate_left(s[3], 11);
    return result;
}

/* Uniform on the open interval (0, 1): the odd multiples of 2^-24. */
INLINE vfloat random_uniform(Random *random)
{
    return to_float((vint)(random_words(random) >> 8 | 1)) * 0x1p-24f;
}

/* The same with 52 random bits. Lane i takes the streams 2i and 2i + 1. */
INLINE vdouble random_uniform_double(Random *random)
{
    return (vdouble)((vulong)random_words(random) >> 12 | 0x3ff0000000000000u) - (1 - 0x1p-53);
}

/* Two independent standard normals, by Box and Muller: a radius, and an angle by which it is
 * turned. That is drawn in (-pi/4, pi/4), where short series suffice, and doubled twice. */
#define DEFINE_NORMALS(name, real, vreal, uniform, n_terms)                                        \
    INLINE void turn_##real(vreal radius, vreal u, vreal pair[2]) \
    { \
        vreal angle = (u - (real)0.5) * (real)1.5707963267948966, square = angle * angle; \
        double term = n_terms % 2 ? -1 : 1; /* the series' coefficients, from the last */ \
        UNROLLED for (int k = 2; k <= 2 * n_terms + 1; k++) term /= k; \
        vreal sine = splat_##real(term), cosine = splat_##real(term *= 2 * n_terms + 1); \
        UNROLLED for (int k = 2 * n_terms; k > 0; k -= 2) \
        { \
            sine = sine * square + (real)(term *= -k); \
            cosine = cosine * square + (real)(term *= k - 1); \
        } \
        sine *= angle; \
        UNROLLED for (int doubling = 0; doubling < 2; doubling++) \
        { \
            vreal twice = sine + sine, product = twice * cosine; \
            cosine = 1 - twice * sine; \
            sine = product; \
        } \
        pair[0] = radius * cosine; \
        pair[1] = radius * sine; \
    } \
    INLINE void name(Random *random, vreal pair[2]) \
    { \
        vreal radius = sqrt_##real(-2 * log_##real(uniform(random))); \
        turn_##real(radius, uniform(random), pair); \
    }
DEFINE_NORMALS(random_normals, float, vfloat, random_uniform, 4)
DEFINE_NORMALS(random_normals_double, double, vdouble, random_uniform_double, 8)
