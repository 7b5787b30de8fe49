/* The way up through the layers, for the precision of the file that includes this one. */
#pragma once

#include "inference/answers.h"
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

typedef struct {
    const PlainLayer *layers;
    int n_layers;
    const InputView *inputs;
    Answers answers;
    int64_t widest[2]; /* of the even and of the odd layers, which take turns with two tiles */
    Queue queue;
} Job;

/* Returns whether all fields are finite. */
static bool answer_block(const Job *job, Room *room, Block block, real *tiles[2])
{
    const PlainLayer *top = job->layers + job->n_layers - 1;
    const Answers answers = job->answers;
    const bool by_fields =
        answers.kind == WINNERS || (answers.kind == PROBABILITIES && top->n_units == 1);
    real *tile = NULL;
    for (const PlainLayer *layer = job->layers; layer <= top; layer++) {
        real *below = tile;
        tile = tiles[(layer - job->layers) % 2];
        if (below)
            sum_tile(room, below, layer[-1].activation == RELU || layer[-1].activation == STEP,
                     weights_of(layer), block, tile);
        else
            sum_inputs(room, job->inputs, weights_of(layer), block, tile);
        if (!fire(layer == top && by_fields ? IDENTITY : layer->activation, layer, block, tile))
            return false;
    }
    switch (answers.kind) {
    case OUTPUTS: write_rows(block, tile, top->n_units, answers.values); break;
    case TARGETS: write_targets(block, tile, top->n_units, answers); break;
    case WINNERS: write_winners(block, tile, top->n_units, answers.values); break;
    case ERRORS: write_errors(room, job->inputs, block, tile, answers.values); break;
    default:
        if (by_fields)
            write_chances(block, tile, answers.values);
        else
            write_shares(block, tile, top->n_units, answers.values);
    }
    return true;
}

static void answer_blocks(Job *job)
{
    const int64_t width = job->queue.size, *widest = job->widest;
    Room room;
    open_room(&room, weights_of(job->layers), MAX(widest[0], widest[1]), width);
    real *tiles[2] = {ALLOCATE(&room.arena, real, widest[0] * width),
                      ALLOCATE(&room.arena, real, widest[1] * width)};
    Range mine = {0};
    Block block = {0};
    bool finite = true;
    while (finite && !has_failed(&room) && take_block(&job->queue, &mine, &block))
        finite = answer_block(job, &room, block, tiles);
    close_room(&room, &job->queue, finite ? ALL_ANSWERED : block.rows.start);
}

static int64_t answer(const PlainLayer *layers, int n_layers, const InputView *inputs,
                      int64_t start, int64_t stop, Answers answers, int n_threads)
{
    int64_t widest[2] = {0};
    for (int l = 0; l < n_layers; l++)
        widest[l % 2] = MAX(widest[l % 2], layers[l].n_units);
    Job job = {layers,
               n_layers,
               inputs,
               answers,
               {widest[0], widest[1]},
               new_queue(start, stop, MAX(widest[0], widest[1]), n_threads)};
    ON_THREADS(n_threads, answer_blocks(&job));
    return job.queue.outcome;
}

static bool all_equal(const double *values, int64_t n, double value)
{
    int64_t differs = 0;
    for (int64_t i = 0; i < n; i++)
        differs |= values[i] != value;
    return !differs;
}
