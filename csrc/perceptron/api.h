/* Rosenblatt's perceptron. The kernels say whether they got their memory. */
#pragma once

#include "core/dispatch.h"
#include "network/examples.h"

/* A perceptron's weights: a row for each unit, of whole cache lines. The last holds only the bias.
 * One unit stands for two classes, and says 1 if its field is positive. Of several, the largest
 * wins. The weights act on the unscaled rows. As many rows again follow them, for the pocket. */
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
    /* Sets bit 0 of wrong[row] if the units misjudge the row, and bit 1 if `with_pocket` and the
     * pocket does. */
    bool (*find_errors)(UnitRows units, const ExampleView *examples, int64_t start, int64_t stop,
                        bool with_pocket, uint8_t *wrong, int n_threads);
    /* The weighted share of the rows that have this bit in `wrong`. */
    double (*share)(const ExampleView *examples, const uint8_t *wrong, int bit);
} PerceptronKernels;

DECLARE_KERNELS(PerceptronKernels, perceptron_kernels)
