/* How many sequences of an alignment are nearly the same as each one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

enum { SITE_GROUP = 16, TARGET_BLOCK = 512 };

/* A row of `codes` is padded to a multiple of SITE_GROUP. All codes are below `n_symbols`. */
typedef struct {
    const uint8_t *codes;
    int64_t n_sequences, n_sites, n_symbols;
} Alignment;

typedef struct {
    /* Adds to `counts`, for each sequence from `first` to `last`, how many of those from `start` to
     * `stop` match it at `least` sites or more (1 to n_sites). Returns false if memory ran out. */
    bool (*count_neighbours)(Alignment alignment, int64_t least, int64_t first, int64_t last,
                             int64_t start, int64_t stop, int64_t *counts, int n_threads);
} IdentityKernels;

DECLARE_KERNELS(IdentityKernels, identity_kernels)
