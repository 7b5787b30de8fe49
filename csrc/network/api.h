/* The feed-forward network, in float32 and float64. A `void *` points at reals of that type.
 *
 * A flat vector of parameters holds, layer by layer, the weights (inputs by units) and then the
 * biases. A packed vector holds the same in panels, and is what the kernels work on. */
#pragma once

#include "core/dispatch.h"
#include "network/examples.h"
#include "network/units.h"

typedef struct {
    int n_layers;
    const int64_t *sizes;   /* the inputs, and then the units of each layer */
    const int *activations; /* of each layer */
    bool cross_entropy;     /* of softmax or logistic outputs; otherwise half the squared error */
    int64_t block;          /* the most rows that go through at once */
} Shape;

/* Batch b is the rows order[bounds[b]] up to order[bounds[b + 1]]. Where no parameter changes, an
 * order of NULL stands for 0, 1, 2, ... */
typedef struct {
    const int64_t *order, *bounds;
    int64_t n_batches;
} BatchList;

enum { MOMENTUM, NESTEROV, ADAM };

/* The packed vectors of a training run, which lie one after another. */
enum { PARAMETERS, FIRST_MOMENTS, SECOND_MOMENTS, GRADIENT_SO_FAR, N_PACKED };

typedef struct {
    int method;
    double beta_1, beta_2, epsilon; /* beta_1 is the momentum */
    double alpha;                   /* a batch's summed loss gains alpha / 2 * weights^2 */
    double weight_decay;            /* a step takes rate * weight_decay of each weight off */
    double input_dropout, dropout;
    bool fit_intercept; /* if false, the biases stay as they are */
    uint64_t key;
    const double *input_penalties; /* a factor of alpha for each input's weights, or NULL */
} Optimizer;

/* Each batch is cut into `n_pieces` near-equal blocks, and the last of them makes the update. */
typedef struct {
    BatchList batches;
    int64_t n_pieces, n_updates_before;
    const double *rates; /* of each batch */
    double *losses;      /* out: the weighted sum over each piece */
} Epoch;

/* Sums over rows, of which each that is not NULL is added to. They are flat and in float64. */
typedef struct {
    double *loss, *gradient;
    double *curvature; /* the Gauss-Newton matrix: right on and above its diagonal */
} Sums;

/* Those that return bool say whether they got their memory. */
typedef struct {
    int64_t (*packed_size)(const Shape *shape);
    void (*pack)(const Shape *shape, const void *flat, void *packed);
    void (*unpack)(const Shape *shape, const void *packed, void *flat);
    /* Works through the pieces from start to stop. */
    bool (*train)(const Shape *shape, void *packed, const ExampleView *examples,
                  const Optimizer *optimizer, const Epoch *epoch, int64_t start, int64_t stop,
                  int n_threads);
    /* Adds batch after batch to the sums. For a gradient, `room` has a packed vector for each
     * thread: memory that is new at each call would cost more than a sparse gradient. */
    bool (*evaluate)(const Shape *shape, const void *packed, const ExampleView *examples,
                     BatchList batches, Sums sums, void *room, int n_threads);
    /* Adds the loss of each flat vector among the candidates to its entry of `losses`. */
    bool (*compare)(const Shape *shape, const void *candidates, int64_t n_candidates,
                    const ExampleView *examples, BatchList batches, double *losses, int n_threads);
} NetworkKernels;

DECLARE_KERNELS(NetworkKernels, network_kernels_float)
DECLARE_KERNELS(NetworkKernels, network_kernels_double)
