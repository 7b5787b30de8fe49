/* Sweeps of a dense graph with cached fields. A visit that flips nothing costs a share of a vector
 * comparison, and a flip adds a row of J. */
#pragma once

#include <math.h>

#include "core/threads.h"
#include "spins/walker.h"

#define EACH_OF_BLOCK UNROLLED for (int v = 0; v < n_vectors; v++)

/* Updates a block of units as if in turn, with their fields in registers. The other fields wait for
 * `add_flips`.
 *
 * Flip by flip, each would wait for the comparison before it. So all units that want to flip do so
 * at once, each telling only the later ones, and those that then change their minds are corrected.
 * The first of them is right from then on, and most blocks take one or two rounds. */
INLINE void decide_block(const GraphView *graph, Walker *walker, int rule, int64_t start,
                         int n_vectors)
{
    static const float steps[2] = {2, -2};
    uint64_t free = free_units(graph, walker, start, BLOCK), flips = 0;
    uint64_t down = negative_bytes(walker->spins + start, BLOCK);
    walker->flips = 0;
    if (!free) {
        EACH_OF_BLOCK if (rule != RULE_THRESHOLD && start + v * LANES < graph->n_units)
            random_words(&walker->random);
        return;
    }
    /* A unit that is up flips if f > t, and one that is down unless f > -t. */
    vfloat fields[4], limits[4];
    Random random = walker->random;
    EACH_OF_BLOCK
    {
        vfloat t = {0};
        if (start + v * LANES < graph->n_units)
            t = thresholds_at(graph, walker, &random, rule, start + v * LANES);
        limits[v] = vblend(down >> v * LANES, -t, t);
        fields[v] = vload(walker->seen + start + v * LANES);
    }
    walker->random = random;
    const float *square = graph->diagonal_blocks + start * UNIT_PADDING + start % UNIT_PADDING;
    for (;;) {
        uint64_t above = 0;
        EACH_OF_BLOCK above |= (uint64_t)vless(limits[v], fields[v]) << v * LANES;
        uint64_t changed = ((above ^ down) & free) ^ flips;
        flips ^= changed;
        if (!changed || walker->is_synchronous)
            break;
        for (; changed; changed &= changed - 1) {
            int64_t i = __builtin_ctzll(changed);
            float step = steps[(down ^ flips) >> i & 1];
            EACH_OF_BLOCK fields[v] += step * vload(square + i * UNIT_PADDING + v * LANES);
        }
    }
    if (!flips)
        return;
    vfloat gain = {0};
    EACH_OF_BLOCK gain +=
        vblend(flips >> v * LANES, vblend(down >> v * LANES, -fields[v], fields[v]), (vfloat){0});
    negate_bytes(walker->spins + start, flips);
    walker->change -= 2 * vsum(gain);
    walker->moved = true;
    walker->flips = flips, walker->were_down = down;
}

/* From the user's own matrix, for a job too short to repay a copy in floats. It rounds just as
 * `add_strip` does. */
static void add_rows_in_place(const GraphView *graph, Walker *walker, int64_t start, Range columns)
{
    enum { WIDTH = 1024 };
    for (int64_t first = columns.start; walker->flips && first < columns.stop; first += WIDTH) {
        int64_t n = MIN(WIDTH, columns.stop - first);
        float sums[WIDTH];
        memset(sums, 0, n * sizeof *sums);
        for (uint64_t flips = walker->flips; flips; flips &= flips - 1) {
            int64_t i = __builtin_ctzll(flips);
            const double *row = graph->doubles + (start + i) * graph->stride + first;
            float step = walker->were_down >> i & 1 ? 2 : -2;
            for (int64_t j = 0; j < n; j++)
                sums[j] += step * (float)(graph->factor * row[j]);
        }
        for (int64_t j = 0; j < n; j++)
            walker->fields[first + j] += sums[j];
    }
}

/* Hides where a pointer came from, or GCC would spend an instruction on each address near it. */
INLINE float *opaque(float *pointer)
{
    __asm__("" : "+r"(pointer));
    return pointer;
}

/* The team shares a strip of the block's rows while it is in L1. It prefetches the strip that is
 * `next` values into those rows, unless that is 0. */
INLINE void add_strip(const GraphView *graph, Walker *walkers, int n_walkers, int64_t start,
                      int64_t column, int64_t next, int n_vectors)
{
    static const float steps[2] = {-2, 2};
    int64_t stride = graph->stride;
    float *rows = graph->values + start * stride, *strip = rows + column;
    for (int w = 0; w < n_walkers; w++) {
        for (int i = w; next && i < BLOCK; i += n_walkers)
            UNROLLED for (int at = 0; at < 2 * BLOCK; at += 16)
                __builtin_prefetch(rows + next + i * stride + at, 0, 2);
        uint64_t flips = walkers[w].flips, were_down = walkers[w].were_down;
        if (!flips)
            continue;
        vfloat sums[8] = {{0}};
        for (; flips; flips &= flips - 1) {
            int64_t i = __builtin_ctzll(flips);
            const float *row = opaque(strip + i * stride);
            UNROLLED for (int v = 0; v < n_vectors; v++) sums[v] +=
                steps[were_down >> i & 1] * vload(row + v * LANES);
        }
        float *fields = opaque(walkers[w].fields + column);
        UNROLLED for (int v = 0; v < n_vectors; v++)
            vstore(fields + v * LANES, vload(fields + v * LANES) + sums[v]);
    }
}

