/* What the kernels share: the update rule, and the books that each chain keeps.
 *
 * Under every rule a unit flips when s f > t. Only the threshold t differs, with u uniform:
 *
 *   Metropolis   t = T/2 ln u              probability min(1, exp(2 s f / T))
 *   heat bath    t = T/2 ln (u / (1 - u))  probability logistic(2 s f / T)
 *   threshold    t = 0, up to rounding     a tie keeps the unit as it is
 *
 * t does not depend on the state, so it is drawn ahead, a vector at a time. */
#pragma once

#include "core/random.h"
#include "spins/api.h"

/* xoshiro128+, which its authors advise for floats: as `random_words`, but for weak lowest bits. */
INLINE vuint random_fractions(Random *random)
{
    vuint words = random->word[0] + random->word[3];
    random_words(random);
    return words;
}

/* ln (u / (1 - u)), for u an odd multiple of 2^-24. As in vlog, but the quotient is never formed.
 */
INLINE vfloat random_logistic(Random *random)
{
    vfloat a = to_float((vint)(random_fractions(random) >> 8 | 1)), b = 0x1p24f - a;
    vint exponent = ((vint)a - (vint)b + (1 << 22)) & -(1 << 23);
    a = (vfloat)((vint)a - exponent);
    return to_float(exponent) * (0.69314718f / 0x1p23f) + two_atanh_float((a - b) / (a + b), 4);
}

/* ln u to within 1e-4, in half the instructions of vlog. Read as an integer, the bits of a float
 * 2^e m are 2^23 (127 + e + m - 1), which is linear in e; a quartic in m, fitted at Chebyshev
 * nodes, supplies ln m - (m - 1) ln 2. Here the float is 2^31 u. */
INLINE vfloat rough_log_uniform(Random *random)
{
    vint bits = (vint)to_float((vint)(random_fractions(random) >> 1));
    vfloat m = (vfloat)((bits & 0x007fffff) | 0x3f800000);
    vfloat rest = (((-0.05437093f * m + 0.43393244f) * m - 1.44059216f) * m + 2.09968934f) * m;
    return to_float(bits) * (0.69314718f / 0x1p23f) +
           (rest + (float)(-1.03857926 - 158 * 0.6931471806));
}

INLINE vfloat draw_thresholds(int rule, Random *random, vfloat half_temperature, vfloat slack)
{
    if (rule == RULE_THRESHOLD)
        return slack;
    if (rule == RULE_METROPOLIS) /* for annealing only; sampling is exact */
        return half_temperature * rough_log_uniform(random);
    return half_temperature * random_logistic(random);
}

/* Makes streams ready for a sweep that takes n_words from each. To open them takes as long as a
 * dozen words, so on a small graph they go on for several sweeps. */
INLINE void renew_streams(Random *streams, const Sweeps *sweeps, uint64_t first, int64_t sweep,
                          int64_t n_words)
{
    int64_t n_past = sweep & (n_words < 16 ? 15 : n_words < 64 ? 3 : 0);
    if (n_past && sweep > sweeps->start)
        return;
    Random random = open_streams(sweeps->key, first, sweep - n_past);
    for (int64_t word = 0; word < n_past * n_words; word++)
        random_words(&random);
    *streams = random;
}

/* T/2, kept where its product with a logarithm is a normal float. */
INLINE float half_temperature(const GraphView *graph, const ChainView *chains, int64_t chain,
                              const Sweeps *sweeps, int64_t sweep)
{
    double t =
        sweeps->temperatures[sweep - sweeps->start] / graph->scale / 2 * chains->heats[chain];
    t = MAX(t, 1e-30);
    return (float)MIN(t, 1e30);
}

/* A descent is over once a whole sweep has flipped nothing. */
INLINE bool is_moving(const ChainView *chains, int64_t chain, const Sweeps *sweeps)
{
    return sweeps->rule != RULE_THRESHOLD || chains->n_moves[chain] == sweeps->start;
}

/* Where the spins of all chains go after this sweep, if it ends in a draw. */
INLINE int8_t *draw_after(const ChainView *chains, int64_t stride, const Sweeps *sweeps,
                          int64_t sweep)
{
    int64_t n_done = sweep + 1 - sweeps->start;
    if (!sweeps->draws || n_done % sweeps->thin)
        return NULL;
    return sweeps->draws + (n_done / sweeps->thin - 1) * chains->n_chains * stride;
}

/* Books a sweep of the n chains from `first` on, of which those in `moved` flipped a unit and
 * changed their energy. Returns those whose state is the best so far. */
INLINE uint32_t book_sweep(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                           int64_t first, int n, int64_t sweep, uint32_t moved,
                           const double *restrict changes)
{
    double scale = graph->scale, *restrict energies = chains->energies + first;
    double *restrict lowest = chains->best_energies + first;
    for (uint32_t rest = sweeps->rule == RULE_THRESHOLD ? moved : 0; rest; rest &= rest - 1)
        chains->n_moves[first + __builtin_ctz(rest)] = sweep + 1;
    uint32_t are_worse = 0;
    UNROLLED for (int c = 0; c < n; c += DOUBLE_LANES)
    {
        vdouble now = vload_part(energies + c, n - c) + vload_part(changes + c, n - c) * scale;
        vdouble least = vload_part(lowest + c, n - c);
        vstore_part(energies + c, now, n - c);
        are_worse |= vless(least, now) << c;
        if (chains->best)
            vstore_part(lowest + c, vmin(least, now), n - c);
    }
    return chains->best ? moved & ~are_worse : 0;
}
