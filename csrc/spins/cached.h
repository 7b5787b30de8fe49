/* A chain at a time, with its fields or overlaps cached: for dense graphs and for few chains. */
#pragma once

#include "core/memory.h"
#include "spins/dense.h"

enum {
    MAX_WALKERS = 64, /* in a team, which shares each pass over a dense J */
    REFRESH = 256,    /* sweeps after which the fields are rebuilt, to shed rounding error */
};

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
        UNROLLED for (int i = 0; i < BLOCK; i += LANES) if (start + i < graph.n_units)
            vstore(thresholds + i, thresholds_at(&graph, walker, &walker->random, rule, start + i));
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

/* The fields of a vector of units: f_i = n_patterns s_i - sum over patterns of x_i overlap. */
INLINE vfloat fields_of_overlaps(const GraphView *graph, const int32_t *overlaps, int64_t start,
                                 vint spins)
{
    vint fields = (int32_t)graph->stride * spins;
    for (int64_t p = 0; p < graph->stride; p++)
        fields -= overlaps[p] *
                  load_spins(graph->patterns + p * PATTERN_STRIDE(graph->n_padded) + start, LANES);
    return to_float(fields);
}

static void sweep_patterns(const GraphView *graph, Walker *walker, int rule,
                           int32_t *restrict overlaps)
{
    int64_t n = PATTERN_STRIDE(graph->n_padded), n_patterns = graph->stride;
    for (int64_t p = 0; p < n_patterns; p++) {
        int64_t n_differ = 0;
        for (int64_t i = 0; i < graph->n_padded; i += 64)
            n_differ += __builtin_popcountll(negative_bytes(graph->patterns + p * n + i, 64) ^
                                             negative_bytes(walker->spins + i, 64));
        overlaps[p] = (int32_t)(graph->n_units - 2 * n_differ);
    }
    for (int64_t start = 0; start < graph->n_units; start += LANES) {
        vint spins = load_spins(walker->spins + start, LANES);
        vfloat thresholds = thresholds_at(graph, walker, &walker->random, rule, start);
        uint32_t ahead = (uint32_t)units_from(graph, start, LANES);
        if (walker->frozen)
            ahead &= ~vless(to_float(load_spins(walker->frozen + start, LANES)), (vfloat){0});
        /* A flip moves another unit's field by 2 n_patterns at most, which seldom matters. */
        vfloat margins = {0};
        for (float doubt = INFINITY; ahead; doubt += walker->is_synchronous ? 0 : 2 * n_patterns) {
            if (vless(vabs(margins), vsplat(doubt * 1.01f)) & ahead) {
                margins = to_float(spins) * fields_of_overlaps(graph, overlaps, start, spins) -
                          thresholds;
                doubt = 0;
            }
            uint32_t wanting = vless((vfloat){0}, margins) & ahead;
            if (!wanting)
                break;
            int i = __builtin_ctz(wanting), step = -2 * spins[i];
            walker->spins[start + i] = -spins[i];
            walker->moved = true;
            for (int64_t p = 0; p < n_patterns && !walker->is_synchronous; p++)
                overlaps[p] += step * graph->patterns[p * n + start + i];
            ahead &= ~1u << i;
        }
    }
}

/* What a thread keeps for itself. */
typedef struct {
    int32_t *overlaps;   /* with each pattern */
    uint64_t *landmarks; /* as rows of bits, and one more row for a chain; or NULL */
} Room;

static Room new_room(Arena *arena, const GraphView *graph, const ChainView *chains,
                     const Sweeps *sweeps)
{
    Room room = {0};
    if (graph->form == FORM_PATTERNS)
        room.overlaps = ALLOCATE(arena, int32_t, graph->stride);
    if (chains->n_landmarks && sweeps->start == 0)
        room.landmarks =
            ALLOCATE(arena, uint64_t, (chains->n_landmarks + 1) * graph->n_padded / 64);
    if (room.landmarks)
        pack_row(chains->landmarks, chains->n_landmarks * graph->n_padded, room.landmarks);
    return room;
}

