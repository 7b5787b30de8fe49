/* Rows with what is to be learnt from them. */
#pragma once

#include "layer/source.h"

typedef struct {
    const RowSource *inputs, *targets;
    const int32_t *labels; /* in place of targets: the output that is 1; for one output, 0 or 1 */
    const double *weights; /* of the rows, or NULL */
} ExampleView;
