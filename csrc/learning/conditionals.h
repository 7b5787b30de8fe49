/* Each unit's conditional is a logistic regression on the others, so a panel of units is a task. */
#pragma once

#include "core/simd_math.h"
#include "learning/api.h"
#include "spins/signed_sums.h"

enum { PANEL = 16 * STRIP };

typedef struct {
    Tile *tile;
    Signs *by_state, *by_unit; /* the block's spins, and their transpose with a unit that is up */
    uint32_t *words;
    Strip *fields, *slopes;
    vdouble *losses, *products;
} Room;

/* With x = -2 s f and p = logistic(|x|), a unit's loss is max(x, 0) - log p, and its slope in f is
 * -2 s logistic(x). One logarithm serves all of a panel. The slopes replace the fields. */
INLINE void add_losses(Room room, int64_t n_states, int64_t first, int64_t n_left,
                       const double *shares)
{
    static const double ones[STRIP] = {1, 1, 1, 1, 1, 1, 1, 1};
    const vdouble zero = {0};
    const Signs *signs = room.by_state + first / DEPTH * n_states;
    Strip is_unit;
    load_strip(is_unit, ones, n_left);
    for (int64_t state = 0; state < n_states; state++) {
        Strip p; /* found first, so that the long chains of a strip run side by side */
        EACH_OF_STRIP p[v] = vmax(1 - is_unit[v], vsigmoid(2 * vabs(room.fields[state][v])));
        vdouble loss = room.losses[state], product = room.products[state];
        EACH_OF_STRIP
        {
            vdouble sign = -2 * spins_of(signs[state].up_by_strip[first % DEPTH / STRIP], v);
            vdouble x = sign * room.fields[state][v];
            loss += vmax(zero, x), product *= p[v];
            if (shares)
                room.fields[state][v] = shares[state] * sign * vselect(x > 0, p[v], 1 - p[v]);
        }
        room.losses[state] = loss, room.products[state] = product;
    }
}

static void transpose_signs(const int8_t *spins, int64_t n_states, int64_t n, Room room)
{
    enum { HALF = DEPTH / 2 };
    uint32_t *low = room.words, *high = room.words + ROUND_UP(n, LANES);
    for (int64_t first = 0; first < n_states; first += DEPTH) {
        pack(spins + first * n, (int)MIN(HALF, n_states - first), n, 1, low);
        if (first + HALF < n_states)
            pack(spins + (first + HALF) * n, (int)MIN(HALF, n_states - first - HALF), n, 1, high);
        for (int64_t i = 0; i < n; i++)
            *room.by_unit++ = signs_of((low[i] & ((1 << HALF) - 1)) | (uint64_t)high[i] << HALF);
        *room.by_unit++ = signs_of(~0ull);
    }
}

static void run_block(const Conditionals *job, Range block, int64_t part, int64_t panel, Room room)
{
    int64_t n = job->n_units, size = block.stop - block.start;
    read_signs(job->spins + block.start * n, size, n, room.by_state);
    if (job->shares)
        transpose_signs(job->spins + block.start * n, size, n, room);
    for (int64_t state = 0; state < size; state++)
        room.losses[state] = (vdouble){0}, room.products[state] = vsplat(1.0);
    for (int64_t first = panel * PANEL; first < MIN((panel + 1) * PANEL, n); first += STRIP) {
        Columns weights = {(double *)job->weights + first, n, n - first};
        Columns biases = {(double *)job->biases + first, 0, n - first};
        Columns fields = {(double *)room.fields, STRIP, STRIP};
        add_signed_sums(room.tile, room.by_state, size, weights, n, biases, fields, room.fields);
        if (!job->shares) {
            add_losses(room, size, first, n - first, NULL);
            continue;
        }
        add_losses(room, size, first, n - first, job->shares + block.start);
        Columns slopes = {job->slopes + part * (n + 1) * n + first, n, n - first};
        add_signed_sums(room.tile, room.by_unit, n + 1, fields, size, slopes, slopes, room.slopes);
    }
    for (int64_t state = 0; state < size; state++)
        job->losses[panel * job->n_states + block.start + state] =
            vsum(room.losses[state] - vlog(room.products[state]));
}

static bool run_tasks(const Conditionals *job, _Atomic int64_t *n_taken)
{
    int64_t n = job->n_units, n_panels = CEIL_DIV(n, PANEL), size = MIN(MAX_STATES, job->n_states);
    Arena arena = {0};
    Tile tile;
    Room room = {
        &tile,
        ALLOCATE(&arena, Signs, size * CEIL_DIV(n, DEPTH)),
        ALLOCATE(&arena, Signs, (n + 1) * CEIL_DIV(size, DEPTH)),
        ALLOCATE(&arena, uint32_t, 2 * ROUND_UP(n, LANES)),
        ALLOCATE(&arena, Strip, size),
        ALLOCATE(&arena, Strip, n + 1),
        ALLOCATE(&arena, vdouble, size),
        ALLOCATE(&arena, vdouble, size),
    };
    for (int64_t task; !arena.failed && (task = (*n_taken)++) < job->n_parts * n_panels;) {
        Range states = near_equal_part(job->n_states, task / n_panels, job->n_parts);
        EACH_BLOCK(states) run_block(job, block, task / n_panels, task % n_panels, room);
    }
    release(&arena);
    return !arena.failed;
}

static bool conditionals(const Conditionals *job, int n_threads)
{
    _Atomic int64_t n_taken = 0;
    RETURN_ON_THREADS(n_threads, run_tasks(job, &n_taken));
}
