/* The product of 0/1 states with 16-bit fixed-point values.
 *
 * A sum of listed rows is bound by loads, so half the bytes is twice the speed, and a panel this
 * small stays in the first-level cache. Sums are exact: they move to 32 bits before they can wrap. */
#pragma once

#include "layer/product.h"
#include "layer/states.h"

#define WEIGHT_SCALE 512.0f /* so a weight is rounded by 0.001 at most, and must stay below 64 */

typedef uint16_t vpairs __attribute__((vector_size(VECTOR_BYTES)));

/* One row of a panel. The two halves of a 32-bit lane belong to two neighbouring vectors of floats,
 * so that packing and widening need no shuffle. A panel's row 0 is zeros, and input i is row i + 1. */
typedef struct {
    vpairs pairs[PANEL_VECTORS / 2];
} FixedRow;

/* For each list, the byte offsets of the rows that it names, padded with row 0 to a multiple of 4. */
typedef struct {
    uint32_t *offsets;
    int64_t *starts;
} Lists;

static inline Lists new_lists(Arena *arena, int64_t n_lists, int64_t longest)
{
    return (Lists){ALLOCATE(arena, uint32_t, n_lists * (longest + 3) + 16),
                   ALLOCATE(arena, int64_t, n_lists + 1)};
}

/* Appends the inputs `first + i` for the set bits i of 16. */
INLINE uint32_t *append(uint32_t *end, uint16_t bits, uint32_t first)
{
#if VECTOR_BYTES == 64
    __m512i offsets = (__m512i)(((vuint)lane_numbers() + 1) * (uint32_t)sizeof(FixedRow) +
                                first * (uint32_t)sizeof(FixedRow));
    _mm512_storeu_si512(end, _mm512_mask_compress_epi32(offsets, bits, offsets));
    return end + __builtin_popcount(bits);
#else
    for (; bits; bits &= bits - 1)
        *end++ = (first + 1 + __builtin_ctz(bits)) * sizeof(FixedRow);
    return end;
#endif
}

INLINE void finish_list(Lists lists, int64_t list, uint32_t *end)
{
    memset(end, 0, 4 * sizeof *end);
    lists.starts[list + 1] = (end - lists.offsets + 3) & -4;
}

static inline void list_rows(Lists lists, Bits bits, int64_t n_rows, int64_t n_units)
{
    for (int64_t r = 0; r < n_rows; r++) {
        uint32_t *end = lists.offsets + lists.starts[r];
        const uint8_t *row = bits_from(bits, r).at;
        for (uint32_t first = 0; first < n_units; first += 16)
            end = append(end, (uint16_t)lanes_of(row, first), first);
        finish_list(lists, r, end);
    }
}

/* Lists, for each unit that is on in some row (or for all, if `every`), the rows where it is on.
 * Writes those units to `units`, and returns their number. `room` holds 33 vectors for every 32 rows. */
static inline int64_t list_columns(Lists lists, Bits bits, int64_t n_rows, int64_t n_units,
                                   bool every, vuint (*room)[32], int32_t *units)
{
    int64_t n_blocks = CEIL_DIV(n_rows, 32), n_lists = 0;
    for (int64_t first = 0; first < n_units; first += 32 * LANES) {
        vuint used = every ? ~(vuint){0} : (vuint){0};
        for (int64_t block = 0; block < n_blocks; block++) {
            for (int64_t i = 0, r = 32 * block; i < 32; i++, r++) {
                room[block][i] = (vuint){0};
                if (r < n_rows)
                    memcpy(&room[block][i], bits_from(bits, r).at + first / 8, VECTOR_BYTES);
                used |= room[block][i];
            }
            transpose_bits(room[block]);
        }
        for (int lane = 0; lane < LANES; lane++)
            for (uint32_t left = used[lane]; left; left &= left - 1) {
                int bit = __builtin_ctz(left);
                if (first + 32 * lane + bit >= n_units)
                    break;
                uint32_t *end = lists.offsets + lists.starts[n_lists];
                for (uint32_t block = 0; block < n_blocks; block++) {
                    uint32_t rows = room[block][bit][lane];
                    end = append(append(end, (uint16_t)rows, 32 * block), rows >> 16, 32 * block + 16);
                }
                units[n_lists] = (int32_t)(first + 32 * lane + bit);
                finish_list(lists, n_lists++, end);
            }
    }
    return n_lists;
}

/* Rounds a panel's row of floats, already scaled. Adding 1.5 * 2^23 leaves it in the low bits. */
INLINE FixedRow to_fixed(const vfloat values[PANEL_VECTORS])
{
    FixedRow row;
    UNROLLED for (int p = 0; p < PANEL_VECTORS / 2; p++)
        row.pairs[p] = (vpairs)(((vuint)(values[2 * p] + 0x1.8p23f) & 0xffff) |
                                (vuint)(values[2 * p + 1] + 0x1.8p23f) << 16);
    return row;
}

