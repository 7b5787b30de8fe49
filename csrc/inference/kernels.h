/* The way up through the layers, for the precision of the file that includes this one. */
#pragma once

#include "inference/answers.h"
#include "inference/lone_row.h"
#include "inference/products.h"

/* Returns whether all fields are finite. */
static bool answer_block(const Job *job, Room *room, Block block, real *tiles[2])
{
    if (job->layers->activation == PRODUCTS)
        find_products(job->inputs, job->layers->n_units, block, room->lit.inputs, tiles[0]);
    else
        sum_inputs(room, job->inputs, weights_of(job->layers), block, tiles[0]);
    for (int l = 1; l < job->n_layers; l++) {
        const PlainLayer *below = job->layers + l - 1;
        if (!fire(below->activation, below, block, tiles[(l - 1) % 2]))
            return false;
        sum_tile(room, tiles[(l - 1) % 2], below->activation == RELU || below->activation == STEP,
                 weights_of(below + 1), block, tiles[l % 2]);
    }
    return write_answers(job, block, tiles[(job->n_layers - 1) % 2]);
}

static void answer_blocks(Job *job)
{
    const int64_t width = job->queue.size, *widest = job->widest;
    Room room;
    open_room(&room, weights_of(job->layers), MAX(widest[0], widest[1]), width);
    real *tiles[2] = {SCRATCH(&room.arena, real, widest[0] * width),
                      SCRATCH(&room.arena, real, widest[1] * width)};
    Range mine = {0};
    Block block = {0};
    bool finite = true;
    while (finite && !has_failed(&room) && take_block(&job->queue, &mine, &block))
        finite = answer_block(job, &room, block, tiles);
    close_room(&room, &job->queue, finite ? ALL_ANSWERED : block.start);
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
    if (stop - start == 1 && layers->activation != PRODUCTS)
        return answer_lone_row(&job, start);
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
