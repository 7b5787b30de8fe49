/* The distance from each row to each unit: from its score where that has the digits, and from the
 * definition where it has not. */
#pragma once

#include "winner/exact.h"
#include "winner/panels.h"
#include "winner/pass.h"

/* How a row's scores become distances. Those outside (low, high) are not to be trusted. */
typedef struct {
    const real *scores;
    real shift, factor, low, high;
} Conversion;

INLINE Conversion conversion_for(const Scorer *scorer, int metric, int64_t i)
{
    /* A product cancels digits, and the frame's rounding swamps a gap far below the row's size. */
    int method = scorer->sketch->method;
    real size = scorer->sizes[i];
    real share = method == BY_PRODUCT ? 0x1p-3f : is_squared(method) ? 0x1p-16f : 0x1p-8f;
    real factor = (real)(metric == COSINE ? 0.5 : 1 / scorer->sketch->frame.scale);
    return (Conversion){scorer->scores + i * scorer->n_slots, method == BY_PRODUCT ? size : 0,
                        factor, size * share + (real)1e-30, isnormal(factor) ? (real)1e38 : 0};
}

/* The lanes, of the first n, that are not to be trusted. */
INLINE uint32_t doubts(Conversion how, vreal lowest, vreal highest, int64_t n)
{
    uint32_t sound = vless(vsplat(how.low), lowest) & vless(highest, vsplat(how.high));
    return ~sound & ((1u << MIN(n, REAL_LANES)) - 1);
}

/* Writes a row's n distances. Returns whether some may be in doubt. */
INLINE bool convert(Conversion how, bool takes_root, real *out, int64_t n)
{
    vreal lowest = vsplat((real)INFINITY), sum = {0}; /* which shows NaN, as a maximum would not */
    for (int64_t unit = 0;; unit += REAL_LANES) {
        vreal score = vload(how.scores + unit) + how.shift;
        vreal distances = how.factor * (takes_root ? quick_sqrt(score) : score);
        if (unit + REAL_LANES >= n) {
            vstore_part(out + unit, distances, n - unit);
            return doubts(how, lowest, sum, REAL_LANES) | doubts(how, score, score, n - unit);
        }
        vstore(out + unit, distances);
        lowest = vmin(score, lowest), sum += score;
    }
}

/* Lists the units from start to stop that are in doubt: without scores, all. */
INLINE int64_t list_doubtful(Conversion how, int64_t start, int64_t stop, int32_t *units)
{
    int64_t n = 0;
    for (int64_t unit = start; unit < stop; unit += REAL_LANES) {
        vreal score = how.scores ? vload(how.scores + unit) + how.shift : (vreal){0};
        for (uint32_t lanes = doubts(how, score, score, stop - unit); lanes; lanes &= lanes - 1)
            units[n++] = (int32_t)unit + __builtin_ctz(lanes);
    }
    return n;
}

static int measure_rows(Scorer *scorer, bool unread, const Codebook *codebook, int64_t first,
                        int64_t n_rows, real *out, int64_t *n_redone)
{
    int64_t n_units = codebook->n_units;
    if (scorer->sketch)
        score_rows(scorer, first, n_rows);
    for (int64_t i = 0, row = first; i < n_rows; i++, row++, out += n_units) {
        if (unread && !(scorer->sketch ? scorer->sizes[i] < LARGEST_SIZE
                                       : is_ordinary(scorer->reader.rows, row)))
            return PASS_GAVE_UP;
        Conversion how =
            scorer->sketch ? conversion_for(scorer, codebook->metric, i) : (Conversion){0};
        if (how.scores && !(codebook->metric == EUCLIDEAN ? convert(how, true, out, n_units)
                                                          : convert(how, false, out, n_units)))
            continue;
        RowView dense = dense_span(&scorer->reader, row, 0, codebook->n_features);
        bool blank = is_blank(EUCLIDEAN, &dense, row);
        for (int64_t unit = 0; unit < n_units; unit += AT_ONCE) {
            int32_t doubtful[AT_ONCE];
            double distances[AT_ONCE];
            Pairs pairs = {&row, 0, doubtful,
                           list_doubtful(how, unit, MIN(unit + AT_ONCE, n_units), doubtful)};
            if (!measure_exactly(codebook, &dense, pairs, distances) && unread)
                return PASS_GAVE_UP;
            *n_redone += pairs.n;
            for (int64_t k = 0; k < pairs.n; k++)
                out[doubtful[k]] = (real)(blank ? NAN : distances[k]);
        }
    }
    return PASS_DONE;
}

/* One thread's part in a pass. The distances begin with those of row `start`. */
static void measure_share(const RowView *rows, bool unread, int64_t start, const Codebook *codebook,
                          const Sketch *sketch, real *distances, Pass *pass,
                          _Atomic int64_t *n_redone)
{
    Arena arena = {0};
    Scorer scorer = {.reader = open_reader(&arena, rows, sketch ? sketch->frame : (Frame){0})};
    if (sketch)
        scorer = open_scorer(&arena, scorer.reader, sketch, codebook->n_units);
    int status = arena.failed ? PASS_NO_MEMORY : PASS_DONE;
    int64_t mine = 0;
    unsigned mode = flush_subnormals();
    for (Range run; !status && take_run(pass, &run);)
        for (int64_t row = run.start; !status && row < run.stop; row += MOST_ROWS)
            status = measure_rows(&scorer, unread, codebook, row, MIN(MOST_ROWS, run.stop - row),
                                  distances + (row - start) * codebook->n_units, &mine);
    *n_redone += mine;
    restore_subnormals(mode);
    release(&arena);
    if (status)
        pass->status = status;
}

static int measure(const RowView *rows, bool unread, int64_t start, int64_t stop,
                   const Codebook *codebook, const Sketch *sketch, void *distances,
                   int64_t *n_redone, int n_threads)
{
    _Atomic int64_t count = 0;
    Pass pass = plan_pass(start, stop, MOST_ROWS, SHARING_ROWS, n_threads);
    ON_THREADS(n_threads,
               measure_share(rows, unread, start, codebook, sketch, distances, &pass, &count));
    *n_redone = count;
    return pass.status;
}