/* Rounds a row of weights, and raises `largest` to their magnitudes. */
INLINE FixedRow round_weights(const float *weights, vfloat *largest, const int n_vectors)
{
    vfloat scaled[PANEL_VECTORS] = {{0}}, most = {0};
    EACH_VECTOR scaled[v] = vload(VECTOR_AT(weights)) * WEIGHT_SCALE;
    EACH_VECTOR most = vmax(most, vabs(vload(VECTOR_AT(weights))));
    *largest = vmax(*largest, most);
    return to_fixed(scaled);
}

INLINE float largest_lane(vfloat x)
{
    float most = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) most = MAX(most, x[lane]);
    return most;
}

/* Rounds a whole panel, and returns the largest magnitude in it. */
static inline float round_panel(Tile weights, int64_t depth, FixedRow *panel)
{
    vfloat largest = {0};
    WITH_VECTORS(weights.stride, for (int64_t i = 0; i < depth; i++) panel[i + 1] =
                                     round_weights(tile_row(weights, i), &largest, n_vectors));
    return largest_lane(largest);
}

/* How many values of up to this magnitude a 16-bit sum can take. */
INLINE int safe_span(float largest) { return (int)(32767 / (largest + 1)); }

INLINE void sum_list(Lists lists, int64_t list, const FixedRow *panel, int span,
                     vfloat out[PANEL_VECTORS])
{
    const uint32_t *at = lists.offsets + lists.starts[list];
    const uint32_t *stop = lists.offsets + lists.starts[list + 1];
    vint totals[PANEL_VECTORS] = {{0}};
#define EACH_PAIR UNROLLED for (int p = 0; p < PANEL_VECTORS / 2; p++)
#define ROW(offset) ((const FixedRow *)((const char *)panel + (offset)))->pairs[p]
    while (at < stop) {
        FixedRow sum = {0};
        if (__builtin_expect(span < 4, 0)) {
            EACH_PAIR sum.pairs[p] = ROW(*at);
            at++;
        } else {
            const uint32_t *pause = at + MIN(stop - at, span & -4);
            do {
                uint64_t two[2]; /* loads are what is scarce */
                memcpy(two, at, sizeof two);
                __asm__("" : "+r"(two[0]), "+r"(two[1]));
                EACH_PAIR sum.pairs[p] += (ROW((uint32_t)two[0]) + ROW(two[0] >> 32)) +
                                          (ROW((uint32_t)two[1]) + ROW(two[1] >> 32));
            } while ((at += 4) < pause);
        }
        EACH_PAIR totals[2 * p] += (vint)((vuint)sum.pairs[p] << 16) >> 16;
        EACH_PAIR totals[2 * p + 1] += (vint)sum.pairs[p] >> 16;
    }
#undef ROW
#undef EACH_PAIR
    UNROLLED for (int v = 0; v < PANEL_VECTORS; v++) out[v] = to_float(totals[v]);
}

/* As `multiply`, for lists `first` to `first + n_rows` and weights of magnitudes up to `largest`. */
__attribute__((noinline, unused)) static void multiply_fixed(Lists lists, int64_t first,
                                                             int64_t n_rows, const FixedRow *panel,
                                                             float largest, int width, Tile start,
                                                             Tile out)
{
    int span = safe_span(largest * WEIGHT_SCALE);
    for (int64_t r = 0; r < n_rows; r++) {
        vfloat sums[PANEL_VECTORS];
        sum_list(lists, first + r, panel, span, sums);
        UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
            if (v * LANES < width)
                vstore(VECTOR_AT(tile_row(out, r)),
                       vload(VECTOR_AT(tile_row(start, r))) + sums[v] * (1 / WEIGHT_SCALE));
    }
}

/* Transposes a block of PANEL by PANEL values, of which the first n_rows by n_columns matter. */
static inline void transpose_fixed(const FixedRow *from, int n_rows, int n_columns, FixedRow *to)
{
    for (int p = 0; 2 * p * LANES < n_rows; p++)
        for (int column = 0; column < n_columns; column += LANES) {
            vfloat square[LANES];
            bool high = column / LANES % 2;
            const FixedRow *rows = from + 2 * p * LANES;
#define HALF(k) ((vuint)rows[k].pairs[column / LANES / 2])
            if (high)
                UNROLLED for (int k = 0; k < LANES; k++)
                    square[k] = (vfloat)(HALF(k) >> 16 | (HALF(k + LANES) & 0xffff0000));
            else
                UNROLLED for (int k = 0; k < LANES; k++)
                    square[k] = (vfloat)((HALF(k) & 0xffff) | HALF(k + LANES) << 16);
#undef HALF
            transpose_square(square);
            UNROLLED for (int k = 0; k < LANES; k++) to[column + k].pairs[p] = (vpairs)square[k];
        }
}
