/* The inverse Hessian of BFGS. */
#pragma once

#include <stdint.h>

#include "core/dispatch.h"

/* A symmetric matrix of n by n is held in strips of this many columns, padded with zeros. */
enum { STRIP = 32 };

typedef struct {
    /* Adds a b' + b a' to the matrix, and sets `out` to the new matrix times x. */
    void (*update_and_multiply)(double *strips, int64_t n, const double *a, const double *b,
                                const double *x, double *out);
} BfgsKernels;

DECLARE_KERNELS(BfgsKernels, bfgs_kernels)
