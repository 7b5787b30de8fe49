/* The feed-forward network, in float32 and float64. A `void *` points at reals of that type.
 *
 * A flat vector of parameters holds, layer by layer, the weights (inputs by units) and then the
 * biases. A packed vector holds the same in panels, and is what the kernels work on. */
#pragma once

#include "core/dispatch.h"
#include "layer/source.h"

enum { IDENTITY, LOGISTIC, TANH, RELU, GAUSSIAN, STEP, SOFTMAX };

typedef struct {
    int n_layers;
    const int64_t *sizes;   /* the inputs, and then the units of each layer */
    const int *activations; /* of each layer */
    bool cross_entropy;     /* of softmax or logistic outputs; otherwise half the squared error */
    int64_t block;          /* the most rows that go through at once */
} Shape;

typedef struct {
    const RowSource *inputs, *targets;
    const int32_t *labels; /* in place of targets: the output that is 1; for one output, 0 or 1 */
    const double *weights; /* of the rows, or NULL */
} ExampleView;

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

/* A layer as the user holds it: weights of inputs by units, and biases. */
typedef struct {
    const void *weights, *biases;
} PlainLayer;

/* Unless they say otherwise, those that return bool say whether they got their memory. */
typedef struct {
    int64_t (*packed_size)(const Shape *shape);
    void (*pack)(const Shape *shape, const void *flat, void *packed);
    void (*unpack)(const Shape *shape, const void *packed, void *flat);
    /* Works through the pieces from start to stop. */
    bool (*train)(const Shape *shape, void *packed, const ExampleView *examples,
                  const Optimizer *optimizer, const Epoch *epoch, int64_t start, int64_t stop,
                  int n_threads);
    /* Adds batch after batch to the sums. */
    bool (*evaluate)(const Shape *shape, const void *packed, const ExampleView *examples,
                     BatchList batches, Sums sums, int n_threads);
    /* Adds the loss of each flat vector among the candidates to its entry of `losses`. */
    bool (*compare)(const Shape *shape, const void *candidates, int64_t n_candidates,
                    const ExampleView *examples, BatchList batches, double *losses, int n_threads);
    /* The last layer's outputs for the rows from start to stop. */
    bool (*propagate)(const Shape *shape, const void *packed, const RowSource *inputs,
                      int64_t start, int64_t stop, void *out, int n_threads);
    /* The same for rows so few or so sparse that packing would not pay. Also false if a value is
     * not finite. */
    bool (*propagate_few)(const Shape *shape, const PlainLayer *layers, const RowSource *inputs,
                          void *out, int n_threads);
} NetworkKernels;

/* A perceptron's weights: a row for each unit, of whole cache lines, which ends with the bias. One
 * unit stands for two classes, and says 1 if its field is positive. Of several, the largest wins.
 * The weights act on the unscaled rows. As many rows again follow them, for the pocket. */
typedef struct {
    double *values;
    int64_t n_units, stride;
} UnitRows;

/* The pocket keeps the weights that have had the longest run of right answers. */
typedef struct {
    int64_t run, longest_run;
} Pocket;

typedef struct {
    /* Rosenblatt's rule on the rows order[0] to order[n_rows]. */
    bool (*correct)(UnitRows units, const ExampleView *examples, const int64_t *order,
                    int64_t n_rows, double rate, double bias_rate, Pocket *pocket);
    /* Sets bit 0 of wrong[row] if the units misjudge the row, and bit 1 if the pocket does. */
    bool (*find_errors)(UnitRows units, const ExampleView *examples, int64_t start, int64_t stop,
                        uint8_t *wrong, int n_threads);
    /* Each row times the weights, plus the bias; or the probabilities that a logistic unit with
     * that field is off and on. Says whether all fields are finite. */
    bool (*unit_fields)(const RowView *rows, const double *weights, double bias, int64_t start,
                        int64_t stop, bool as_probabilities, double *out, int n_threads);
} LinearKernels;

/* A symmetric matrix of n by n is held in strips of this many columns, padded with zeros. */
enum { STRIP = 32 };

typedef struct {
    /* Adds a b' + b a' to the matrix, and sets `out` to the new matrix times x. */
    void (*update_and_multiply)(double *strips, int64_t n, const double *a, const double *b,
                                const double *x, double *out);
} BfgsKernels;

DECLARE_KERNELS(BfgsKernels, bfgs_kernels)
DECLARE_KERNELS(LinearKernels, linear_kernels)
DECLARE_KERNELS(NetworkKernels, network_kernels_float)
DECLARE_KERNELS(NetworkKernels, network_kernels_double)