static int64_t nearest_landmark(const int8_t *spins, int64_t n_words, int64_t n_landmarks,
                                Room room)
{
    uint64_t *own = room.landmarks + n_landmarks * n_words;
    pack_row(spins, 64 * n_words, own);
    int64_t least = INT64_MAX; /* the distance, and in the low bits the number */
    for (int64_t k = 0; k < n_landmarks; k++) {
        int64_t rank = distance(own, room.landmarks + k * n_words, n_words) << 32 | k;
        least = MIN(least, rank);
    }
    return least & UINT32_MAX;
}

INLINE void set_walker(Walker *walker, const GraphView *graph, const ChainView *chains,
                       int64_t chain, Room room)
{
    int64_t n = graph->n_padded;
    walker->spins = chains->spins + chain * n;
    walker->frozen = chains->frozen ? chains->frozen + chain * n : NULL;
    walker->fields = chains->fields + chain * n;
    walker->seen = chains->old_fields ? chains->old_fields + chain * n : walker->fields;
    walker->landmark = NULL, walker->landmark_fields = graph->biases;
    walker->change = 0, walker->moved = false, walker->is_synchronous = chains->is_synchronous;
    if (room.landmarks) {
        int64_t nearest = nearest_landmark(walker->spins, n / 64, chains->n_landmarks, room);
        walker->landmark = chains->landmarks + nearest * n;
        walker->landmark_fields = chains->landmark_fields + nearest * n;
    }
}

static void sweep_walkers(const GraphView *graph, Walker *walkers, int n_walkers, int rule,
                          int64_t sweep, Room room)
{
    bool refreshes = sweep % REFRESH == 0;
    if (graph->form == FORM_PATTERNS)
        for (int w = 0; w < n_walkers; w++)
            sweep_patterns(graph, walkers + w, rule, room.overlaps);
    else if (graph->form == FORM_SPARSE)
        for (int w = 0; w < n_walkers; w++) {
            if (refreshes)
                rebuild_sparse(graph, walkers + w);
            sweep_sparse(*graph, walkers + w, rule);
        }
    else if (walkers->landmark)
        sweep_to_landmarks(graph, walkers, n_walkers, rule);
    else {
        if (refreshes)
            rebuild_dense(graph, walkers, n_walkers, false);
        sweep_dense(graph, walkers, n_walkers, rule);
    }
}

static void run_cached(const GraphView *graph, const ChainView *chains, const Sweeps *sweeps,
                       Range members, Room room)
{
    Walker walkers[MAX_WALKERS];
    int64_t n = graph->n_padded, numbers[MAX_WALKERS];
    int n_walkers = 0;
    for (int64_t chain = members.start; chain < members.stop; chain++)
        if (is_moving(chains, chain, sweeps)) {
            numbers[n_walkers] = chain;
            set_walker(walkers + n_walkers++, graph, chains, chain, room);
        }
    for (int64_t sweep = sweeps->start; sweep < sweeps->stop && n_walkers; sweep++) {
        for (int w = 0; w < n_walkers && sweeps->rule != RULE_THRESHOLD; w++) {
            renew_streams(&walkers[w].random, sweeps, (chains->first + numbers[w]) << 32, sweep,
                          CEIL_DIV(graph->n_units, LANES));
            walkers[w].half_temperature =
                half_temperature(graph, chains, numbers[w], sweeps, sweep);
        }
        sweep_walkers(graph, walkers, n_walkers, sweeps->rule, sweep, room);
        int8_t *draw = draw_after(chains, graph->n_units, sweeps, sweep);
        for (int w = n_walkers - 1; w >= 0; w--) {
            Walker *walker = walkers + w;
            if (walker->moved &&
                book_sweep(graph, chains, sweeps, numbers[w], 1, sweep, 1, &walker->change))
                memcpy(chains->best + numbers[w] * n, walker->spins, n);
            if (draw)
                memcpy(draw + numbers[w] * graph->n_units, walker->spins, graph->n_units);
            if (!walker->moved && sweeps->rule == RULE_THRESHOLD)
                numbers[w] = numbers[--n_walkers], *walker = walkers[n_walkers];
            walker->change = 0, walker->moved = false;
            walker->landmark = NULL, walker->landmark_fields = graph->biases;
        }
    }
}
