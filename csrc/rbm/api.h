/* Restricted Boltzmann machines. A function that returns bool returns false if memory ran out. */
#pragma once

#include "core/dispatch.h"
#include "layer/source.h"

/* One direction of a machine, packed: the field of a unit is its bias plus inputs times weights.
 * The arrays hold floats for `RbmKernels` and doubles for `ExactKernels`. */
typedef struct {
    int64_t n_inputs, n_units;
    void *weights, *bias; /* room for n_units rounded up to 128, aligned to 64 bytes */
    void *rounded; /* optional: n_inputs + 1 rows of 16-bit weights, n_units rounded up to 128 */
    int span;      /* how many of those a 16-bit sum can take */
} Conditional;

typedef struct {
    float *weights; /* visible by hidden */
    float *visible_bias, *hidden_bias;
} Parameters;

/* All that lasts from one update to the next. */
typedef struct {
    int64_t n_visible, n_hidden, n_chains;
    Parameters parameters, pending; /* `pending` is what momentum has yet to add */
    float *visible_mean, *hidden_mean;
    uint8_t *chains; /* their hidden states */
    int64_t n_updates;
} TrainingState;

typedef struct {
    int k;
    bool persistent, centered;
    float momentum, weight_decay, sparsity_target, sparsity_cost;
    uint64_t key;
} Recipe;

typedef struct Trainer Trainer;

/* Rows are sampled in groups, each with its own streams: cut a job only between groups. */
enum { ROW_GROUP = 16 };

typedef struct {
    /* `weights` is inputs by units, or units by inputs if `transposed`. */
    void (*pack)(const Conditional *layer, const void *weights, bool transposed, int n_threads);
    /* Fills `rounded`, for weights of magnitudes below 64. */
    void (*round)(Conditional *layer);
    bool (*means)(const Conditional *layer, const RowSource *inputs, int64_t start, int64_t stop,
                  float *out, int n_threads);
    /* Half-steps `first` to `last` of a Gibbs chain from each row: even ones sample `hidden`
     * through `up`, odd ones `visible` through `down`. Half-step 0 reads `inputs`. */
    bool (*gibbs)(const Conditional *up, const Conditional *down, const RowSource *inputs,
                  Bits hidden, Bits visible, int64_t start, int64_t stop, int64_t first,
                  int64_t last, uint64_t key, int n_threads);

    Trainer *(*open_trainer)(const TrainingState *state, const Recipe *recipe,
                             const RowSource *data, int64_t largest_batch, int n_threads);
    /* Batch b is the rows order[bounds[b]] to order[bounds[b + 1] - 1]. */
    void (*train)(Trainer *trainer, const int64_t *order, const int64_t *bounds,
                  const double *rates, int64_t n_batches, const double *row_weights);
    void (*export_state)(Trainer *trainer, TrainingState *state);
    void (*close_trainer)(Trainer *trainer);
} RbmKernels;

typedef bool Score(const Conditional *layer, const double *input_bias, const RowSource *inputs,
                   int64_t start, int64_t stop, double *out, int n_threads);

typedef struct {
    void (*pack)(const Conditional *layer, const void *weights, bool transposed, int n_threads);
    Score *free_energy, *pseudo_likelihood;
} ExactKernels;

DECLARE_KERNELS(RbmKernels, rbm_kernels)
DECLARE_KERNELS(ExactKernels, exact_kernels)
