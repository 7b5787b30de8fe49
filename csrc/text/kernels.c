#include "spins/bits.h"
#include "text/api.h"

enum { WIDTH = 64 };

/* Copies WIDTH bytes, and returns how many of the first need no table. */
INLINE int copy_plain(const uint8_t *restrict bytes, uint32_t *restrict out)
{
    int8_t is_odd[WIDTH];
    for (int i = 0; i < WIDTH; i++)
        is_odd[i] = -(((uint8_t)(bytes[i] - 'A') >= 26) & (bytes[i] != '-'));
    UNROLLED for (int i = 0; i < WIDTH; i += LANES)
    {
        vint letters = load_spins((const int8_t *)bytes + i, LANES);
        memcpy(out + i, &letters, sizeof letters);
    }
    uint64_t odd = negative_bytes(is_odd, WIDTH);
    return odd ? __builtin_ctzll(odd) : WIDTH;
}

static void read_letters(Reader *reader)
{
    Reader r = *reader;
    for (; r.at < r.end && *r.at != '>'; r.at += r.at < r.end) {
        for (int n = WIDTH; n == WIDTH && r.end - r.at >= WIDTH; r.at += n, r.out += n)
            n = copy_plain(r.at, r.out);
        for (; r.at < r.end && *r.at != '\n'; r.at++) {
            uint32_t letter = *r.out = r.table[*r.at];
            r.out += letter != 0, r.every |= letter;
        }
    }
    *reader = r;
}

DEFINE_KERNELS(TextKernels, text_kernels) = {read_letters};
