/* What stands in for mask registers below AVX-512: tables with an entry for each set of 8 lanes,
 * and moves of less than a vector. */
#pragma once

#include <stdint.h>
#include <string.h>

// clang-format off
#define SETS_4(f, b) f((b)), f((b + 1)), f((b + 2)), f((b + 3))
#define SETS_16(f, b) SETS_4(f, b), SETS_4(f, b + 4), SETS_4(f, b + 8), SETS_4(f, b + 12)
#define SETS_64(f, b) SETS_16(f, b), SETS_16(f, b + 16), SETS_16(f, b + 32), SETS_16(f, b + 48)
#define EACH_SET(f) {SETS_64(f, 0), SETS_64(f, 64), SETS_64(f, 128), SETS_64(f, 192)}
#define OF_8(f, b) (f(b, 0) | f(b, 1) | f(b, 2) | f(b, 3) | f(b, 4) | f(b, 5) | f(b, 6) | f(b, 7))
// clang-format on

/* Byte i is all ones if lane i is in the set. */
#define MARK(set, i) (set >> i & 1ull) * 255 << 8 * i
#define MARKS(set) OF_8(MARK, set)
__attribute__((unused)) static const uint64_t SET_MARKS[256] = EACH_SET(MARKS);

/* The first bytes are the numbers of the lanes in the set. */
#define MEMBER(set, i) (set >> i & 1ull) * i << 8 * __builtin_popcount(set & ((1 << i) - 1))
#define MEMBERS(set) OF_8(MEMBER, set)
__attribute__((unused)) static const uint64_t SET_MEMBERS[256] = EACH_SET(MEMBERS);

/* memcpy of fewer than `limit` bytes, in multiples of `unit`. Both are constant powers of 2. */
static inline __attribute__((always_inline)) void copy_short(void *to, const void *from, int64_t n,
                                                             const int unit, const int limit)
{
#pragma GCC unroll 8
    for (int size = limit / 2; size >= unit; size /= 2)
        if (n & size)
            memcpy((char *)to + (n & -2 * size), (const char *)from + (n & -2 * size), size);
}

/* Up to 8 of n > 0 bytes, and zeros past them. Loads may overlap, but none leaves those bytes. */
static inline __attribute__((always_inline)) uint64_t load_word(const void *from, int64_t n)
{
    const uint8_t *bytes = from;
    uint64_t word;
    uint32_t low, high;
    if (n >= 8) {
        memcpy(&word, bytes, 8);
        return word;
    }
    if (n < 4)
        return bytes[0] | bytes[n / 2] << n / 2 * 8 | bytes[n - 1] << (n - 1) * 8;
    memcpy(&low, bytes, 4);
    memcpy(&high, bytes + n - 4, 4);
    return low | (uint64_t)high << (n - 4) * 8;
}
