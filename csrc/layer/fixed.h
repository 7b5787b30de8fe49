/* The product of 0/1 states with 16-bit fixed-point values.
 *
 * A sum of listed rows is one load and one addition per vector, so half the bytes is twice the
 * speed. The sums are exact: they move to 32 bits before they can wrap. */
#pragma once

#include "layer/lists.h"
#include "layer/product.h"

#define WEIGHT_SCALE 512.0f /* so a weight is rounded by 0.001 at most, and must stay below 64 */

/* Two panels of floats make one strip of fixed-point values, of the same width in bytes. */
enum { STRIP = 2 * PANEL };

typedef uint16_t vpair __attribute__((vector_size(VECTOR_BYTES)));

/* A row of a strip. The two halves of a 32-bit lane belong to two neighbouring vectors of floats,
 * so that packing and widening need no shuffle. Row 0 of a strip is zeros. */
typedef struct {
    vpair pairs[4];
} FixedRow;

#define EACH_PAIR UNROLLED for (int p = 0; p < CEIL_DIV(n_vectors, 2); p++)

/* As WITH_VECTORS, for a strip. A strip wider than a panel counts as whole. */
#define WITH_STRIP_VECTORS(width, ...)                                                             \
    do {                                                                                           \
        if ((width) > PANEL) {                                                                     \
            enum { n_vectors = 2 * PANEL_VECTORS };                                                \
            __VA_ARGS__;                                                                           \
        } else                                                                                     \
            WITH_VECTORS(width, __VA_ARGS__);                                                      \
    } while (0)

INLINE int64_t count_strips(int64_t n_units) { return CEIL_DIV(n_units, STRIP); }

INLINE int strip_width(int64_t n_units, int64_t strip)
{
    return (int)MIN(STRIP, padded(n_units) - strip * STRIP);
}

/* The panels of some strips. */
INLINE Range panels_in(Range strips, int64_t n_units)
{
    return (Range){2 * strips.start, MIN(2 * strips.stop, count_panels(n_units))};
}

/* Rounds `scale` times two vectors. Adding 1.5 * 2^23 leaves the integer in the low bits. */
INLINE vpair to_pair(vfloat low, vfloat high, float scale)
{
    return (vpair)(((vuint)(low * scale + 0x1.8p23f) & 0xffff) | (vuint)(high * scale + 0x1.8p23f)
                                                                     << 16);
}

/* Vector v of those that were packed. */
INLINE vint widened(const vpair *pairs, int v)
{
    return (v % 2 ? (vint)pairs[v / 2] : (vint)((vuint)pairs[v / 2] << 16)) >> 16;
}

/* A store past the caches, for what another core will read next. A plain one must first take the
 * line back from that core, which between two chiplets takes four times as long. */
INLINE void stream(vpair *to, vpair x)
{
#if VECTOR_BYTES == 64
    _mm512_stream_si512((void *)to, (__m512i)x);
#elif VECTOR_BYTES == 32
    _mm256_stream_si256((void *)to, (__m256i)x);
#else
    *to = x;
#endif
}

/* Orders those stores before any that follow. */
INLINE void finish_streams(void)
{
#ifdef X86
    _mm_sfence();
#endif
}

INLINE vshort larger(vshort a, vshort b)
{
#ifdef X86
    typedef long long vnative __attribute__((vector_size(VECTOR_BYTES)));
    return (vshort)X86(max_epi16)((vnative)a, (vnative)b);
#else
    return (a & (a > b)) | (b & (a <= b));
#endif
}

/* Rounds one panel's part of a row of weights, and raises `largest` to their magnitudes. */
INLINE void round_weights(const vfloat *weights, vpair *out, vshort *largest, const int n_vectors)
{
    EACH_PAIR
    {
        vfloat high = 2 * p + 1 < n_vectors ? weights[2 * p + 1] : (vfloat){0};
        vpair pair = out[p] = to_pair(weights[2 * p], high, WEIGHT_SCALE);
        *largest = larger(*largest, larger((vshort)pair, (vshort)~pair));
    }
}

/* Rounds rows of a panel into one half of the rows that follow `before` in a strip. */
static inline void round_rows(Tile from, int64_t n_rows, int half, FixedRow *before,
                              vshort *largest)
{
    vshort most = *largest;
    WITH_VECTORS(from.stride, for (int64_t i = 0; i < n_rows; i++)
                                  round_weights((const vfloat *)tile_row(from, i),
                                                before[i + 1].pairs + half * 2, &most, n_vectors));
    *largest = most;
}

/* How many values of up to this magnitude a 16-bit sum can take. */
INLINE int safe_span(vshort largest)
{
    int16_t most = 0;
    for (int lane = 0; lane < 2 * LANES; lane++)
        most = MAX(most, largest[lane]);
    return 32768 / (most + 2);
}

