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

/* ln u to within 1e-4, in half the instructions of vlog. Read as an integer, the bits of a float
 * 2^e m are 2^23 (127 + e + m - 1), which is linear in e; a quartic in m, fitted at Chebyshev
 * nodes, supplies ln m - (m - 1) ln 2. Here the float is 2^31 u. */
INLINE vfloat rough_log_uniform(Random *random)
{
    vint bits = (vint)to_float((vint)(random_words(random) >> 1));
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
    vfloat u = random_uniform(random);
    return half_temperature * vlog(u / (1 - u));
}

/* T/2, kept where its product with a logarithm is a normal float. */
INLINE float half_temperature(const GraphView *graph, const ChainView *chains, int64_t chain,
                              const Sweeps *sweeps, int64_t sweep)
{
    double t = sweeps->temperatures[sweep - sweeps->start] / graph->scale * chains->heats[chain];
    return (float)MIN(MAX(t / 2, 1e-30), 1e30);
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
INLINE uint32_t book_sweep(const GraphView *graph, const ChainView *chains, int64_t first, int n,
                           int64_t sweep, uint32_t moved, const double *restrict changes)
{
    double scale = graph->scale, *restrict energies = chains->energies + first;
    double *restrict lowest = chains->best_energies + first;
    int64_t *restrict n_moves = chains->n_moves + first;
    uint32_t improved = 0;
    for (int c = 0; c < n; c++) {
        n_moves[c] = moved >> c & 1 ? sweep + 1 : n_moves[c];
        energies[c] += changes[c] * scale;
    }
    if (!chains->best)
        return 0;
    for (int c = 0; c < n; c++) {
        improved |= (uint32_t)(energies[c] <= lowest[c]) << c;
        lowest[c] = MIN(lowest[c], energies[c]);
    }
    return improved & moved;
}
