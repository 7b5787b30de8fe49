/* Markov chains in continuous spaces: Metropolis steps, which also temper and anneal, and Gibbs
 * sweeps of a normal distribution. A chain's random numbers are named by its number and the step,
 * so its path does not depend on which chains run beside it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

/* The doubles in each row of the points and proposals that go to Python. */
static inline int64_t padded_length(int64_t n_dims) { return (n_dims + 3) / 4 * 4; }

typedef double (*PointFunction)(int n_dims, const double *point, void *data);

/* The user's function: compiled, of one point, or else a call into Python for n points, which
 * returns false if it raised. The log-density is `sign` times its value. */
typedef struct {
    PointFunction at_point;
    bool (*at_points)(void *data, const double *points, int64_t n, double *values);
    void *data;
    double sign;
} Density;

/* Steps from `start` to `stop` of chains `first_chain` and on. Every `thin`-th step is a draw. */
typedef struct {
    uint64_t key;
    int64_t first_chain, n_chains, n_dims;
    int64_t start, stop, thin;
    int64_t first_draw, n_draws; /* those that `draws` has room for */
    const double *low, *high;    /* the box that no point leaves */
    double *draws;               /* chains x draws x dims, or NULL */
} Run;

/* How a coordinate moves, in units of its width; see moves.h. */
enum { MOVE_NORMAL, MOVE_TWO_SIDED, MOVE_SCALE_FREE, MOVE_UNIFORM, MOVE_GIVEN };
/* Which coordinates a step moves: all, each in turn, or three in turn and then all. */
enum { SCAN_ALL, SCAN_ONE, SCAN_MIXED };

/* A chain is `n_rungs` neighbouring replicas at falling betas. The first gives the draws. */
typedef struct {
    Density density;
    int64_t n_rungs;
    const double *betas;    /* per rung */
    const double *schedule; /* per draw, a factor on all betas; or NULL */

    int move, scan;
    const float *factor; /* lower triangle that correlates the coordinates' moves, or NULL */
    double grow, shrink; /* factors on the widths after an acceptance and after a rejection */
    /* MOVE_GIVEN: proposals, with log q(point | proposal) - log q(proposal | point). */
    bool (*propose)(void *proposer, const double *points, int64_t n, double *proposals,
                    double *log_ratios);
    void *proposer;

    /* Per replica. `n_swapped` counts its swaps with the next rung. */
    double *points, *values, *widths;
    int64_t *n_accepted, *n_swapped;
    double *best_points, *best_values; /* or NULL */
    double *trace;                     /* chains x draws: the values at the draws, or NULL */
} Walk;

/* How a walk ended. `step` is the first that some chain did not complete. */
enum { WALK_DONE, WALK_INVALID_VALUE, WALK_RAISED, WALK_NO_MEMORY };
typedef struct {
    int status;
    int64_t step, replica;
    double *point; /* WALK_INVALID_VALUE: where the log-density was NaN or +inf */
} Outcome;

/* Given the others, coordinate j is normal with mean `mean[j] + weights[j] . (x - mean)`. */
typedef struct {
    const double *mean, *weights, *deviations;
    double *points;
    bool is_bounded; /* on some side */
} Conditionals;

typedef struct {
    void (*evaluate)(const Density *density, const double *points, int64_t n, int64_t n_dims,
                     double *values, int n_threads);
    void (*walk)(const Run *run, const Walk *walk, Outcome *outcome, int n_threads);
    /* Returns false if memory ran out. */
    bool (*sweep_normal)(const Run *run, const Conditionals *normal, int n_threads);
    /* From padded rows to plain ones, or to columns. */
    void (*copy_points)(const double *points, int64_t n, int64_t n_dims, bool transposed,
                        double *out);
} ChainKernels;

DECLARE_KERNELS(ChainKernels, chain_kernels)
