/* A block of rows, one in each lane: a tile with a row of up to four vectors for each unit.
 *
 * A weight is then a scalar, which needs no packing, and no lane is idle however narrow the layer.
 * A sum or a maximum over units takes whole vectors. */
#pragma once

#include <float.h>
#include <stdatomic.h>

#include "core/threads.h"
#include "inference/api.h"
#include "layer/product.h"

/* Two words, which a call passes in registers. More would go through memory, and stall there. */
typedef struct {
    int64_t start;
    int32_t n_rows, width; /* the width is in lanes, and is the stride of the block's tiles */
} Block;

#define EACH_LANE_OF(block, at) for (int64_t at = 0; at < (block).width; at += REAL_LANES)

/* The lanes that are not 0, NaN among them. Subnormal numbers count as 0. */
INLINE uint32_t lit_lanes(vreal x)
{
    const real least = sizeof(real) == 4 ? FLT_MIN : DBL_MIN;
    return vless(vabs(x), vsplat(least)) ^ ((1u << REAL_LANES) - 1);
}

/* 0 or NaN. Such marks can be joined by `|`, which is quicker than adding them. */
INLINE vmask mark_not_finite(vreal x) { return (vmask)(x - x); }

/* The vector of doubles that starts at this lane. */
INLINE vdouble widen_lanes(vreal x, const int lane)
{
    const RowView lanes = {REAL_ROWS, .values = &x};
    return pick_doubles(&lanes, lane, DOUBLE_LANES);
}

/* sums += factor * x, lane by lane and in float64. */
INLINE void add_widened(double *sums, vreal x, double factor)
{
    UNROLLED for (int lane = 0; lane < REAL_LANES; lane += DOUBLE_LANES)
        vstore(sums + lane, vload(sums + lane) + factor * widen_lanes(x, lane));
}

/* The rows from start to stop, in blocks, for threads to take as they become free. */
typedef struct {
    _Atomic int64_t next;
    int64_t stop, size;
    int64_t n_last; /* the rows after the last whole round of blocks, which are shared out evenly */
    int n_threads;
    int64_t outcome;
} Queue;

static inline Queue new_queue(int64_t start, int64_t stop, int64_t widest, int n_threads)
{
    int64_t most = widest > 1 << 16 ? REAL_LANES : PANEL;
    int64_t size = MIN(most, padded(CEIL_DIV(stop - start, n_threads)));
    return (Queue){start, stop, size, (stop - start) % (size * n_threads), n_threads, ALL_ANSWERED};
}

/* Moves on to the thread's next block, if there is one. `mine` starts empty. The first runs of
 * blocks are long, so that threads do not wait for the same new page of the result. */
static inline bool take_block(Queue *queue, Range *mine, Block *block)
{
    if (mine->start >= mine->stop) {
        int64_t left = MAX(0, queue->stop - atomic_load(&queue->next));
        int64_t run = queue->size * (1 + left / queue->size / (2 * queue->n_threads));
        if (0 < left && left <= queue->n_last)
            run = padded(CEIL_DIV(queue->n_last, queue->n_threads));
        mine->start = atomic_fetch_add(&queue->next, run);
        mine->stop = MIN(mine->start + run, queue->stop);
    }
    int64_t n_rows = MIN(queue->size, mine->stop - mine->start);
    *block = (Block){mine->start, n_rows, padded(n_rows)};
    mine->start += n_rows;
    return n_rows > 0;
}

/* The vector of units from j of the vector of rows from r. A store stops only at the block's end.
 */
INLINE void write_square(Block block, const real *tile, int64_t n_units, int64_t r, int64_t j,
                         real *out)
{
    vreal square[REAL_LANES];
    UNROLLED for (int i = 0; i < REAL_LANES; i++) square[i] =
        j + i < n_units ? vload(tile + (j + i) * block.width + r) : (vreal){0};
    transpose_square(square);
    const int64_t size = block.n_rows * n_units;
    UNROLLED for (int64_t i = 0, at = r * n_units + j; i < REAL_LANES;
                  i++, at += n_units) if (at < size) vstore_part(out + at, square[i], size - at);
}

/* Writes a tile's values row by row, to the block's place in `out`. A store that is cut short is
 * slow, so the ends of the rows come first, and run on into what is written next. */
static inline void write_rows(Block block, const real *tile, int64_t n_units, real *out)
{
    out += block.start * n_units;
    if (n_units == 1) {
        memcpy(out, tile, block.n_rows * sizeof *out);
        return;
    }
    const int64_t last = padded(n_units) - REAL_LANES;
    EACH_LANE_OF (block, r) {
        write_square(block, tile, n_units, r, last, out);
        for (int64_t j = 0; j < last; j += REAL_LANES)
            write_square(block, tile, n_units, r, j, out);
    }
}
