/* The scan of wide rows, in 16-bit integers. As in scan.h, a row has a lane and units are
 * broadcast. Sums of integers are exact, so all the error is in the rounding to words. */
#pragma once

#include "sketch/words.h"
#include "winner/panels.h"
#include "winner/scan.h"

enum { WORD_GROUP = VECTOR_BYTES == 64 ? 8 : 4 }; /* units whose sums fit the registers */

/* Adds the two products in each lane's words. `fused` is for processors with VNNI. */
INLINE vuint add_products(bool fused, vuint sum, vuint x, vuint w)
{
#if VECTOR_BYTES == 64
    if (fused) {
        __asm__("vpdpwssd %2, %1, %0" : "+v"(sum) : "v"(x), "v"(w));
        return sum;
    }
#endif
    (void)fused;
#ifdef X86
    typedef long long Bits __attribute__((vector_size(VECTOR_BYTES)));
    return sum + (vuint)X86(madd_epi16)((Bits)x, (Bits)w);
#else
    return sum + (vuint)(((vint)(x << 16) >> 16) * ((vint)(w << 16) >> 16)) +
           (vuint)(((vint)x >> 16) * ((vint)w >> 16));
#endif
}

INLINE bool can_fuse(void)
{
#if VECTOR_BYTES == 64
    return __builtin_cpu_supports("avx512vnni");
#else
    return false;
#endif
}

/* Some features of a tile's rows. Their words are the scan's coordinates. */
typedef struct {
    int64_t start, n;
    vfloat steps[TILE_VECTORS];
} WordRun;

/* Rounds n features of LANES rows, which lie PITCH apart, into vector v of the run. */
static void round_rows(Scan *scan, WordRun *run, int v, const float *rows)
{
    int64_t n = run->n;
    vfloat squares[LANES] = {{0}};
    for (int64_t j = 0; j < n; j += LANES)
        UNROLLED for (int i = 0; i < LANES; i++) squares[i] +=
            vload(rows + i * PITCH + j) * vload(rows + i * PITCH + j);
    vfloat sizes = sum_each_real(squares);
    float scales[LANES];
    scan->size[v] += sizes;
    run->steps[v] = word_steps(sizes);
    vstore(scales, 1 / run->steps[v]);
    for (int64_t j = 0; j < words_in(n); j += LANES) {
        vfloat lines[LANES];
        UNROLLED for (int i = 0; i < LANES; i++) lines[i] =
            (vfloat)round_to_words(rows + i * PITCH, n, j, scales[i]);
        transpose((float *)lines, LANES, scan->coordinates + j * TILE + v * LANES, TILE);
    }
}

INLINE void score_run(bool fused, int n_vectors, Scan *scan, const Scorer *scorer, int64_t n_units,
                      const WordRun *run)
{
    const Sketch *sketch = scorer->sketch;
    const float *coordinates = scan->coordinates;
    const float *lengths = run->start ? NULL : sketch->lengths;
    const float *steps = sketch->steps + run->start / RUN * scorer->n_slots;
    const uint32_t *words = words_of(sketch, scorer->n_slots, 0, run->start, run->n);
    int64_t n_words = words_in(run->n), size = value_size(scorer->reader.rows);
    int64_t stride = scorer->reader.rows->stride * size, n_bytes = MIN(RUN * size, stride);
    /* Each group of units asks for its share of the rows that are read next. */
    int64_t n_asked = MIN(CEIL_DIV(TILE * WORD_GROUP, n_units), 8), row = 0;
    uintptr_t next_runs = scorer->next_runs;
    float *scores = scan->scores;
    vfloat least[TILE_VECTORS];
    EACH_VECTOR(v) least[v] = vsplat(INFINITY);
    for (int64_t unit = 0; unit < n_units; unit += WORD_GROUP, words += WORD_GROUP * n_words) {
        vuint sums[WORD_GROUP][TILE_VECTORS] = {{{0}}};
        for (int64_t stop = MIN(row + n_asked, TILE); row < stop; row++)
            for (int64_t at = 0; at < n_bytes; at += 64)
                __builtin_prefetch((void *)(next_runs + row * stride + at), 0, 2);
        for (int64_t k = 0; k < n_words; k++) {
            __builtin_prefetch((void *)((uintptr_t)words + (n_words + k) * WORD_GROUP * 4));
            UNROLLED for (int g = 0; g < WORD_GROUP; g++) EACH_VECTOR(v) if (v < n_vectors)
                sums[g][v] = add_products(fused, sums[g][v],
                                          (vuint)vload(coordinates + k * TILE + v * LANES),
                                          words[g * n_words + k] + (vuint){0});
        }
        UNROLLED for (int g = 0; g < WORD_GROUP; g++) if (unit + g < n_units)
        {
            float step = steps[unit + g], *line = scores + (unit + g) * TILE;
            vfloat totals[TILE_VECTORS];
            EACH_VECTOR(v)
            totals[v] = lengths ? vsplat(lengths[unit + g]) : vload(line + v * LANES);
            EACH_VECTOR(v) if (v < n_vectors)
            {
                totals[v] += to_float((vint)sums[g][v]) * run->steps[v] * step;
                vstore(line + v * LANES, totals[v]);
                least[v] = vmin(totals[v], least[v]);
            }
        }
    }
    EACH_VECTOR(v) scan->least[v] = least[v];
}

/* Leaves in `scan` the scores of up to TILE rows against all units. */
static void scan_words(Scan *scan, Scorer *scorer, int64_t n_units, int64_t first, int64_t n_rows)
{
    double factors[MOST_ROWS];
    row_factors(&scorer->reader, first, n_rows, factors);
    start_scan(scan);
    EACH_VECTOR(v) scan->size[v] = (vfloat){0};
    for (int64_t start = 0; start < scorer->reader.rows->n_columns; start += RUN) {
        WordRun run = {.start = start, .n = read_run(scorer, first, n_rows, start, factors)};
        for (int v = 0; v * LANES < n_rows; v++)
            round_rows(scan, &run, v, scorer->runs + v * LANES * PITCH);
        UNROLLED for (int n = 1; n <= TILE_VECTORS; n++) if (n == CEIL_DIV(n_rows, LANES))
                can_fuse()
            ? score_run(true, n, scan, scorer, n_units, &run)
            : score_run(false, n, scan, scorer, n_units, &run);
    }
    scan->n_scored = n_units;
}

/* How far the words can move two scores near `score` against each other. With e for their error,
 * the rounding of each unit adds e |x| |w|, and that of the row e |x| |w - w'|. Units at distance d
 * have |w| <= |x| + d and |w - w'| <= 2 d, and d is off by under (sqrt(2 e) + 2 e) |x| < 0.04 |x|.
 */
INLINE vfloat word_margin(const Scan *scan, const Screen *screen, int v, vfloat score)
{
    vfloat length = vsqrt(scan->size[v]), longest = vsplat((float)screen->sketch.longest);
    vfloat distance = 0.04f * length + vsqrt(score_distance(scan, v, score));
    vfloat reach = vmin(length + distance, longest) + vmin(distance, longest);
    return 2 * word_error(screen->n_coordinates) * length * reach;
}
