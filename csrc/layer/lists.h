/* 0/1 states as lists of the rows of a strip (see fixed.h) that they select. */
#pragma once

#include "core/threads.h"
#include "layer/states.h"

enum { FIXED_ROW_BYTES = 4 * VECTOR_BYTES };

/* Byte offsets: input i is row i + 1, and each list is padded with row 0 to a multiple of 4. */
typedef struct {
    uint32_t *offsets;
    int64_t *starts;
} Lists;

static inline Lists new_lists(Arena *arena, int64_t n_lists, int64_t longest)
{
    return (Lists){SCRATCH(arena, uint32_t, n_lists * (longest + 3) + 16),
                   ALLOCATE(arena, int64_t, n_lists + 1)};
}

/* A list being written, sixteen inputs at a time. */
typedef struct {
    uint32_t *end;
    vuint next; /* the offsets of the next inputs or, below AVX-512, of the first in each lane */
} Writer;

INLINE Writer start_list(uint32_t *start)
{
    return (Writer){start, ((vuint)lane_numbers() * (LANES == 16) + 1) * FIXED_ROW_BYTES};
}

INLINE void append(Writer *list, uint32_t sixteen_bits)
{
#if VECTOR_BYTES == 64
    __m512i next = (__m512i)list->next;
    _mm512_storeu_si512(list->end, _mm512_mask_compress_epi32(next, sixteen_bits, next));
    list->end += __builtin_popcountll(sixteen_bits);
#elif VECTOR_BYTES == 32
    UNROLLED for (int at = 0; at < 16; at += LANES)
    {
        vuint offsets = list->next + (vuint)(members_of(sixteen_bits >> at) + at) * FIXED_ROW_BYTES;
        memcpy(list->end, &offsets, sizeof offsets);
        list->end += __builtin_popcount(sixteen_bits >> at & 255);
    }
#else
    for (; sixteen_bits; sixteen_bits &= sixteen_bits - 1)
        *list->end++ = list->next[0] + __builtin_ctz(sixteen_bits) * FIXED_ROW_BYTES;
#endif
    list->next += 16 * FIXED_ROW_BYTES;
}

/* Pads a list, and returns where the next one starts. */
INLINE int64_t finish_list(Lists lists, Writer list)
{
    memset(list.end, 0, 4 * sizeof *list.end);
    return (list.end - lists.offsets + 3) & -4;
}

static inline void list_rows(Lists lists, Bits bits, int64_t n_rows, int64_t n_units)
{
    for (int64_t r = 0, start = 0; r < n_rows; r++) {
        Writer list = start_list(lists.offsets + start);
        const uint8_t *row = bits_from(bits, r).at;
        for (const uint8_t *stop = row + n_units / 64 * 8; row < stop; row += 8)
            if (LANES < 16 && !load_word(row, 8))
                list.next += 64 * FIXED_ROW_BYTES;
            else
                UNROLLED for (int first = 0; first < 64; first += 16)
                    append(&list, (uint16_t)lanes_of(row, first));
        for (int first = 0; first < n_units % 64; first += 16)
            append(&list, (uint16_t)lanes_of(row, first));
        lists.starts[r + 1] = start = finish_list(lists, list);
    }
}

/* Lists, for each unit that is on in some row, the rows where it is on.
 * Writes those units to `units`, and returns their number. `room` has a square per 32 rows. */
static inline int64_t list_columns(Lists lists, Bits bits, int64_t n_rows, int64_t n_units,
                                   vuint (*room)[32], int32_t *units)
{
    int64_t n_squares = CEIL_DIV(n_rows, 32), n_lists = 0, start = 0;
    for (int64_t first = 0; first < n_units; first += 32 * LANES) {
        vuint used = {0};
        for (int64_t square = 0; square < n_squares; square++) {
            for (int64_t i = 0, r = 32 * square; i < 32; i++, r++) {
                vuint words = {0};
                if (r < n_rows)
                    memcpy(&words, bits_from(bits, r).at + first / 8, VECTOR_BYTES);
                used |= room[square][i] = words;
            }
            transpose_bits(room[square]);
        }
        for (int64_t lane = 0, unit = first; lane < LANES && unit < n_units; lane++, unit += 32) {
            uint32_t left = used[lane];
            for (; left; left &= left - 1) {
                int bit = __builtin_ctz(left);
                Writer list = start_list(lists.offsets + start);
                for (int64_t square = 0; square < n_squares; square++) {
                    uint32_t rows = room[square][bit][lane];
                    append(&list, rows & 0xffff);
                    append(&list, rows >> 16);
                }
                units[n_lists] = (int32_t)(unit + bit);
                lists.starts[++n_lists] = start = finish_list(lists, list);
            }
        }
    }
    return n_lists;
}
