/* Proposals. A move does not depend on the point it starts from, so the moves of LANES replicas
 * are drawn and correlated at once, in floats. Rounding is the same for a move and its opposite,
 * which is all that the Metropolis rule asks; points stay doubles. */
#pragma once

#include "chains/group.h"
#include "core/random.h"
#include "core/threads.h"

/* Four coordinates at any address: most points are too short for a whole vector. */
typedef double Four __attribute__((vector_size(32), aligned(8), may_alias));
typedef float FourFloats __attribute__((vector_size(16)));
#define FOUR(at) (*(Four *)(at))

/* The coordinates that this step moves. */
INLINE Range moved_coordinates(int scan, int64_t step, int64_t n_dims)
{
    if (n_dims == 1 || scan == SCAN_ALL || (scan == SCAN_MIXED && step % 4 == 3))
        return (Range){0, n_dims};
    int64_t turn = (scan == SCAN_MIXED ? step - step / 4 : step) % n_dims;
    return (Range){turn, turn + 1};
}

INLINE void draw_moves(int move, Random *random, int64_t n, vfloat *moves)
{
    if (move == MOVE_NORMAL) {
        for (int64_t j = 0; j < n; j += 2)
            random_normals(random, moves + j);
    } else if (move == MOVE_TWO_SIDED) {
        /* A size from 1/2 to b and a random sign, where b^2 + b / 2 + 1/4 = 3 makes the variance 1.
         * Short moves are nearly always accepted but lead nowhere, so leaving them out gains. */
        for (int64_t j = 0; j < n; j++) {
            vfloat centred = random_uniform(random) - 0.5f;
            vfloat size = 0.5f + (2 * (1.42705098f - 0.5f)) * vabs(centred);
            moves[j] = vselect(centred < 0, -size, size);
        }
    } else if (move == MOVE_SCALE_FREE) {
        /* Sizes over four decades, half of them in the first: whatever the temperature, some
         * moves hop between basins and some refine the present one. */
        vfloat u = random_uniform(random), size = 2 * exp_float(-9.2f * u * u);
        for (int64_t j = 0; j < n; j++)
            moves[j] = size * (random_uniform(random) - 0.5f);
    } else {
        for (int64_t j = 0; j < n; j++)
            moves[j] = random_uniform(random);
    }
}

/* moves = factor . moves, in place: row j reads no move past j, so the last row goes first. */
INLINE void correlate(const float *factor, int64_t n_dims, vfloat *moves)
{
    for (int64_t j = n_dims - 1; j >= 0; j--) {
        vfloat sum = {0};
        for (int64_t k = 0; k <= j; k++)
            sum += factor[j * n_dims + k] * moves[k];
        moves[j] = sum;
    }
}

/* `open_streams`, with a replica and a step for each lane. */
INLINE Random open_lanes(const Run *run, const Walk *walk, const Group *group, int64_t first,
                         int64_t step)
{
    uint32_t replica = run->first_chain * walk->n_rungs + group->first + first;
    vuint low = (uint32_t)step + group->lane_steps, zero = {0};
    vuint high = (uint32_t)(step >> 32) - (vuint)(low < group->lane_steps);
    return philox((Random){{replica + group->lane_replicas, zero, low, high}}, run->key);
}

/* All that is random in one vector of replicas and steps. */
INLINE void draw_lanes(const Run *run, const Walk *walk, Group *group, int64_t first, int64_t step,
                       int64_t n_dims)
{
    Random random = open_lanes(run, walk, group, first, step);
    vstore(group->thresholds + first, log_float(random_uniform(&random)));
    if (walk->n_rungs > 1)
        vstore(group->swap_thresholds + first, log_float(random_uniform(&random)));
    if (walk->move == MOVE_GIVEN)
        return;
    bool moves_all =
        walk->scan == SCAN_ALL || (walk->scan == SCAN_MIXED && step % 4 + group->n_ahead > 3);
    draw_moves(walk->move, &random, moves_all ? n_dims : 1, (vfloat *)group->moves);
    if (walk->factor)
        correlate(walk->factor, n_dims, (vfloat *)group->moves);
}

/* Proposals for the n replicas from `first`, whose moves lie across the lanes. */
INLINE void apply_moves(const Run *run, const Walk *walk, Group *group, int64_t first, int64_t n,
                        Range moved, int64_t n_dims)
{
    for (int64_t i = 0; i < n; i++) {
        int64_t at = (first + i) * n_dims;
        const double *from = walk->move == MOVE_UNIFORM ? run->low : group->points + at;
        const double *widths = group->widths + at;
        const float *moves = group->moves + group->lane + i;
        double *proposal = group->proposals + at;
        if (moved.stop - moved.start < n_dims)
            copy_point(proposal, group->points + at, n_dims);
        int64_t j = moved.start;
        for (; j + 4 <= moved.stop; j += 4, moves += 4 * LANES) {
            FourFloats move = {moves[0], moves[LANES], moves[2 * LANES], moves[3 * LANES]};
            FOUR(proposal + j) =
                FOUR(from + j) + FOUR(widths + j) * __builtin_convertvector(move, Four);
        }
        for (; j < moved.stop; j++, moves += LANES)
            proposal[j] = from[j] + widths[j] * moves[0];
    }
}

/* The user's function never sees a point outside the box: the present point stands in for it. */
INLINE void keep_inside(const Run *run, Group *group, Range moved, int64_t n_dims)
{
    const double *low = run->low, *high = run->high;
    for (int64_t i = 0; i < group->n; i++) {
        double *proposal = group->proposals + i * n_dims;
        uint32_t outside = 0;
        int64_t j = moved.start;
        for (; j + DOUBLE_LANES <= moved.stop; j += DOUBLE_LANES)
            outside |= vless(vload(proposal + j), vload(low + j)) |
                       vless(vload(high + j), vload(proposal + j));
        int64_t rest = moved.stop - j;
        if (rest > 2) {
            vdouble x = vload_part(proposal + j, rest);
            outside |= vless(x, vload_part(low + j, rest)) | vless(vload_part(high + j, rest), x);
        } else
            for (; j < moved.stop; j++)
                outside |= (proposal[j] < low[j]) | (high[j] < proposal[j]);
        group->outside[i] = outside;
        if (outside)
            copy_point(proposal, group->points + i * n_dims, n_dims);
    }
}

/* Returns false if the user's proposal raised. */
INLINE bool propose(const Run *run, const Walk *walk, Group *group, int64_t step, Range moved,
                    int64_t n_dims)
{
    for (int64_t first = 0; first < group->n; first += LANES) {
        if (group->lane == 0)
            draw_lanes(run, walk, group, first, step, n_dims);
        if (walk->move != MOVE_GIVEN)
            apply_moves(run, walk, group, first, MIN(LANES, group->n - first), moved, n_dims);
    }
    if (walk->move == MOVE_GIVEN && !walk->propose(walk->proposer, group->points, group->n,
                                                   group->proposals, group->log_ratios))
        return false;
    keep_inside(run, group, moved, n_dims);
    return true;
}