/* Adds the rows from `*at` to `stop` in 16 bits, `n_at_once` per turn, and widens the sums. */
INLINE void sum_rows(const uint32_t **at, const uint32_t *stop, const FixedRow *strip, vint *totals,
                     const int n_at_once, const int n_vectors)
{
    vpair sums[4] = {{0}};
    do {
        UNROLLED for (int k = 0; k < n_at_once; k++)
        {
            const FixedRow *row = (const FixedRow *)((const char *)strip + (*at)[k]);
            __asm__("" : "+r"(row)); /* a plain address lets each load fuse with its addition */
            EACH_PAIR
            {
                sums[p] += row->pairs[p];
#ifdef X86
                __asm__("" : "+v"(sums[p])); /* and so does adding in this order */
#endif
            }
        }
    } while ((*at += n_at_once) < stop);
    EACH_VECTOR totals[v] += widened(sums, v);
}

/* Of one of `n_pieces` near-equal pieces of a list. */
INLINE void sum_piece(Lists lists, int64_t list, int64_t piece, const int64_t n_pieces,
                      const FixedRow *strip, int64_t span, vfloat *out, const int n_vectors)
{
    const uint32_t *at = lists.offsets + lists.starts[list];
    const uint32_t *stop = lists.offsets + lists.starts[list + 1];
    if (n_pieces > 1) {
        const Range fours = near_equal_part((stop - at) / 4, piece, n_pieces);
        stop = at + 4 * fours.stop, at += 4 * fours.start;
    }
    vint totals[2 * PANEL_VECTORS] = {{0}};
    if (at < stop && stop - at <= span)
        sum_rows(&at, stop, strip, totals, 4, n_vectors);
    else if (span >= 4)
        while (at < stop)
            sum_rows(&at, at + MIN(stop - at, span & -4), strip, totals, 4, n_vectors);
    else
        while (at < stop)
            sum_rows(&at, at + 1, strip, totals, 1, n_vectors);
    EACH_VECTOR out[v] = to_float(totals[v]);
}

INLINE void sum_list(Lists lists, int64_t list, const FixedRow *strip, int64_t span, vfloat *out,
                     const int n_vectors)
{
    sum_piece(lists, list, 0, 1, strip, span, out, n_vectors);
}

INLINE void multiply_pieces(Lists lists, int64_t first, int64_t n_rows, const int64_t n_pieces,
                            const FixedRow *strip, int span, int width, Tile start, Tile out)
{
    for (int64_t piece = 0; piece < n_pieces; piece++, start = out)
        WITH_STRIP_VECTORS(
            width, for (int64_t r = 0; r < n_rows; r++) {
                vfloat sums[2 * PANEL_VECTORS];
                float *to = tile_row(out, r);
                sum_piece(lists, first + r, piece, n_pieces, strip, span, sums, n_vectors);
                EACH_VECTOR vstore(VECTOR_AT(to), vload(VECTOR_AT(tile_row(start, r))) +
                                                      sums[v] * (1 / WEIGHT_SCALE));
            });
}

/* As `multiply`, for lists `first` to `first + n_rows` and a strip of weights. Rows of `start` and
 * `out` must have room for a whole strip if it is wider than a panel.
 *
 * The strip that long lists read outgrows the cache. So each is cut into as many pieces, and the
 * pieces that are summed in turn read nearly the same part of the strip. */
__attribute__((noinline, unused)) static void multiply_fixed(Lists lists, int64_t first,
                                                             int64_t n_rows, const FixedRow *strip,
                                                             int span, int width, Tile start,
                                                             Tile out)
{
    const int64_t n_entries = lists.starts[first + n_rows] - lists.starts[first];
    const int64_t at_once = 256 * n_rows;
    if (n_entries > 4 * at_once)
        multiply_pieces(lists, first, n_rows, n_entries / at_once, strip, span, width, start, out);
    else
        multiply_pieces(lists, first, n_rows, 1, strip, span, width, start, out);
}

/* Transposes a block of STRIP by STRIP values, of which the first n_rows by n_columns matter. */
static inline void transpose_fixed(const FixedRow *from, int n_rows, int n_columns, FixedRow *to)
{
    for (int p = 0; 2 * p * LANES < n_rows; p++)
        for (int column = 0; column < n_columns; column += LANES) {
            vfloat square[LANES];
            bool high = column / LANES % 2;
            const FixedRow *rows = from + 2 * p * LANES;
#define HALF(k) ((vuint)rows[k].pairs[column / LANES / 2])
            if (high)
                UNROLLED for (int k = 0; k < LANES; k++) square[k] =
                    (vfloat)(HALF(k) >> 16 | (HALF(k + LANES) & 0xffff0000));
            else
                UNROLLED for (int k = 0; k < LANES; k++) square[k] =
                    (vfloat)((HALF(k) & 0xffff) | HALF(k + LANES) << 16);
#undef HALF
            transpose_square(square);
            UNROLLED for (int k = 0; k < LANES; k++) to[column + k].pairs[p] = (vpair)square[k];
        }
}
