/* The memory of a training run, and the way into it.
 *
 * Each thread owns strips of hidden units: only it writes their weights, so they stay in its cache.
 * For the downward pass the strips form two slabs, each of which gives its own part of the visible
 * fields. Threads exchange those parts and bit-packed states, never weights.
 *
 * A narrow hidden layer has too few strips to share out, and is trained in bands: see bands.h.
 *
 * Weights learn as floats. Products with 0/1 states read a copy that is rounded to 16 bits. */
#pragma once

#include "core/barrier.h"
#include "rbm/draws.h"

enum { MAX_SLABS = 2, FIELDS_IN_CACHE = 80000 };

typedef struct {
    float *all; /* one block, which holds the rest */
    float *hidden_bias, *visible_bias;
    Panels weights;
} Packed;

typedef struct {
    Range strips;
    int64_t n_units;
    States states;
    Tile fields; /* chains by visible units */
} Slab;

/* What a thread knows of the current batch. Its rows are the data, then the chains. */
typedef struct {
    int64_t n_data, n_chains;
    int64_t n_whole; /* data rows of the update, of which this batch may be one band */
    float *steps;    /* per row: its signed share of the learning rate */
    float *overlaps; /* per row: v . visible offset */
    float summed_steps, largest_step;

    Bits states; /* grey data is drawn as coins for the gradient, which stays unbiased */
    Lists data_lists, chain_lists, columns;
    int32_t *touched; /* the visible unit of each of the columns */
    int64_t n_touched;
    Operand values; /* the data itself, unless it is 0/1; for Gaussian units the chains too */
} Batch;

typedef struct {
    Team team;
    Batch batch;
    Tile means;       /* of one strip, for all rows */
    FixedRow *deltas; /* of one strip, for all rows; for Gaussian units, of one panel as floats */
    Lists hidden;
    FixedRow *transposed; /* a slab's weights to one strip of visible units, or one panel */
    vuint (*bits_room)[32];
    float *row_room, *field_room, *factors;
} Workspace;

typedef struct Bands Bands;

struct Trainer {
    Arena arena;
    Recipe recipe;
    const RowSource *data;
    Units visible, hidden;
    int64_t n_visible, n_hidden, n_chains, n_updates, n_panels, n_strips, largest_batch;
    int64_t n_at_once; /* chains that go down together, so that their fields stay in cache */
    int n_threads, n_slabs;

    Packed now, before, pending, squares; /* `before` is as of the last sweep */
    FixedRow *rounded;
    vshort *largest; /* per strip: at least the magnitudes of its weights */
    /* Centring adds -visible_offset x drift to the weights, a dense term that is kept as its two
     * factors until the next sweep. */
    float *drift, *visible_offset, *hidden_mean;
    float offset_squared;
    int64_t n_unswept;
    double unswept_rate;

    Slab slabs[MAX_SLABS];
    States visible_states;
    float *data_means; /* contrastive divergence: strip by row by unit */
    float *couplings;  /* panel by row: delta . hidden offset */
    float *spills;     /* Adam, panel by visible unit: the step of the weights . hidden offset */
    Workspace *workspaces;
    Bands *bands; /* or NULL */
};

INLINE float *new_vector(Arena *arena, int64_t n)
{
    return ALLOCATE(arena, float, ROUND_UP(n, 128));
}

INLINE FixedRow *rounded_of(const Trainer *t, int64_t strip)
{
    return t->rounded + strip * (ROUND_UP(t->n_visible, STRIP) + 1);
}

INLINE float *couplings_of(const Trainer *t, int64_t panel)
{
    return t->couplings + panel * ROUND_UP(t->largest_batch + t->n_chains, 16);
}

INLINE const Slab *slab_of(const Trainer *t, int64_t strip)
{
    return &t->slabs[strip >= t->slabs[0].strips.stop];
}

