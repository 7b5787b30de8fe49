/* A unit per vector lane, with every chain's fields cached: for dense graphs and for few chains.
 * A visit that flips nothing costs a share of a vector comparison, and a flip adds a row of J. */
#pragma once

#include "core/threads.h"
#include "spins/bits.h"
#include "spins/rule.h"

enum {
    BLOCK = 4 * LANES, /* units decided together */
    MAX_WALKERS = 64,  /* in a team, which shares each pass over a dense J */
    REFRESH = 256,     /* sweeps after which the fields are rebuilt, to shed rounding error */
};

/* One chain during one sweep. */
typedef struct {
    int8_t *spins;
    const int8_t *frozen;
    float *fields, *seen; /* the same, unless updates are synchronous */
    Random random;
    float half_temperature;
    double change; /* of the energy */
    bool moved;
    /* The units of the current block whose flips the fields still lack, and which were down. */
    uint64_t flips, were_down;
} Walker;

/* A bit for each unit of the block at `start`. */
INLINE uint64_t block_units(const GraphView *graph, int64_t start)
{
    return ~0ull >> (64 - MIN(BLOCK, graph->n_units - start));
}

/* Updates a block of units in turn. Their fields stay in registers, where one comparison finds the
 * next unit to flip. The other fields wait for `add_flips`. */
INLINE void decide_block(const GraphView *graph, Walker *walker, int rule, int64_t start)
{
    int64_t stride = graph->stride;
    uint64_t ahead = block_units(graph, start), down = negative_bytes(walker->spins + start, BLOCK),
             flips = 0;
    if (walker->frozen)
        ahead &= ~negative_bytes(walker->frozen + start, BLOCK);
    walker->flips = 0;
    if (!ahead)
        return;
    /* A unit that is up flips if f > t, and one that is down unless f > -t. */
    vfloat fields[4], limits[4];
    float steps[BLOCK]; /* as the later units of the block see them */
    vfloat rise = vsplat(walker->seen == walker->fields ? 2.0f : 0.0f);
    Random random = walker->random;
    UNROLLED for (int v = 0; v < 4; v++)
    {
        vfloat t = vload(graph->slack + start + v * LANES);
        if (start + v * LANES < graph->n_units)
            t = draw_thresholds(rule, &random, vsplat(walker->half_temperature), t);
        limits[v] = vblend(down >> v * LANES, -t, t);
        fields[v] = vload(walker->seen + start + v * LANES);
        vstore(steps + v * LANES, vblend(down >> v * LANES, rise, -rise));
    }
    walker->random = random;
    const float *rows = graph->values + start * stride;
    int8_t *spins = walker->spins + start;
    for (;;) {
        uint64_t above = 0;
        UNROLLED for (int v = 0; v < 4; v++) above |= (uint64_t)vless(limits[v], fields[v])
                                                      << v * LANES;
        uint64_t wanting = (above ^ down) & ahead;
        if (!wanting)
            break;
        int64_t i = __builtin_ctzll(wanting);
        const float *row = rows + i * stride;
        float step = steps[i];
        UNROLLED for (int v = 0; v < 4; v++) fields[v] += step * vload(row + start + v * LANES);
        spins[i] = -spins[i];
        flips |= wanting & -wanting;
        ahead &= ~1ull << i;
    }
    if (!flips)
        return;
    /* The energy is quadratic: it moves by the steps times the mean of the old and new fields. */
    vfloat change = {0};
    UNROLLED for (int v = 0; v < 4; v++)
    {
        vfloat both = fields[v] + vload(walker->fields + start + v * LANES);
        change += vblend(flips >> v * LANES, vload(steps + v * LANES), (vfloat){0}) * both;
    }
    walker->change += vsum(change) / 2;
    walker->moved = true;
    walker->flips = flips, walker->were_down = down;
}

/* The team shares a strip of the block's rows while it is in L1, and prefetches the next. */
INLINE void add_strip(const GraphView *graph, Walker *walkers, int n_walkers, int64_t start,
                      int64_t column, int n_vectors)
{
    static const float steps[2] = {-2, 2};
    int64_t stride = graph->stride;
    const float *strip = graph->values + start * stride + column;
    const float *next =
        strip + (column + 2 * BLOCK < graph->n_units ? 2 * BLOCK : BLOCK * stride - column);
    /* Only if most rows are used, and J is past L2. */
    bool prefetches = n_walkers >= 16 && graph->n_units > 400;
    for (int w = 0; w < n_walkers; w++) {
        for (int i = w; prefetches && i < BLOCK; i += n_walkers)
            UNROLLED for (int at = 0; at < 2 * BLOCK; at += 16)
                __builtin_prefetch(next + i * stride + at, 0, 2);
        uint64_t flips = walkers[w].flips, were_down = walkers[w].were_down;
        if (!flips)
            continue;
        vfloat sums[8] = {{0}};
        for (; flips; flips &= flips - 1) {
            int64_t i = __builtin_ctzll(flips);
            UNROLLED for (int v = 0; v < n_vectors; v++) sums[v] +=
                steps[were_down >> i & 1] * vload(strip + i * stride + v * LANES);
        }
        float *fields = walkers[w].fields + column;
        UNROLLED for (int v = 0; v < n_vectors; v++)
            vstore(fields + v * LANES, vload(fields + v * LANES) + sums[v]);
    }
}

