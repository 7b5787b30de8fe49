/* The sum over all states of the hidden units, a row of their fields per vector lane.
 *
 * A unit's field multiplies the terms in which it is up by e^f, and the others by e^-f. So the
 * units are summed out one after another, each halving the terms, with one exponential a unit. */
#pragma once

#include "core/memory.h"
#include "core/simd_math.h"
#include "core/threads.h"
#include "learning/api.h"

enum { MAX_SPREAD = 600 }; /* of the terms' logarithms, past which their sum might underflow */

/* Leaves out a factor of e^|f|. If `in_logs`, the terms and the result are logarithms. */
INLINE vdouble sum_pair(vdouble down, vdouble up, vdouble field, vdouble ratio, bool in_logs)
{
    const vdouble zero = {0}, one = vsplat(1.0);
    if (!in_logs)
        return down * vselect(field > 0, ratio, one) + up * vselect(field > 0, one, ratio);
    down -= 2 * vmax(zero, field), up += 2 * vmin(zero, field);
    return vmax(down, up) + vsoftplus(-vabs(down - up));
}

INLINE vdouble sum_out(const double *terms, int n_hidden, const vdouble *fields, bool in_logs,
                       vdouble *restrict sums)
{
    vdouble ratios[MAX_HIDDEN], left_out = {0};
    for (int unit = 0; unit < n_hidden; unit++)
        ratios[unit] = vexp(-2 * vabs(fields[unit])), left_out += vabs(fields[unit]);
    int unit = n_hidden - 1;
    for (int64_t k = 0, half = 1 << unit; k < half; k++)
        sums[k] = sum_pair(vsplat(terms[k]), vsplat(terms[half + k]), fields[unit], ratios[unit],
                           in_logs);
    while (unit--)
        for (int64_t k = 0, half = 1 << unit; k < half; k++)
            sums[k] = sum_pair(sums[k], sums[half + k], fields[unit], ratios[unit], in_logs);
    return left_out + (in_logs ? sums[0] : vlog(sums[0]));
}

static bool my_sums(const double *fields, int64_t n_rows, int n_hidden, const double *log_terms,
                    double *out)
{
    int64_t n_terms = 1 << n_hidden;
    Arena arena = {0};
    double *terms = ALLOCATE(&arena, double, n_terms), low = log_terms[0], top = low;
    vdouble *sums = ALLOCATE(&arena, vdouble, n_terms / 2), own[MAX_HIDDEN];
    for (int64_t k = 0; k < n_terms; k++)
        low = MIN(low, log_terms[k]), top = MAX(top, log_terms[k]);
    for (int64_t k = 0; k < n_terms && !arena.failed; k += DOUBLE_LANES)
        vstore_part(terms + k, vexp(vload_part(log_terms + k, n_terms - k) - top), n_terms - k);
    Range teams = my_share(CEIL_DIV(n_rows, DOUBLE_LANES));
    for (int64_t team = teams.start; team < teams.stop && !arena.failed; team++) {
        int64_t row = team * DOUBLE_LANES;
        for (int unit = 0; unit < n_hidden; unit++) {
            vdouble field = {0};
            UNROLLED for (int lane = 0; lane < DOUBLE_LANES; lane++) field[lane] =
                fields[MIN(row + lane, n_rows - 1) * n_hidden + unit];
            own[unit] = field;
        }
        vstore_part(out + row,
                    top - low < MAX_SPREAD ? top + sum_out(terms, n_hidden, own, false, sums)
                                           : sum_out(log_terms, n_hidden, own, true, sums),
                    n_rows - row);
    }
    release(&arena);
    return !arena.failed;
}

static bool hidden_sums(const double *fields, int64_t n_rows, int n_hidden, const double *log_terms,
                        double *out, int n_threads)
{
    RETURN_ON_THREADS(n_threads, my_sums(fields, n_rows, n_hidden, log_terms, out));
}