/* Copies the hidden states of the chains in from floats, or out. */
static void copy_chains(const Trainer *t, float *chains, int64_t n_chains, bool out)
{
    for (const Slab *slab = t->slabs; slab < t->slabs + t->n_slabs; slab++)
        for (int64_t chain = 0; chain < n_chains; chain++) {
            float *plain = chains + chain * t->n_hidden + slab->strips.start * STRIP;
            States own = states_from(slab->states, chain);
            for (int64_t j = 0; j < slab->n_units; j++)
                if (out)
                    plain[j] = own.bits.at ? own.bits.at[j / 8] >> j % 8 & 1 : own.values.at[j];
                else if (own.bits.at)
                    own.bits.at[j / 8] |= (plain[j] != 0) << j % 8;
                else
                    own.values.at[j] = plain[j];
        }
}

INLINE bool has_binary_data(const Trainer *t) { return t->data->binary && is_discrete(t->visible); }

INLINE bool has_momentum(const Recipe *recipe)
{
    return recipe->momentum > 0 || recipe->memory > 0;
}

INLINE Range strip_panels(const Trainer *t, int64_t strip)
{
    return panels_in((Range){strip, strip + 1}, t->n_hidden);
}

static void refresh_rounded(Trainer *t, int64_t strip)
{
    t->largest[strip] = (vshort){0};
    for (Range panels = strip_panels(t, strip); panels.start < panels.stop; panels.start++)
        round_rows(panel_of(t->now.weights, panels.start), t->n_visible, panels.start % 2,
                   rounded_of(t, strip), &t->largest[strip]);
}

static Packed new_packed(Trainer *t, const Parameters *from)
{
    int64_t n_visible = t->n_visible, n_hidden = t->n_hidden;
    int64_t n_first = ROUND_UP(n_hidden, 128), n_biases = n_first + ROUND_UP(n_visible, 128);
    float *all = new_vector(&t->arena, n_biases + n_visible * padded(n_hidden));
    if (!all)
        return (Packed){0};
    Packed to = {all, all, all + n_first, {all + n_biases, n_visible, n_hidden}};
    memcpy(to.hidden_bias, from->hidden_bias, n_hidden * sizeof(float));
    memcpy(to.visible_bias, from->visible_bias, n_visible * sizeof(float));
    for (int64_t panel = 0; panel < t->n_panels; panel++)
        pack_panel(to.weights, panel, from->weights, false);
    return to;
}

/* Narrow chains share their streams, which cost as much to open as some hundred draws. */
INLINE int64_t chains_in_group(const Trainer *t) { return MAX(1, MIN(LANES, 512 / t->n_visible)); }

static Workspace new_workspace(Trainer *t)
{
    Arena *arena = &t->arena;
    int64_t n_visible = t->n_visible, n_chains = t->n_chains, n_data = t->largest_batch;
    int64_t n_rows = n_data + n_chains, n_bit_rows = is_discrete(t->visible) ? n_rows : 0;
    int64_t n_real = has_binary_data(t) ? 0 : n_data;
    int64_t n_slab_units = t->slabs[0].n_units;
    Batch batch = {.steps = new_vector(arena, n_rows),
                   .overlaps = new_vector(arena, n_rows),
                   .states = new_bits(arena, n_rows, n_visible),
                   .data_lists = new_lists(arena, n_data - n_real, t->data->longest),
                   .chain_lists = new_lists(arena, n_chains, n_visible),
                   .columns = new_lists(arena, n_visible, n_bit_rows),
                   .touched = ALLOCATE(arena, int32_t, n_visible),
                   .values = n_bit_rows ? new_source_operand(arena, t->data, n_real)
                                        : new_operand(arena, n_rows, n_visible, n_visible)};
    return (Workspace){.batch = batch,
                       .means = {new_vector(arena, n_rows * STRIP), STRIP},
                       .deltas = ALLOCATE(arena, FixedRow, n_rows + 1),
                       .hidden = new_lists(arena, t->n_at_once, n_slab_units),
                       .transposed = ALLOCATE(arena, FixedRow, ROUND_UP(n_slab_units, STRIP) + 1),
                       .bits_room = arena_bytes(arena, ROUND_UP(n_rows, 32) * VECTOR_BYTES),
                       .row_room = new_vector(arena, n_visible),
                       .field_room = new_vector(arena, chains_in_group(t) * padded(n_visible)),
                       .factors = new_vector(arena, n_rows)};
}

