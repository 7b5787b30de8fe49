/* The count of steps: it names their random numbers, and says which of them are draws. */
#pragma once

#include "chains/api.h"
#include "core/random.h"

/* `open_streams`, where each lane has its own stream and is its own number of steps ahead. */
INLINE Random open_lanes(uint64_t key, vuint streams, int64_t step, vuint ahead)
{
    vuint low = (uint32_t)step + ahead, high = (uint32_t)(step >> 32) - (vuint)(low < ahead);
    return philox((Random){{streams, (vuint){0}, low, high}}, key);
}

/* The draw that the present step leads to, and the steps that are left until it. */
typedef struct {
    int64_t draw, n_left;
} Recording;

INLINE Recording start_recording(const Run *run)
{
    return (Recording){run->start / run->thin, run->thin - run->start % run->thin};
}

/* Returns the place of the draw that this step completes, or -1. */
INLINE int64_t count_step(Recording *next, const Run *run)
{
    if (--next->n_left)
        return -1;
    next->n_left = run->thin;
    return next->draw++ - run->first_draw;
}