/* Adds the rows of the flipped units of the block at `start` to the fields of some whole blocks. */
static void add_flips(const GraphView *graph, Walker *walkers, int n_walkers, int64_t start,
                      Range columns)
{
    int64_t n_flips = 0;
    for (int w = 0; w < n_walkers; w++)
        n_flips += __builtin_popcountll(walkers[w].flips);
    for (int w = 0; w < n_walkers && graph->doubles; w++)
        add_rows_in_place(graph, walkers + w, start, columns);
    if (!n_flips || graph->doubles)
        return;
    /* Only if most rows are used, and J is past L2. */
    bool prefetches = n_flips >= BLOCK && n_walkers >= 16 && graph->n_units > 400;
    int64_t column = columns.start;
    for (; column + BLOCK < columns.stop; column += 2 * BLOCK) {
        int64_t next = column + 2 * BLOCK < columns.stop ? column + 2 * BLOCK
                                                         : BLOCK * graph->stride + columns.start;
        add_strip(graph, walkers, n_walkers, start, column, prefetches ? next : 0, 8);
    }
    if (column < columns.stop)
        add_strip(graph, walkers, n_walkers, start, column,
                  prefetches ? BLOCK * graph->stride + columns.start : 0, 4);
}

/* `add_flips`, of the flips that lead from each walker's landmark to its spins. */
static void add_differences(const GraphView *graph, Walker *walkers, int n_walkers, int64_t start,
                            Range columns)
{
    for (Walker *walker = walkers; walker < walkers + n_walkers; walker++) {
        walker->were_down =
            walker->landmark ? negative_bytes(walker->landmark + start, BLOCK) : ~0ull;
        walker->flips = units_from(graph, start, BLOCK) &
                        (walker->were_down ^ negative_bytes(walker->spins + start, BLOCK));
    }
    add_flips(graph, walkers, n_walkers, start, columns);
}

/* With `is_partial`, a block's fields take the blocks before it to be as in the landmark. */
static void rebuild_dense(const GraphView *graph, Walker *walkers, int n_walkers, bool is_partial)
{
    int64_t n = graph->n_units;
    for (int w = 0; w < n_walkers; w++)
        memcpy(walkers[w].fields, walkers[w].landmark_fields, graph->n_padded * sizeof(float));
    for (int64_t start = 0; start < n; start += BLOCK)
        add_differences(graph, walkers, n_walkers, start,
                        (Range){0, is_partial ? MIN(start + BLOCK, n) : n});
}

static void keep_old_fields(const GraphView *graph, Walker *walkers, int n_walkers)
{
    for (int w = 0; w < n_walkers && walkers->is_synchronous; w++)
        memcpy(walkers[w].seen, walkers[w].fields, graph->n_padded * sizeof(float));
}

/* For a graph of one vector, at a temperature: its flips are too many and too random to branch on.
 * Each unit tells only the later ones, and so keeps the push by which it decided. */
INLINE void sweep_vector(const GraphView *graph, Walker *walker, int rule)
{
    const vfloat zero = {0};
    vfloat spins = to_float(load_spins(walker->spins, LANES)), fields = vload(walker->fields);
    vfloat limits =
        vblend((uint32_t)free_units(graph, walker, 0, BLOCK),
               thresholds_at(graph, walker, &walker->random, rule, 0), vsplat((float)INFINITY));
    vfloat pushes = spins * fields, steps = -2 * spins;
    UNROLLED for (int i = 0; i < LANES; i++) if (i < graph->n_units)
    {
        vint flips = (limits < pushes)[i] + (vint){0};
        vfloat later = steps[i] * spins * vload(graph->diagonal_blocks + i * UNIT_PADDING);
        pushes += vselect(flips, later, zero);
        fields += vselect(flips, steps[i] * vload(graph->values + i * graph->stride), zero);
    }
    vstore(walker->fields, fields);
    store_bytes(walker->spins, __builtin_convertvector(spins, vint) * ((limits < pushes) | 1),
                LANES);
    walker->change -= 2 * vsum(vselect(limits < pushes, pushes, zero));
    walker->moved = true;
}

static void sweep_dense(const GraphView *graph, Walker *walkers, int n_walkers, int rule)
{
    keep_old_fields(graph, walkers, n_walkers);
    if (graph->n_units <= LANES && !graph->doubles) { /* most of a block would be padding */
        bool is_warm = rule != RULE_THRESHOLD && !walkers->is_synchronous;
        for (int w = 0; w < n_walkers; w++)
            is_warm ? sweep_vector(graph, walkers + w, rule)
                    : decide_block(graph, walkers + w, rule, 0, 1);
        add_strip(graph, walkers, is_warm ? 0 : n_walkers, 0, 0, 0, 1);
        return;
    }
    for (int64_t start = 0; start < graph->n_units; start += BLOCK) {
        for (int w = 0; w < n_walkers; w++)
            decide_block(graph, walkers + w, rule, start, 4);
        add_flips(graph, walkers, n_walkers, start, (Range){0, graph->n_units});
    }
}

/* A first sweep that costs what the spins differ from their landmarks, and not what they flip. A
 * wrong unit that the sweep puts right matters only to the units before it: half a row of J. */
static void sweep_to_landmarks(const GraphView *graph, Walker *walkers, int n_walkers, int rule)
{
    rebuild_dense(graph, walkers, n_walkers, !walkers->is_synchronous);
    keep_old_fields(graph, walkers, n_walkers);
    for (int64_t start = 0; start < graph->n_units; start += BLOCK) {
        for (int w = 0; w < n_walkers; w++)
            decide_block(graph, walkers + w, rule, start, 4);
        if (!walkers->is_synchronous)
            add_differences(graph, walkers, n_walkers, start,
                            (Range){start + BLOCK, graph->n_units});
    }
    rebuild_dense(graph, walkers, n_walkers, false);
}