static void allocate(Trainer *t, const TrainingState *state)
{
    Arena *arena = &t->arena;
    int64_t n_visible = t->n_visible, n_hidden = t->n_hidden, n_chains = t->n_chains;
    t->now = new_packed(t, &state->parameters);
    if (has_momentum(&t->recipe)) {
        t->before = new_packed(t, &state->parameters);
        t->pending = new_packed(t, &state->pending);
    }
    if (t->recipe.memory > 0)
        t->squares = new_packed(t, &state->squares);
    t->rounded = ALLOCATE(arena, FixedRow, (ROUND_UP(n_visible, STRIP) + 1) * t->n_strips);
    t->largest = ALLOCATE(arena, vshort, t->n_strips);
    t->drift = new_vector(arena, n_hidden + STRIP);
    t->hidden_mean = new_vector(arena, n_hidden);
    t->visible_offset = new_vector(arena, n_visible);
    for (int s = 0; s < t->n_slabs; s++) {
        Range strips = near_equal_part(t->n_strips, s, t->n_slabs);
        int64_t n_units = MIN(n_hidden, strips.stop * STRIP) - strips.start * STRIP;
        int64_t stride = spread(ROUND_UP(n_visible, STRIP) + 1);
        Tile fields = {new_vector(arena, t->n_at_once * stride), stride};
        Units units = {t->hidden.kind, n_units, n_units};
        t->slabs[s] = (Slab){strips, n_units, new_states(arena, units, n_chains), fields};
    }
    t->visible_states = new_states(arena, t->visible, n_chains);
    t->data_means = new_vector(arena, t->recipe.persistent ? 0 : t->n_strips * n_chains * STRIP);
    t->couplings = new_vector(arena, t->n_panels * ROUND_UP(t->largest_batch + n_chains, 16));
    t->spills = new_vector(arena, t->recipe.memory > 0 ? t->n_panels * n_visible : 0);
    t->workspaces = ALLOCATE(arena, Workspace, t->n_threads);
    for (int thread = 0; thread < t->n_threads && !arena->failed; thread++)
        t->workspaces[thread] = new_workspace(t);
}

static void free_trainer(Trainer *t)
{
    Arena arena = t->arena; /* holds t itself */
    release(&arena);
}

/* `n_slabs` is the most that it should have. */
static Trainer *new_trainer(const TrainingState *state, const Recipe *recipe, const RowSource *data,
                            int64_t largest_batch, int n_slabs, int n_threads)
{
    Arena arena = {0};
    Trainer *t = ALLOCATE(&arena, Trainer, 1);
    if (!t)
        return NULL;
    int64_t n_chains = recipe->persistent ? state->n_chains : largest_batch;
    int64_t n_strips = count_strips(state->hidden.n_units);
    int64_t n_cached = MAX(48, FIELDS_IN_CACHE / state->visible.n_units);
    *t = (Trainer){.arena = arena,
                   .recipe = *recipe,
                   .data = data,
                   .visible = state->visible,
                   .hidden = state->hidden,
                   .n_visible = state->visible.n_units,
                   .n_hidden = state->hidden.n_units,
                   .n_chains = n_chains,
                   .n_updates = state->n_updates,
                   .n_panels = count_panels(state->hidden.n_units),
                   .n_strips = n_strips,
                   .largest_batch = largest_batch,
                   .n_at_once = n_chains < n_cached * 3 / 2 ? n_chains : n_cached,
                   .n_threads = (int)MIN(n_threads, n_strips),
                   .n_slabs = (int)MIN(n_slabs, n_strips)};
    allocate(t, state);
    if (t->arena.failed) {
        free_trainer(t);
        return NULL;
    }
    for (int64_t strip = 0; strip < n_strips; strip++)
        refresh_rounded(t, strip);
    memcpy(t->hidden_mean, state->hidden_mean, t->n_hidden * sizeof(float));
    for (int64_t i = 0; i < t->n_visible && recipe->centered; i++) {
        t->visible_offset[i] = state->visible_mean[i];
        t->offset_squared += state->visible_mean[i] * state->visible_mean[i];
    }
    copy_chains(t, state->chains, MIN(n_chains, state->n_chains), false);
    return t;
}
