/* From a tile of sums to the outputs of its units. */
#pragma once

#include "inference/block.h"
#include "network/activation.h"

INLINE bool fire_as(const int activation, const PlainLayer *layer, Block block, real *tile)
{
    const real *biases = layer->biases;
    vmask not_finite = {0};
    for (int64_t j = 0, n = layer->n_units; j < n; j++, tile += block.width) {
        const real bias = biases[j];
        EACH_LANE_OF (block, r) {
            vreal field = vload(tile + r) + bias, output = respond(activation, field).value;
            not_finite |= mark_not_finite(field);
            vstore(tile + r, output);
        }
    }
    return !lit_lanes((vreal)not_finite);
}

static void normalize(Block block, real *tile, int64_t n_units)
{
    const real *end = tile + n_units * block.width;
    EACH_LANE_OF (block, r) {
        vreal largest = vload(tile + r), sum = {0};
#define EACH_UNIT for (real *at = tile; at < end; at += block.width)
        EACH_UNIT largest = vmax(vload(at + r), largest);
        EACH_UNIT
        {
            vstore(at + r, vexp(vload(at + r) - largest));
            sum += vload(at + r);
        }
        EACH_UNIT vstore(at + r, vload(at + r) * (1 / sum));
#undef EACH_UNIT
    }
}

/* Turns sums into outputs. Returns whether the fields are finite. */
static bool fire(int activation, const PlainLayer *layer, Block block, real *tile)
{
    switch (activation) {
    case PRODUCTS:
    case IDENTITY: return fire_as(IDENTITY, layer, block, tile);
    case LOGISTIC: return fire_as(LOGISTIC, layer, block, tile);
    case TANH: return fire_as(TANH, layer, block, tile);
    case RELU: return fire_as(RELU, layer, block, tile);
    }
    bool finite = fire_as(activation, layer, block, tile);
    if (activation == SOFTMAX)
        normalize(block, tile, layer->n_units);
    return finite;
}
