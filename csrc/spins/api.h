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
    double scale;        /* the floats below are in this unit; energies and temperatures are not */
    const float *biases; /* the fields when all spins are down */
    const float *slack;  /* a field no larger than this may be rounding error */
    const float *values;
    int64_t stride;        /* dense and patterns: values from one row to the next */
    const int64_t *starts; /* CSR */
    const int32_t *columns, *order;
    const float *diagonal_blocks; /* patterns: the squares along the diagonal of -X X' */
} GraphView;

/* The matrices have a row of n_padded for each chain. */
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
} ChainView;

typedef struct {
    int rule;
    uint64_t key;
    int64_t start, stop;        /* sweep numbers */
    const double *temperatures; /* one for each of these sweeps */
} Sweeps;

typedef struct {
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
    /* Of each row of float64 couplings, the sum and the sum of magnitudes. Counts the non-zeros. */
    int64_t (*sum_rows)(const RowView *couplings, double *sums, double *magnitudes, int n_threads);
} SpinKernels;

DECLARE_KERNELS(SpinKernels, spin_kernels)
