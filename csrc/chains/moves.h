/* Proposals. A move does not depend on the point it starts from, so the moves of LANES replicas
 * are drawn and correlated at once, in floats. Rounding is the same for a move and its opposite,
 * which is all that the Metropolis rule asks; points stay doubles. */
#pragma once

#include "chains/group.h"
#include "chains/steps.h"
#include "core/threads.h"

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
        /* `random_normals`, in short loops whose long latencies overlap. */
        for (int64_t first = 0; first < n; first += 64) {
            int64_t stop = MIN(first + 64, ROUND_UP(n, 2));
            for (int64_t j = first; j < stop; j++)
                moves[j] = random_uniform(random);
            for (int64_t j = first; j < stop; j += 2)
                moves[j] = log_float(moves[j]);
            for (int64_t j = first; j < stop; j += 2)
                turn_float(vsqrt(-2 * moves[j]), moves[j + 1], moves + j);
        }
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

#ifdef __clang__
#define SHUFFLE_FOUR __builtin_shufflevector
#else
#define SHUFFLE_FOUR(a, b, ...)                                                                    \
    __builtin_shuffle(a, b, (int32_t __attribute__((vector_size(16)))){__VA_ARGS__})
#endif

/* From four vectors, one for each coordinate, to four coordinates for each lane. */
INLINE void interleave(vfloat *moves)
{
    FourFloats in[4][LANES / 4], *out = (FourFloats *)moves;
    UNROLLED for (int k = 0; k < 4 * LANES / 4; k++) in[k / (LANES / 4)][k % (LANES / 4)] = out[k];
    UNROLLED for (int q = 0; q < LANES / 4; q++, out += 4)
    {
        FourFloats a = SHUFFLE_FOUR(in[0][q], in[1][q], 0, 4, 1, 5);
        FourFloats b = SHUFFLE_FOUR(in[0][q], in[1][q], 2, 6, 3, 7);
        FourFloats c = SHUFFLE_FOUR(in[2][q], in[3][q], 0, 4, 1, 5);
        FourFloats d = SHUFFLE_FOUR(in[2][q], in[3][q], 2, 6, 3, 7);
        out[0] = SHUFFLE_FOUR(a, c, 0, 1, 4, 5);
        out[1] = SHUFFLE_FOUR(a, c, 2, 3, 6, 7);
        out[2] = SHUFFLE_FOUR(b, d, 0, 1, 4, 5);
        out[3] = SHUFFLE_FOUR(b, d, 2, 3, 6, 7);
    }
}

/* All that is random in `n_steps` from `step` on. */
static void draw_steps(const Run *run, const Walk *walk, Group group, int64_t step, int64_t n_steps)
{
    const int64_t n_lanes = n_steps * group.n, n_dims = run->n_dims, size = CEIL_DIV(n_dims, 4);
    for (int64_t first = 0; first < n_lanes; first += LANES) {
        vuint replicas = *(vuint *)(group.lane_replicas + first);
        vuint ahead = *(vuint *)(group.lane_steps + first);
        group.streams[first / LANES] = open_lanes(run->key, replicas, step, ahead);
    }
    for (int64_t first = 0; first < n_lanes; first += LANES) {
        Random *random = group.streams + first / LANES;
        vstore(group.thresholds + first, log_float(random_uniform(random)));
        if (walk->n_rungs > 1)
            vstore(group.swap_thresholds + first, log_float(random_uniform(random)));
    }
    for (int64_t first = 0; first < n_lanes && walk->move != MOVE_GIVEN; first += LANES) {
        int64_t earliest = step + group.lane_steps[first];
        int64_t latest = step + group.lane_steps[MIN(first + LANES, n_lanes) - 1];
        bool moves_all =
            walk->scan == SCAN_ALL || (walk->scan == SCAN_MIXED && (earliest | 3) <= latest);
        int64_t n = moves_all ? n_dims : 1;
        Random random = group.streams[first / LANES];
        vfloat *moves = (vfloat *)(group.moves + first * size);
        draw_moves(walk->move, &random, n, moves);
        if (walk->factor)
            correlate(walk->factor, n_dims, moves);
        for (int64_t j = 0; j < n; j += 4)
            interleave(moves + j);
    }
}

/* The proposals, from the moves in the lanes from `lane` on. False if they surely lie in the box.
 */
INLINE bool apply_moves(const Walk *walk, const Group *group, uint64_t lane, Range moved,
                        bool moves_all, int64_t size)
{
    FourWords signs = {0};
    for (int64_t i = 0; i < group->n; i++, lane++) {
        const Four *point = group->points + i * size, *widths = group->widths + i * size;
        const Four *from = walk->move == MOVE_UNIFORM ? group->low : point;
        const FourFloats *moves = group->moves + lane / LANES * LANES * size + lane % LANES;
        Four *proposal = group->points + (group->n + i) * size;
        for (int64_t k = 0; k < size; k++) {
            Four x = point[k];
            if (moves_all) {
                const float *move = (const float *)(moves + k * LANES);
                x = from[k] + widths[k] * (Four){move[0], move[1], move[2], move[3]};
                signs |= (FourWords)(x - group->low[k]) | (FourWords)(group->high[k] - x);
            }
            proposal[k] = x;
        }
        if (!moves_all) {
            int64_t j = moved.start;
            ((double *)proposal)[j] = ((double *)from)[j] + ((double *)widths)[j] * moves[0][0];
        }
    }
    return !moves_all || (signs[0] | signs[1] | signs[2] | signs[3]) < 0;
}

/* The user's function never sees a point outside the box: the present point stands in for it. */
INLINE void keep_inside(const Run *run, const Group *group, Range moved, int64_t size)
{
    const double *low = run->low, *high = run->high;
    for (int64_t i = 0; i < group->n; i++) {
        double *proposal = (double *)(group->points + (group->n + i) * size);
        uint32_t outside = 0;
        int64_t j = moved.start;
        for (; j + DOUBLE_LANES <= moved.stop; j += DOUBLE_LANES)
            outside |= vless(vload(proposal + j), vload(low + j)) |
                       vless(vload(high + j), vload(proposal + j));
        for (; j < moved.stop; j++)
            outside |= (proposal[j] < low[j]) | (high[j] < proposal[j]);
        group->outside[i] = outside;
        if (outside)
            memcpy(proposal, group->points + i * size, size * sizeof(Four));
    }
}
