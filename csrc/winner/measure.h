/* The distance from each row to each unit: from its score where that has the digits, and from the
 * definition where it has not. */
#pragma once

#include "winner/exact.h"
#include "winner/panels.h"
#include "winner/pass.h"

/* How a row's scores become distances. Those outside (low, high) are not to be trusted. */
typedef struct {
    bool takes_root;
    real shift, factor;
    vreal low, high;
} Conversion;

/* Writes up to a vector of n distances, with -1 for the doubtful ones, and returns the others. */
INLINE uint32_t convert(Conversion how, const real *scores, real *out, int64_t n)
{
    vreal score = vload(scores) + how.shift;
    uint32_t sound = vless(how.low, score) & vless(score, how.high);
    score = how.factor * (how.takes_root ? quick_sqrt(score) : score);
    vstore_part(out, vblend(sound, score, vsplat((real)-1)), n);
    return sound;
}

/* Turns a row's scores into distances. Returns whether some are left negative, to be redone. */
INLINE bool convert_scores(const Scorer *scorer, const Codebook *codebook, int64_t i, real *out)
{
    int method = scorer->sketch->method;
    /* A product cancels digits, and the frame's rounding swamps a gap far below the row's size. */
    real size = scorer->sizes[i];
    real share = method == BY_PRODUCT ? 0x1p-3f : is_squared(method) ? 0x1p-16f : 0x1p-8f;
    real factor = (real)(codebook->metric == COSINE ? 0.5 : 1 / scorer->sketch->frame.scale);
    Conversion how = {codebook->metric == EUCLIDEAN, method == BY_PRODUCT ? size : 0, factor,
                      vsplat(size * share + (real)1e-30),
                      vsplat(isnormal(factor) ? (real)1e38 : 0)};
    const real *scores = scorer->scores + i * scorer->n_slots;
    int64_t n = codebook->n_units, unit = 0;
    uint32_t all = (1u << REAL_LANES) - 1, sound = all;
    for (; unit + REAL_LANES < n; unit += REAL_LANES)
        sound &= convert(how, scores + unit, out + unit, REAL_LANES);
    sound &= convert(how, scores + unit, out + unit, n - unit) | all << (n - unit);
    return sound != all;
}

static int measure_rows(Scorer *scorer, bool unread, const Codebook *codebook, int64_t first,
                        int64_t n_rows, real *out, int64_t *n_redone)
{
    if (scorer->sketch)
        score_rows(scorer, first, n_rows);
    for (int64_t i = 0; i < n_rows; i++, out += codebook->n_units) {
        if (unread && !(scorer->sketch ? scorer->sizes[i] < LARGEST_SIZE
                                       : is_ordinary(scorer->reader.rows, first + i)))
            return PASS_GAVE_UP;
        if (scorer->sketch && !convert_scores(scorer, codebook, i, out))
            continue;
        int64_t row = first + i;
        RowView dense = dense_span(&scorer->reader, row, 0, codebook->n_features);
        bool blank = is_blank(EUCLIDEAN, &dense, row);
        for (int32_t unit = 0; unit < codebook->n_units;) {
            int32_t doubtful[AT_ONCE];
            double distances[AT_ONCE];
            Pairs pairs = {&row, 0, doubtful, 0};
            for (; pairs.n < AT_ONCE && unit < codebook->n_units; unit++) {
                doubtful[pairs.n] = unit;
                pairs.n += !scorer->sketch || out[unit] < 0;
            }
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
    Pass pass = plan_pass(start, stop, MOST_ROWS, n_threads);
    ON_THREADS(n_threads,
               measure_share(rows, unread, start, codebook, sketch, distances, &pass, &count));
    *n_redone = count;
    return pass.status;
}
