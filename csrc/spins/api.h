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
    FORM_IN_PLACE,     /* cached.h: the same, read from the user's float64 matrix */
    FORM_SPARSE,       /* cached.h: CSR */
    FORM_PATTERNS,     /* cached.h: J = -X X' off the diagonal; a padded row of bytes per pattern */
    FORM_DENSE_LANES,  /* lanes.h: a row of J per unit, padded with rows of zeros */
    FORM_SPARSE_LANES, /* lanes.h: CSR whose row k belongs to unit order[k] */
    FORM_PATTERN_LANES, /* lanes.h: a row of X per unit, then zeros; see patterns.h */
};

enum { UNIT_PADDING = 64 }; /* whatever is indexed by unit is padded to a multiple of this */
#define PATTERN_STRIDE(n_padded) ((n_padded) | 64) /* so that a column shares no cache set */
enum { CHAIN_PADDING = 32 };
enum { WHOLE_SCALE = 32768 };
enum { PATTERN_BLOCK = 8 }; /* X in lanes is padded to a multiple of this */

typedef struct {
    int form;
    int64_t n_units, n_padded;
    double scale;  /* the floats below are in this unit; energies and temperatures are not */
    double factor; /* from the couplings to those floats */
    float *biases; /* the fields when all spins are down */
    float *slack;  /* a field no larger than this may be rounding error */
    float *values;
    const double *doubles;
    const int8_t *patterns;
    int64_t stride;  /* dense: values from one row to the next; or the number of patterns */
    int64_t *starts; /* CSR */
    int32_t *columns, *order;
    /* WHOLE_SCALE times each of the values, in both halves of a word, if all are whole; or NULL. */
    uint32_t *whole_values;
    /* The squares along the diagonal of J, with only the coupling of each unit to later ones. Their
     * side is UNIT_PADDING for the dense forms of cached.h, and PATTERN_BLOCK for patterns. */
    float *diagonal_blocks;
    float *subsets; /* FORM_DENSE_LANES: `subset_floats` a coupling (see lane_fields.h); or NULL */
} GraphView;

/* The matrices have a row for each chain: of n_padded for cached.h, and of n_units for lanes.h.
 * What holds one number a chain is padded to a multiple of CHAIN_PADDING. */
typedef struct {
    int64_t n_chains;
    int64_t first; /* the number of chain 0, which names its random streams */
    int8_t *spins;
    const int8_t *frozen; /* -1 for a clamped unit and 0 for a free one; or NULL */
    float *fields;        /* cached.h only; rebuilt at sweep 0 */
    double *heats;        /* each chain's factor on the temperature */
    double *energies;     /* moved by every flip, except for patterns */
    int8_t *best;         /* the state of lowest energy at the end of a sweep; or NULL */
    double *best_energies;
    int64_t *n_moves; /* sweeps under RULE_THRESHOLD that flipped a unit, from sweep 0 */
    /* Whether all units follow the fields at the start of the sweep, and `energies` means nothing.
     * For patterns, and for the dense forms of cached.h, which need room for those fields. */
    bool is_synchronous;
    float *old_fields;
    /* Dense forms of cached.h: rows of spins near which the chains may end, and their fields. A
     * good guess saves time, and a bad one changes nothing else. */
    int64_t n_landmarks;
    const int8_t *landmarks;
    const float *landmark_fields;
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

typedef struct {
    int subset_floats;
    /* Also gives each row's sum, and the sum of its magnitudes. `a` and `b` are padded, and hold a
     * random number for each unit. */
    Survey (*survey)(const RowView *couplings, const double *a, const double *b, double *sums,
                     double *magnitudes, int n_threads);
    /* These set the values of a graph whose arrays are there. */
    void (*fill_dense)(const RowView *couplings, const GraphView *graph, int n_threads);
    void (*fill_sparse)(const RowView *couplings, GraphView *graph);
    void (*fill_patterns)(const int8_t *patterns, const GraphView *graph);

    /* Moves each held value that is not 0 to its spin, and leaves the mark of a frozen unit. */
    void (*clamp)(int8_t *spins, int8_t *held, int64_t n);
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
} SpinKernels;

DECLARE_KERNELS(SpinKernels, spin_kernels)
