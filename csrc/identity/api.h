/* How many sequences of an alignment are nearly the same as each one. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "core/dispatch.h"

enum { RUN = 32, MAX_QUERIES = 1024 };

/* `codes` lie as (run of sites, sequence, site), padded with one symbol to whole runs, and to a
 * multiple of 64 bytes. They start as 0, and end below `n_symbols`. */
typedef struct {
    uint8_t *codes;
    int64_t n_sequences, n_sites, n_symbols;
} Alignment;

/* A task compares a block of queries with a block of targets, unless those come later. */
typedef struct {
    int64_t n_allowed; /* mismatches of two neighbours, fewer than the sites */
    int64_t n_queries; /* in a block, up to MAX_QUERIES */
    int64_t first_task, last_task;
    int64_t *counts;
} Comparison;

typedef struct {
    int n_targets; /* in a block */
    /* Sets the codes from a table of 1 or 4 bytes a cell. False if a cell is above 255. */
    bool (*encode)(const void *table, int size, Alignment *alignment, int n_threads);
    /* Adds the neighbours that the tasks find to the counts. False if memory ran out. */
    bool (*count_neighbours)(const Alignment *alignment, const Comparison *job, int n_threads);
} IdentityKernels;

DECLARE_KERNELS(IdentityKernels, identity_kernels)
