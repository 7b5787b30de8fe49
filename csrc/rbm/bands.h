/* Training that shares out the rows, where the hidden units are too few to share.
 *
 * A band is a part of the batch's data with a part of the chains. One thread finds its gradient, as
 * in a training run of its own. Each thread has a replica of the whole trainer, and adds the
 * gradients of all bands to it in the same order. So only gradients pass between cores, in 16 bits,
 * and the replicas stay equal. The bands follow from the problem, never from the threads. */
#pragma once

#include "rbm/steps.h"

enum { MAX_BANDS = 8 };

typedef struct {
    float *hidden_bias, *visible_bias, *drift; /* the steps of these */
    float *hidden_mean;                        /* what it would become by this band alone */
    int32_t *touched;                          /* visible units, in order, and then INT32_MAX */
    FixedRow *sums;                            /* v g', strip by touched unit */
    FixedRow *sent;                            /* the same for other cores, or NULL */
    float *units, *factors; /* a sum counts times those of its strip and of its touched unit */
    const Trainer *finder;
} Gradient;

struct Bands {
    int n_bands, n_replicas;
    Trainer *replicas[MAX_BANDS]; /* the first owns this, and the states of the chains */
    Gradient gradients[MAX_BANDS];
};

/* A band transposes all the weights and hands over a gradient of their size, so it needs rows in
 * proportion. Where strips can be shared out instead, that must be far the smaller cost. */
static int count_bands(const TrainingState *state, int64_t n_rows)
{
    int64_t n_visible = state->visible.n_units, n_strips = count_strips(state->hidden.n_units);
    int64_t least = n_strips == 1 ? MAX(32, n_visible / 64) : MAX(128, n_visible) * n_strips;
    int n_bands = is_discrete(state->visible) && n_rows >= least ? 2 : 0;
    while (n_bands && n_bands < MAX_BANDS && n_rows / n_bands >= 2 * MAX(128, n_visible))
        n_bands *= 2;
    return n_bands;
}

static Gradient new_gradient(Trainer *t, bool shared)
{
    int64_t n_sums = t->n_strips * t->n_visible + 1;
    Arena *arena = &t->arena;
    return (Gradient){.hidden_bias = new_vector(arena, t->n_hidden),
                      .visible_bias = new_vector(arena, t->n_visible),
                      .drift = new_vector(arena, t->n_hidden),
                      .hidden_mean = new_vector(arena, t->n_hidden),
                      .touched = ALLOCATE(arena, int32_t, t->n_visible + 1),
                      .sums = ALLOCATE(arena, FixedRow, n_sums),
                      .sent = shared ? ALLOCATE(arena, FixedRow, n_sums) : NULL,
                      .units = new_vector(arena, t->n_strips),
                      .factors = new_vector(arena, t->n_visible + 1)};
}

/* Gives `t` its bands, and a replica for each other thread. Returns whether there was memory. */
static bool add_bands(Trainer *t, const TrainingState *state, int n_bands, int n_threads)
{
    Bands *bands = t->bands = ALLOCATE(&t->arena, Bands, 1);
    if (!bands)
        return false;
    *bands = (Bands){.n_bands = n_bands, .n_replicas = 1, .replicas = {t}};
    for (int band = 0; band < n_bands; band++)
        bands->gradients[band] = new_gradient(t, n_threads > 1);
    while (bands->n_replicas < MIN(n_threads, n_bands)) {
        Trainer *replica = new_trainer(state, &t->recipe, t->data, t->largest_batch, 1, 1);
        if (!replica)
            return false;
        replica->bands = bands;
        bands->replicas[bands->n_replicas++] = replica;
    }
    return !t->arena.failed;
}

/* The sums of a unit that is on in many rows are scaled down to fit 16 bits. The rest are exact. */
static void store_touched(const Batch *batch, const Gradient *to)
{
    const int64_t *starts = batch->columns.starts;
    const float share = 1.0f / delta_span(batch);
    for (int64_t k = 0; k < batch->n_touched; k++)
        to->factors[k] = MAX(1, share * (int32_t)(starts[k + 1] - starts[k]));
    memcpy(to->touched, batch->touched, batch->n_touched * sizeof *to->touched);
    to->touched[batch->n_touched] = INT32_MAX;
}

INLINE void store_sums(const Workspace *mine, const Gradient *to, int64_t first,
                       const int n_vectors)
{
    const Lists columns = mine->batch.columns;
    const FixedRow *deltas = mine->deltas;
    const float *factors = to->factors;
    FixedRow *out = to->sums + first, *sent = to->sent ? to->sent + first : NULL;
    const int span = delta_span(&mine->batch);
    for (int64_t k = 0, n = mine->batch.n_touched; k < n; k++) {
        vfloat sums[2 * PANEL_VECTORS] = {{0}};
        sum_list(columns, k, deltas, span, sums, n_vectors);
        const float scale = 1 / factors[k];
        EACH_PAIR
        {
            vpair pair = out[k].pairs[p] = to_pair(sums[2 * p], sums[2 * p + 1], scale);
            if (sent)
                stream(&sent[k].pairs[p], pair);
        }
    }
}

