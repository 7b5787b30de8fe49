/* A chain whose units, and not its fellow chains, fill the vector lanes. */
#pragma once

#include "spins/bits.h"
#include "spins/rule.h"

enum { BLOCK = 4 * LANES }; /* units decided together */

/* One chain during one sweep. */
typedef struct {
    int8_t *spins;
    const int8_t *frozen;
    float *fields, *seen; /* the same, unless updates are synchronous */
    /* The spins from whose fields its own are rebuilt; NULL for all down. */
    const int8_t *landmark;
    const float *landmark_fields;
    Random random; /* gives a word for each vector of units, in every sweep */
    float half_temperature;
    double change; /* of the energy */
    bool moved, is_synchronous;
    /* The units of the current block whose flips the fields still lack, and which were down. */
    uint64_t flips, were_down;
} Walker;

/* A bit for each of up to `size` units from `start` on. */
INLINE uint64_t units_from(const GraphView *graph, int64_t start, int size)
{
    return ~0ull >> (64 - MIN(size, graph->n_units - start));
}

INLINE uint64_t free_units(const GraphView *graph, const Walker *walker, int64_t start, int size)
{
    uint64_t frozen = walker->frozen ? negative_bytes(walker->frozen + start, size) : 0;
    return units_from(graph, start, size) & ~frozen;
}

/* The thresholds of a vector of units. */
INLINE vfloat thresholds_at(const GraphView *graph, const Walker *walker, Random *random, int rule,
                            int64_t start)
{
    return draw_thresholds(rule, random, vsplat(walker->half_temperature),
                           vload(graph->slack + start));
}
