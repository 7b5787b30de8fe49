/* Packed parameters. A layer's biases are the weights of one more input, which is always 1. */
#pragma once

#include "layer/panels.h"
#include "network/api.h"

/* The parameters of the layers below layer l, as packed or as flat. */
static inline int64_t count_parameters(const Shape *shape, int l, bool packed)
{
    int64_t n = 0;
    for (int below = 0; below < l; below++) {
        int64_t n_units = shape->sizes[below + 1];
        n += (shape->sizes[below] + 1) * (packed ? padded(n_units) : n_units);
    }
    return n;
}

static inline Panels weights_of(const Shape *shape, const real *packed, int l)
{
    return (Panels){(real *)packed + count_parameters(shape, l, true), shape->sizes[l] + 1,
                    shape->sizes[l + 1]};
}

/* A third of a page more than whole pages: a load stalls behind a store to the same place in
 * another page, and an update runs through three packed vectors side by side. */
static int64_t packed_size(const Shape *shape)
{
    enum { PAGE = 4096 / sizeof(real), STAGGER = 21 * 64 / sizeof(real) };
    return ROUND_UP(count_parameters(shape, shape->n_layers, true), PAGE) + STAGGER;
}

static void pack(const Shape *shape, const void *flat, void *packed)
{
    for (int l = 0; l < shape->n_layers; l++)
        for (int64_t p = 0; p < count_panels(shape->sizes[l + 1]); p++)
            pack_panel(weights_of(shape, packed, l), p,
                       (const real *)flat + count_parameters(shape, l, false), false);
}

static void unpack(const Shape *shape, const void *packed, void *flat)
{
    for (int l = 0; l < shape->n_layers; l++)
        for (int64_t p = 0; p < count_panels(shape->sizes[l + 1]); p++)
            unpack_panel(weights_of(shape, packed, l), p,
                         (real *)flat + count_parameters(shape, l, false));
}
