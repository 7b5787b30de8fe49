/* Single-site updates of many chains of -1/+1 spins on one coupling graph.
 *
 * The energy is h.s + sum over i<j of J[i, j] s_i s_j, and the field on unit i is
 * f_i = h_i + sum over j of J[i, j] s_j, so that flipping the unit lowers the energy by 2 s_i f_i.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"
#include "core/rows.h"

enum { RULE_THRESHOLD, RULE_METROPOLIS, RULE_HEAT_BATH };

/* How the couplings are stored, which also picks the kernel. */
enum {
    FORM_DENSE,        /* cached.h: a row of J per unit */
    FORM_SPARSE,       /* cached.h: CSR */
    FORM_DENSE_LANES,  /* lanes.h: a row of J per unit, padded with rows of zeros */
    FORM_SPARSE_LANES, /* lanes.h: CSR whose row k belongs to unit order[k] */
    FORM_PATTERNS,     /* lanes.h: J = -X X' off the diagonal; a row of X per unit, then zeros */
};

enum { UNIT_PADDING = 64 }; /* whatever is indexed by unit is padded to a multiple of this */
enum { PATTERN_BLOCK = 8 }; /* the side of `diagonal_blocks`; X is padded to a multiple of it */

typedef struct {
    int form;
    int64_t n_units, n_padded;
    double scale;  /* the floats below are in this unit; energies and temperatures are not */
    float *biases; /* the fields when all spins are down */
    float *slack;  /* a field no larger than this may be rounding error */
    float *values;
    int64_t stride;  /* dense and patterns: values from one row to the next */
    int64_t *starts; /* CSR */
    int32_t *columns, *order;
    float *diagonal_blocks; /* patterns: the squares along the diagonal of -X X' */
} GraphView;

/* The matrices have a row for each chain: of n_padded for cached.h, and of n_units for lanes.h. */
typedef struct {
    int64_t n_chains;
    int64_t first; /* the number of chain 0, which names its random streams */
    int8_t *spins;
    const int8_t *frozen; /* -1 for a clamped unit and 0 for a free one; or NULL */
    float *fields;        /* cached.h only; rebuilt at sweep 0 */
    double *heats;        /* each chain's factor on the temperature */
    double *energies;     /* moved by every flip */
    int8_t *best;         /* the state of lowest energy at the end of a sweep; or NULL */
    double *best_energies;
    int64_t *n_moves; /* sweeps under RULE_THRESHOLD that flipped a unit, from sweep 0 */
    /* Whether all units follow the fields at the start of the sweep, and `energies` means nothing.
     * For FORM_PATTERNS, and for FORM_DENSE, which needs room for those fields. */
    bool is_synchronous;
    float *old_fields;
} ChainView;

typedef struct {
    int rule;
    uint64_t key;
    int64_t start, stop;        /* sweep numbers */
    const double *temperatures; /* one for each of these sweeps */
    int64_t thin;               /* with `draws`: the sweeps from one to the next */
    int8_t *draws;              /* draws x chains x n_units; or NULL */
} Sweeps;

/* What one pass over float64 couplings finds. The last two are of a dense matrix only. */
typedef struct {
    int64_t n_nonzero;
    double skew;     /* near 0 if the matrix is symmetric */
    double diagonal; /* the sum of the magnitudes there */
} Survey;

/* A step of Boltzmann learning. */
typedef struct {
    int64_t n_units;
    const double *gaps; /* the moments of the clamped phase, less those of the free phase */
    const double *centres;
    double rate, penalty;
} Step;

typedef struct {
    /* Also gives each row's sum, and the sum of its magnitudes. `a` and `b` are padded, and hold a
     * random number for each unit. */
    Survey (*survey)(const RowView *couplings, const double *a, const double *b, double *sums,
                     double *magnitudes, int n_threads);
    /* These set the values of a graph whose arrays are there: to `factor` times the couplings. */
    void (*fill_dense)(const RowView *couplings, double factor, const GraphView *graph,
                       int n_threads);
    void (*fill_sparse)(const RowView *couplings, double factor, const GraphView *graph);
    void (*fill_patterns)(const int8_t *patterns, const GraphView *graph);

    /* Tosses a coin for each spin that is 0. */
    void (*toss)(const ChainView *chains, int64_t n_units, int64_t stride, uint64_t key);
    /* False if memory ran out. */
    bool (*sweep)(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                  int n_threads);
    /* One round of replica exchange. Each run of n_rungs chains is a ladder, and `holders` lists
     * its chains from cold to hot. */
    void (*exchange)(const ChainView *chains, int64_t *holders, int64_t n_rungs, double temperature,
                     uint64_t key, int64_t round);
    /* The energy of each row of `spins`, from symmetric float64 couplings. False if out of memory.
     */
    bool (*energies)(const RowView *couplings, const double *biases, const int8_t *spins,
                     int64_t n_states, double *energies, int n_threads);
    /* The dot product of each row of `spins` with each pattern. False if out of memory. */
    bool (*overlaps)(const int8_t *patterns, int64_t n_patterns, const int8_t *spins,
                     int64_t n_states, int64_t n_units, double *out, int n_threads);

    /* Adds `factor` times the mean of s_i s_j to a square matrix. Its last row and column are those
     * of one more unit, which is always up, and so hold the means. False if out of memory. */
    bool (*add_moments)(const int8_t *spins, int64_t n_states, int64_t n_units, double factor,
                        double *moments, int n_threads);
    /* Returns the most that a weight moved, or a bias for each unit. */
    double (*take_step)(const Step *step, const double *weights, const double *biases,
                        double *new_weights, double *new_biases);
} SpinKernels;

DECLARE_KERNELS(SpinKernels, spin_kernels)

/* The pseudo-likelihood. A unit's loss is -log logistic(2 s f), with f = biases + weights s. */
typedef struct {
    const int8_t *spins;
    const double *weights, *biases;
    int64_t n_states, n_units;
    double *losses; /* a row for each panel of units: their summed losses in each state */
    /* With `shares`, the slopes of the losses times those are added to `slopes`: for each part of
     * the states, a row for each row of the weights and one for the biases. */
    const double *shares;
    double *slopes;
    int64_t n_parts, stride; /* the stride is at least n_units, in whole cache lines */
} Conditionals;

typedef struct {
    int panel; /* units */
    /* False if memory ran out. */
    bool (*conditionals)(const Conditionals *job, int n_threads);
} ConditionalKernels;

DECLARE_KERNELS(ConditionalKernels, conditional_kernels)
