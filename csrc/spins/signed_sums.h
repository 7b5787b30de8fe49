/* Products of -1/+1 states with a float64 matrix: sums of its rows, each with a sign.
 *
 * Five rows have 32 signed sums. For many states these are tabled, a strip of columns at a time,
 * and one addition does the work of five. Few states work out the same bits for themselves. */
#pragma once

#include "core/memory.h"
#include "core/threads.h"
#include "spins/bits.h"

enum {
    GROUP = 5, /* rows that share a table */
    N_GROUPS = 8,
    DEPTH = GROUP * N_GROUPS, /* rows of a tile, whose tables fill half of L1 */
    STRIP = 8,                /* its columns */
    STRIP_VECTORS = STRIP / DOUBLE_LANES,
    FEW_STATES = 10,  /* do not repay the tables */
    MAX_STATES = 640, /* in a block, which shares them */
};

#define EACH_OF_STRIP UNROLLED for (int v = 0; v < STRIP_VECTORS; v++)

typedef vdouble Strip[STRIP_VECTORS];

typedef struct {
    _Alignas(64) Strip sums[N_GROUPS][1 << GROUP], rows[DEPTH];
} Tile;

/* DEPTH spins of a state: a bit for each that is up, and a byte for each group with 8 times its
 * bits. */
typedef struct {
    union {
        uint64_t up;
        uint8_t up_by_strip[8];
    };
    uint64_t offsets;
} Signs;

INLINE Signs signs_of(uint64_t up)
{
    uint64_t x = (up & 0xfffff) | (up << 12 & 0xfffff00000000);
    x = (x & 0x3ff000003ff) | (x << 6 & 0x3ff000003ff0000);
    x = (x & 0x1f001f001f001f) | (x << 3 & 0x1f001f001f001f00);
    return (Signs){.up = up, .offsets = x << 3};
}

/* The spins of vector v of a word of bits. */
INLINE vdouble spins_of(uint32_t up, int v)
{
#if VECTOR_BYTES == 64
    return vblend(up >> v * DOUBLE_LANES, vsplat(1.0), vsplat(-1.0));
#else /* one load does the work of four vector instructions */
    // clang-format off
#define SIGNS_4(c, d) {-1, -1, c, d}, {1, -1, c, d}, {-1, 1, c, d}, {1, 1, c, d}
    // clang-format on
    _Alignas(32) static const double SIGNS[16][4] = {SIGNS_4(-1, -1), SIGNS_4(1, -1),
                                                     SIGNS_4(-1, 1), SIGNS_4(1, 1)};
    return vload(SIGNS[up >> v * DOUBLE_LANES & 15]);
#endif
}

/* Fills `signs` as (run of DEPTH units, state). Bits past a state's end mean nothing. */
static void read_signs(const int8_t *spins, int64_t n_states, int64_t n, Signs *signs)
{
    for (int64_t first = 0; first < n; first += DEPTH)
        for (int64_t at = first; at < n_states * n; at += n) {
            int8_t last[48];
            const int8_t *bytes = spins + at;
            if (n_states * n - at < 48)
                bytes = memcpy(memset(last, 0, 48), bytes, n_states * n - at);
            *signs++ = signs_of(~negative_bytes(bytes, 48));
        }
}

/* Past the first n values, these load 0 and touch no memory. */
INLINE void load_strip(Strip strip, const double *from, int64_t n)
{
    if (__builtin_expect(n >= STRIP, 1))
        EACH_OF_STRIP strip[v] = vload(from + v * DOUBLE_LANES);
    else
        EACH_OF_STRIP strip[v] = vload_part(from + v * DOUBLE_LANES, n - v * DOUBLE_LANES);
}

INLINE void store_strip(double *to, const Strip strip, int64_t n)
{
    if (__builtin_expect(n >= STRIP, 1))
        EACH_OF_STRIP vstore(to + v * DOUBLE_LANES, strip[v]);
    else
        EACH_OF_STRIP vstore_part(to + v * DOUBLE_LANES, strip[v], n - v * DOUBLE_LANES);
}

/* The corner of a matrix that has so many rows and columns left, and then zeros. */
static void load_tile(Tile *tile, const double *corner, int64_t stride, int64_t n_rows,
                      int64_t n_columns)
{
    for (int64_t j = 0; j < MIN(n_rows, DEPTH); j++) {
        __builtin_prefetch(corner + j * stride + 2 * STRIP);
        load_strip(tile->rows[j], corner + j * stride, n_columns);
    }
    for (int64_t j = n_rows; j < DEPTH; j++)
        EACH_OF_STRIP tile->rows[j][v] = (vdouble){0};
}