/* The trainer as that of one band, with its chains alone and streams of its own. */
static Trainer narrowed(const Trainer *t, int band, Range chains)
{
    Trainer part = *t;
    part.recipe.key += (uint64_t)band * 0x9E3779B97F4A7C15u;
    part.n_chains = chains.stop - chains.start;
    part.slabs[0].states = states_from(t->bands->replicas[0]->slabs[0].states, chains.start);
    return part;
}

/* The trainer as one whose updates go to a gradient, which is cleared. */
static Trainer diverted(const Trainer *t, const Gradient *to)
{
    Trainer part = *t;
    const size_t n_bytes = padded(t->n_hidden) * sizeof(float);
    part.now.visible_bias = memset(to->visible_bias, 0, t->n_visible * sizeof(float));
    part.now.hidden_bias = memset(to->hidden_bias, 0, n_bytes);
    part.drift = memset(to->drift, 0, n_bytes);
    part.hidden_mean = memcpy(to->hidden_mean, t->hidden_mean, n_bytes);
    return part;
}

static void find_gradient(const Trainer *t, Update update, int band, int n_bands)
{
    Gradient *gradient = &t->bands->gradients[band];
    const int64_t n_chains = t->recipe.persistent ? t->n_chains : update.n_rows;
    const Range rows = near_equal_part(update.n_rows, band, n_bands);
    Trainer from = narrowed(t, band, near_equal_part(n_chains, band, n_bands));
    Trainer to = diverted(&from, gradient);
    Workspace mine = t->workspaces[0];
    mine.team = (Team){.size = 1};
    update.rows += rows.start;
    update.n_rows = rows.stop - rows.start;
    gradient->finder = t;
    fill_batch(&from, &mine, update);
    store_touched(&mine.batch, gradient);
    for (int64_t strip = 0; strip < t->n_strips; strip++) {
        Tile means[2];
        find_means(&from, &mine, strip, last_step(t, update), means);
        gradient->units[strip] = read_means(&to, &mine, strip, means, last_step(t, update));
        WITH_STRIP_VECTORS(strip_width(t->n_hidden, strip),
                           store_sums(&mine, gradient, strip * t->n_visible, n_vectors));
    }
    update_visible_bias(&to, &mine);
    finish_streams();
}

/* A place in one strip of a gradient. */
typedef struct {
    const int32_t *touched;
    const float *factor;
    const FixedRow *row;
    float unit;
} Cursor;

INLINE Cursor start_of_strip(const Trainer *t, const Gradient *of, int64_t strip)
{
    const FixedRow *sums = of->finder == t ? of->sums : of->sent;
    return (Cursor){of->touched, of->factors, sums + strip * t->n_visible, of->units[strip]};
}

/* sums += the gradient of visible unit i. Whether there is one is too random for a branch. */
INLINE void add_next(Cursor *at, int32_t i, vfloat *sums, const int n_vectors)
{
    const int is_touched = *at->touched == i;
    const float unit = at->unit * *at->factor * (float)is_touched;
    EACH_PAIR __builtin_prefetch((const void *)((uintptr_t)&at->row->pairs[p] + 4096));
    EACH_VECTOR sums[v] += unit * to_float(widened(at->row->pairs, v));
    at->touched += is_touched, at->factor += is_touched, at->row += is_touched;
}

/* Adds two bands' gradients to a strip of weights in one pass. */
INLINE void add_two(Trainer *t, const Gradient two[2], int64_t strip, const int n_first,
                    const int n_second)
{
    Cursor one = start_of_strip(t, two, strip), other = start_of_strip(t, two + 1, strip);
    OpenStrip weights = open_strip(t, strip, n_second);
    for (int32_t i; (i = MIN(*one.touched, *other.touched)) < INT32_MAX;) {
        vfloat sums[2 * PANEL_VECTORS] = {{0}};
        add_next(&one, i, sums, n_first + n_second);
        add_next(&other, i, sums, n_first + n_second);
        add_sums(&weights, i, 1, sums, n_first, n_second);
    }
    t->largest[strip] = weights.largest;
}

static void add_gradients(Trainer *t, int n_bands)
{
    const Gradient *gradients = t->bands->gradients, *end = gradients + n_bands;
    for (int64_t strip = 0; strip < t->n_strips; strip++)
        for (const Gradient *two = gradients; two < end; two += 2)
            WITH_PANELS(strip_width(t->n_hidden, strip), add_two(t, two, strip, n_first, n_second));
    for (int64_t j = 0; j < t->n_hidden; j += LANES) {
        vfloat old = vload(t->hidden_mean + j), mean = old;
        for (const Gradient *each = gradients; each < end; each++) {
            vstore(t->now.hidden_bias + j,
                   vload(t->now.hidden_bias + j) + vload(each->hidden_bias + j));
            vstore(t->drift + j, vload(t->drift + j) + vload(each->drift + j));
            mean += vload(each->hidden_mean + j) - old;
        }
        vstore(t->hidden_mean + j, mean);
    }
    for (const Gradient *each = gradients; each < end; each++)
        for (int64_t i = 0; i < t->n_visible; i++)
            t->now.visible_bias[i] += each->visible_bias[i];
}
