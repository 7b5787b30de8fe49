/* A pass over rows, which the threads take a run at a time. */
#pragma once

#include "core/threads.h"
#include "sketch/frame.h"
#include "winner/api.h"

typedef struct {
    _Atomic int64_t next;
    int64_t stop, tile, least, n_threads;
    atomic_int status;
} Pass;

/* A run has at least a tile or, of a few rows, a thread's whole share in multiples of `grain`. */
INLINE Pass plan_pass(int64_t start, int64_t stop, int64_t tile, int64_t grain, int n_threads)
{
    int64_t share = CEIL_DIV(stop - start, n_threads);
    return (Pass){start,     stop,     tile, share <= 4 * tile ? ROUND_UP(share, grain) : tile,
                  n_threads, PASS_DONE};
}

/* Runs are long at first, so that threads seldom touch one page, and short at the end. */
static bool take_run(Pass *pass, Range *run)
{
    run->start = pass->next;
    do {
        int64_t n_tiles = (pass->stop - run->start) / (2 * pass->n_threads * pass->tile);
        run->stop = MIN(run->start + MAX(n_tiles * pass->tile, pass->least), pass->stop);
    } while (!atomic_compare_exchange_weak(&pass->next, &run->start, run->stop));
    return run->start < run->stop;
}

/* Whether a dense row that no screen has read is free of what makes a pass give up. */
static bool is_ordinary(const RowView *rows, int64_t row)
{
    return vsum(squares_in(rows, row * rows->stride, rows->n_columns)) < LARGEST_SIZE;
}
