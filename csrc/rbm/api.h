/* Restricted Boltzmann machines. A function that returns bool returns false if memory ran out. */
#pragma once

#include <stdatomic.h>

#include "core/dispatch.h"
#include "layer/source.h"

enum { BINARY, CATEGORICAL, GAUSSIAN, RECTIFIED }; /* defined in units.h */

enum { MAX_CATEGORIES = 1024 }; /* a vector for each lies on the stack */

/* A layer. A categorical site has one unit per category, and category q of site i is unit
 * q * n_sites + i, so that a vector spans sites. In other layers each unit is a site. */
typedef struct {
    int kind;
    int64_t n_units, n_sites;
} Units;

/* One direction of a machine: the field of a unit is its bias plus inputs times weights. Packed
 * arrays have room for n_units rounded up to 128, and are aligned to 64 bytes. */
typedef struct {
    Units inputs, units;
    const float *plain; /* the weights: inputs by units, or units by inputs if `transposed` */
    bool transposed;
    float *bias;
    float *base;   /* optional, like `bias`: the field becomes base + beta * field */
    float *panels; /* optional: the weights again, which pays for more than a few rows */
    void *rounded; /* optional: a row of zeros and one of 16-bit weights per input */
    int span;      /* how many of those a 16-bit sum can take */
} Conditional;

/* Gibbs chains. Even half-steps draw `hidden` through `up`, odd ones `visible` through `down`.
 * Discrete states are bits, and the others dense float32 rows. */
typedef struct {
    const Conditional *up, *down;
    const RowSource *start; /* what half-step 0 reads in place of `visible` */
    const RowSource *hidden, *visible;
    const RowSource *given; /* optional: the states of the visible units that are `clamped` */
    Bits clamped;
    const float *betas;  /* with a base: a factor of beta for each chain */
    double *gains;       /* with a base: see `Stage` */
    int64_t first_chain; /* the number of row 0 among all chains, which names its streams */
    uint64_t key;
    atomic_bool *overflowed; /* set if a field from weights that are not rounded is not finite */
} Chains;

/* A half-step with a base. After drawing hidden units, it adds to the gain of each chain `share`
 * times the derivative of minus the energy with respect to beta. */
typedef struct {
    double beta, share;
} Stage;

typedef struct {
    float *weights; /* visible by hidden */
    float *visible_bias, *hidden_bias;
} Parameters;

/* All that lasts from one update to the next. */
typedef struct {
    Units visible, hidden;
    Parameters parameters;
    Parameters pending; /* what momentum has yet to add, or Adam's mean gradient */
    Parameters squares; /* Adam's mean squared gradient */
    float *visible_mean, *hidden_mean;
    float *chains; /* their hidden states */
    int64_t n_chains, n_updates;
} TrainingState;

typedef struct {
    int k;
    bool persistent, centered;
    float momentum, memory; /* `memory` is that of the squared gradients, or 0 for plain steps */
    float weight_decay, l1, sparsity_target, sparsity_cost;
    float turnover; /* times the rate: the chance that a persistent chain restarts in an update */
    uint64_t key;
} Recipe;

typedef struct Trainer Trainer;

/* Rows are sampled in groups, each with its own streams: cut a job only between groups. */
enum { ROW_GROUP = 16 };

enum { FEW_ROWS = 6 }; /* products with so many take about as long as packing the weights */

typedef struct {
    /* These fill `panels` and, for weights of magnitudes below 64, `rounded`. */
    void (*pack)(const Conditional *layer, int n_threads);
    void (*round)(Conditional *layer, int n_threads);
    bool (*means)(const Conditional *layer, const RowSource *inputs, int64_t start, int64_t stop,
                  float *out, int n_threads);
    /* Half-steps `first` to `last`. With a base, `stages` has an entry for each of them. */
    bool (*run_chains)(const Chains *chains, int64_t start, int64_t stop, int64_t first,
                       int64_t last, const Stage *stages, int n_threads);

    Trainer *(*open_trainer)(const TrainingState *state, const Recipe *recipe,
                             const RowSource *data, int64_t largest_batch, int n_threads);
    /* Batch b is the rows order[bounds[b]] to order[bounds[b + 1] - 1]. */
    void (*train)(Trainer *trainer, const int64_t *order, const int64_t *bounds,
                  const double *rates, int64_t n_batches, const double *row_weights);
    void (*export_state)(Trainer *trainer, TrainingState *state);
    void (*close_trainer)(Trainer *trainer);
} RbmKernels;

/* A machine as its owner holds it. */
typedef struct {
    Units visible, hidden;
    const float *weights;                     /* visible by hidden */
    const double *visible_bias, *hidden_bias; /* padded with zeros to a multiple of 64 */
} PlainMachine;

typedef struct {
    /* With `every` = 0, free energies. Otherwise pseudo-log-likelihoods: exact for 1, and beyond
     * that estimated from one site in `every`. */
    bool (*score)(const PlainMachine *machine, int64_t every, const RowSource *inputs,
                  int64_t start, int64_t stop, double *out, int n_threads);
} ExactKernels;

DECLARE_KERNELS(RbmKernels, rbm_kernels)
DECLARE_KERNELS(ExactKernels, exact_kernels)