/* Adds the rows of the flipped units of the block at `start` to the fields. */
static void add_flips(const GraphView *graph, Walker *walkers, int n_walkers, int64_t start)
{
    uint64_t any = 0;
    for (int w = 0; w < n_walkers; w++)
        any |= walkers[w].flips;
    if (!any)
        return;
    int64_t column = 0;
    for (; column + BLOCK < graph->n_units; column += 2 * BLOCK)
        add_strip(graph, walkers, n_walkers, start, column, 8);
    if (column < graph->n_units)
        add_strip(graph, walkers, n_walkers, start, column, 4);
}

static void rebuild_dense(const GraphView *graph, Walker *walkers, int n_walkers)
{
    for (int w = 0; w < n_walkers; w++)
        memcpy(walkers[w].fields, graph->biases, graph->n_padded * sizeof(float));
    for (int64_t start = 0; start < graph->n_units; start += BLOCK) {
        for (Walker *walker = walkers; walker < walkers + n_walkers; walker++) {
            walker->flips =
                block_units(graph, start) & ~negative_bytes(walker->spins + start, BLOCK);
            walker->were_down = walker->flips;
        }
        add_flips(graph, walkers, n_walkers, start);
    }
}

static void sweep_dense(const GraphView *graph, Walker *walkers, int n_walkers, int rule)
{
    for (int w = 0; w < n_walkers && walkers[w].seen != walkers[w].fields; w++)
        memcpy(walkers[w].seen, walkers[w].fields, graph->n_padded * sizeof(float));
    for (int64_t start = 0; start < graph->n_units; start += BLOCK) {
        for (int w = 0; w < n_walkers; w++)
            decide_block(graph, walkers + w, rule, start);
        add_flips(graph, walkers, n_walkers, start);
    }
}

INLINE void add_sparse_row(const GraphView *graph, int64_t unit, float step, float *restrict fields)
{
    for (int64_t at = graph->starts[unit]; at < graph->starts[unit + 1]; at++)
        fields[graph->columns[at]] += step * graph->values[at];
}

static void rebuild_sparse(const GraphView *graph, Walker *walker)
{
    memcpy(walker->fields, graph->biases, graph->n_padded * sizeof(float));
    for (int64_t unit = 0; unit < graph->n_units; unit++)
        if (walker->spins[unit] > 0)
            add_sparse_row(graph, unit, 2, walker->fields);
}

static void sweep_sparse(GraphView graph, Walker *walker, int rule)
{
    int8_t *spins = walker->spins;
    float *fields = walker->fields;
    for (int64_t start = 0; start < graph.n_units; start += BLOCK) {
        float thresholds[BLOCK], gain = 0;
        UNROLLED for (int i = 0; i < BLOCK; i += LANES) vstore(
            thresholds + i, draw_thresholds(rule, &walker->random, vsplat(walker->half_temperature),
                                            vload(graph.slack + start + i)));
        for (int64_t unit = start; unit < MIN(start + BLOCK, graph.n_units); unit++) {
            float spin = spins[unit], push = spin * fields[unit];
            if (push <= thresholds[unit - start] || (walker->frozen && walker->frozen[unit]))
                continue;
            add_sparse_row(&graph, unit, -2 * spin, fields);
            spins[unit] = -spins[unit];
            gain += push;
            walker->moved = true;
        }
        walker->change -= 2 * gain;
    }
}

static void run_cached(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                       Range members)
{
    Walker walkers[MAX_WALKERS];
    int64_t n = graph->n_padded, numbers[MAX_WALKERS];
    for (int64_t sweep = sweeps->start; sweep < sweeps->stop; sweep++) {
        int n_walkers = 0;
        for (int64_t chain = members.start; chain < members.stop; chain++) {
            if (!is_moving(chains, chain, sweeps, sweep))
                continue;
            numbers[n_walkers] = chain;
            Walker *walker = walkers + n_walkers++;
            walker->spins = chains->spins + chain * n;
            walker->frozen = chains->frozen ? chains->frozen + chain * n : NULL;
            walker->fields = chains->fields + chain * n;
            walker->seen = chains->is_synchronous ? chains->old_fields + chain * n : walker->fields;
            if (sweeps->rule != RULE_THRESHOLD)
                walker->random = open_streams(sweeps->key, (chains->first + chain) << 32, sweep);
            walker->half_temperature = half_temperature(graph, chains, chain, sweeps, sweep);
            walker->change = 0;
            walker->moved = false;
        }
        if (!n_walkers)
            break;
        if (graph->form == FORM_DENSE) {
            if (sweep % REFRESH == 0)
                rebuild_dense(graph, walkers, n_walkers);
            sweep_dense(graph, walkers, n_walkers, sweeps->rule);
        } else
            for (int w = 0; w < n_walkers; w++) {
                if (sweep % REFRESH == 0)
                    rebuild_sparse(graph, walkers + w);
                sweep_sparse(*graph, walkers + w, sweeps->rule);
            }
        for (int w = 0; w < n_walkers; w++)
            if (close_sweep(graph, chains, numbers[w], sweep, walkers[w].moved, walkers[w].change))
                memcpy(chains->best + numbers[w] * n, walkers[w].spins, n);
        int8_t *draw = draw_after(chains, graph->n_units, sweeps, sweep);
        for (int w = 0; draw && w < n_walkers; w++)
            memcpy(draw + numbers[w] * graph->n_units, walkers[w].spins, graph->n_units);
    }
}