INLINE vdouble group_sum(const Tile *tile, int group, int up, int v)
{
    static const double spins[2] = {-1, 1};
    const Strip *rows = tile->rows + GROUP * group;
    vdouble sum = spins[up & 1] * rows[0][v];
    UNROLLED for (int k = 1; k < GROUP; k++) sum += spins[up >> k & 1] * rows[k][v];
    return sum;
}

static void fill_tables(Tile *restrict tile, int n_groups)
{
    for (int group = 0; group < n_groups; group++)
        EACH_OF_STRIP UNROLLED for (int up = 0; up < 1 << (GROUP - 1); up++)
        {
            vdouble sum = group_sum(tile, group, up, v);
            tile->sums[group][up][v] = sum, tile->sums[group][(1 << GROUP) - 1 - up][v] = -sum;
        }
}

INLINE void add_groups(const Tile *tile, uint64_t offsets, int n_groups, bool is_tabled, Strip sum)
{
    __asm__ volatile("" : "+r"(tile)); /* or GCC would keep a pointer to each table, on the stack */
    UNROLLED for (int g = 0; g < n_groups; g++)
    {
        int64_t offset = offsets >> 8 * g & 255;
        const double *found = (const double *)tile->sums[g] + offset;
        EACH_OF_STRIP sum[v] +=
            is_tabled ? vload(found + v * DOUBLE_LANES) : group_sum(tile, g, offset >> 3, v);
    }
}

/* Makes the tables that so many states and rows need, and runs the statement with the constants
 * `n_groups` and `is_tabled` for `add_groups`. */
#define WITH_TABLES(tile, n_rows, n_states, ...)                                                   \
    if ((n_states) <= FEW_STATES)                                                                  \
        WITH_GROUPS(tile, N_GROUPS, false, __VA_ARGS__)                                            \
    else if ((n_rows) <= 2 * GROUP)                                                                \
        WITH_GROUPS(tile, 2, true, __VA_ARGS__)                                                    \
    else if ((n_rows) <= 5 * GROUP)                                                                \
        WITH_GROUPS(tile, 5, true, __VA_ARGS__)                                                    \
    else                                                                                           \
        WITH_GROUPS(tile, N_GROUPS, true, __VA_ARGS__)

#define WITH_GROUPS(tile, count, tabled, ...)                                                      \
    {                                                                                              \
        enum { n_groups = count, is_tabled = tabled };                                             \
        fill_tables(tile, is_tabled ? n_groups : 0);                                               \
        __VA_ARGS__;                                                                               \
    }

/* The first columns of a matrix: a strip, if there are enough. */
typedef struct {
    double *at;
    int64_t stride, n_columns;
} Columns;

/* out <- start + states @ matrix. `room` has a strip for each state, and may be `out`. */
static inline void add_signed_sums(Tile *tile, const Signs *signs, int64_t n_states, Columns matrix,
                                   int64_t n_rows, Columns start, Columns out, Strip *room)
{
    for (int64_t first = 0; first < n_rows; first += DEPTH, signs += n_states) {
        Columns to = first + DEPTH < n_rows ? (Columns){(double *)room, STRIP, STRIP} : out;
        load_tile(tile, matrix.at + first * matrix.stride, matrix.stride, n_rows - first,
                  matrix.n_columns);
        WITH_TABLES(
            tile, n_rows - first, n_states, for (int64_t state = 0; state < n_states; state++) {
                Strip sum;
                load_strip(sum, start.at + state * start.stride, start.n_columns);
                add_groups(tile, signs[state].offsets, n_groups, is_tabled, sum);
                store_strip(to.at + state * to.stride, sum, to.n_columns);
            })
        start = to;
    }
}

/* Runs the statement for each `block`: near-equal parts of a range of states. */
#define EACH_BLOCK(states)                                                                         \
    for (Range block = {0, (states).start};                                                        \
         block = next_block(block.stop, (states).stop), block.start < block.stop;)

INLINE Range next_block(int64_t start, int64_t stop)
{
    int64_t n_blocks = MAX(1, CEIL_DIV(stop - start, MAX_STATES));
    return (Range){start, start + CEIL_DIV(stop - start, n_blocks)};
}
