/* The memory of a training run, and the way into it.
 *
 * Each thread owns panels of hidden units: only it writes their weights, so they stay in its cache.
 * For the downward pass the panels form two slabs, each of which gives its own part of the visible
 * fields. Threads exchange those parts and bit-packed states, never weights.
 *
 * Weights learn as floats. Products with 0/1 states read a copy that is rounded to 16 bits. */
#pragma once

#include "rbm/units.h"

enum { MAX_SLABS = 2 };

typedef struct {
    float *hidden_bias, *visible_bias;
    Panels weights;
} Packed;

typedef struct {
    Range panels;
    int64_t n_units;
    Bits states;
    Tile fields; /* chains by visible units */
} Slab;

/* What a thread knows of the current batch. Its rows are the data, then the chains. */
typedef struct {
    int64_t n_data, n_chains;
    int64_t first_binary; /* 0, or n_data if the data is not 0/1 */
    float *steps;         /* per row: its signed share of the learning rate */
    float *overlaps;      /* per row: v . visible offset */
    float summed_steps, largest_step;

    Bits states; /* the binary rows, and their lists */
    Lists data_lists, chain_lists, columns;
    int32_t *touched; /* the visible unit of each of the columns */
    int64_t n_touched;
    Operand data, data_columns; /* the other rows */
} Batch;

typedef struct {
    Batch batch;
    Tile means;       /* of one panel, for all rows */
    FixedRow *deltas; /* of `n_panels_at_once` panels, for the binary rows */
    Lists hidden;
    FixedRow *transposed; /* a slab's weights to one panel of visible units */
    Operand columns_room;
    vuint (*bits_room)[32];
    float *row_room, *factors;
} Workspace;

struct Trainer {
    Arena arena;
    Recipe recipe;
    const RowSource *data;
    int64_t n_visible, n_hidden, n_chains, n_updates, n_panels, largest_batch, n_panels_at_once;
    int n_threads, n_slabs;

    Packed now, before, pending; /* `before` is as of the last sweep */
    FixedRow *rounded;
    vfloat *largest; /* per panel: at least the magnitudes of its weights */
    /* Centring adds -visible_offset x drift to the weights, a dense term that is kept as its two
     * factors until the next sweep. */
    float *drift, *visible_offset, *hidden_mean;
    float offset_squared;
    int64_t n_unswept;
    double unswept_rate;

    Slab slabs[MAX_SLABS];
    Bits visible;
    float *data_means; /* contrastive divergence: panel by row by unit */
    float *couplings;  /* panel by row: delta . hidden offset */
    Workspace *workspaces;
};

INLINE float *new_vector(Arena *arena, int64_t n) { return ALLOCATE(arena, float, ROUND_UP(n, 64)); }

INLINE FixedRow *rounded_of(const Trainer *t, int64_t panel)
{
    return t->rounded + panel * (ROUND_UP(t->n_visible, PANEL) + 1);
}

INLINE float *couplings_of(const Trainer *t, int64_t panel)
{
    return t->couplings + panel * ROUND_UP(t->largest_batch + t->n_chains, 16);
}

INLINE const Slab *slab_of(const Trainer *t, int64_t panel)
{
    return &t->slabs[panel >= t->slabs[0].panels.stop];
}

/* The byte that holds a hidden unit of a chain, as bit `unit % 8`. */
INLINE uint8_t *state_byte(const Trainer *t, int64_t chain, int64_t unit)
{
    const Slab *slab = slab_of(t, unit / PANEL);
    return bits_from(slab->states, chain).at + (unit - slab->panels.start * PANEL) / 8;
}

static void refresh_rounded(Trainer *t, int64_t panel)
{
    Tile weights = panel_of(t->now.weights, panel);
    t->largest[panel] = vsplat(round_panel(weights, t->n_visible, rounded_of(t, panel)));
}

static Packed new_packed(Trainer *t, const Parameters *from)
{
    int64_t n_visible = t->n_visible, n_hidden = t->n_hidden;
    Packed to = {new_vector(&t->arena, n_hidden),
                 new_vector(&t->arena, n_visible),
                 {new_vector(&t->arena, n_visible * padded(n_hidden)), n_visible, n_hidden}};
    if (t->arena.failed)
        return to;
    memcpy(to.hidden_bias, from->hidden_bias, n_hidden * sizeof(float));
    memcpy(to.visible_bias, from->visible_bias, n_visible * sizeof(float));
    for (int64_t panel = 0; panel < t->n_panels; panel++)
        pack_panel(to.weights, panel, from->weights, false);
    return to;
}

static Workspace new_workspace(Trainer *t)
{
    Arena *arena = &t->arena;
    int64_t n_visible = t->n_visible, n_chains = t->n_chains, n_data = t->largest_batch;
    int64_t n_rows = n_data + n_chains, n_real = t->data->binary ? 0 : n_data;
    int64_t n_binary = n_rows - n_real, n_slab_units = t->slabs[0].n_units;
    Batch batch = {.steps = new_vector(arena, n_rows),
                   .overlaps = new_vector(arena, n_rows),
                   .states = new_bits(arena, n_binary, n_visible),
                   .data_lists = new_lists(arena, n_data - n_real, t->data->longest),
                   .chain_lists = new_lists(arena, n_chains, n_visible),
                   .columns = new_lists(arena, n_visible, n_binary),
                   .touched = ALLOCATE(arena, int32_t, n_visible),
                   .data = new_source_operand(arena, t->data, n_real)};
    return (Workspace){
        .batch = batch,
        .means = {new_vector(arena, n_rows * PANEL), PANEL},
        .deltas = ALLOCATE(arena, FixedRow, (n_binary + 1) * t->n_panels_at_once),
        .hidden = new_lists(arena, n_chains, n_slab_units),
        .transposed = ALLOCATE(arena, FixedRow, ROUND_UP(n_slab_units, PANEL) + 1),
        .columns_room = new_transposed_operand(arena, n_real, n_visible, t->data->longest),
        .bits_room = arena_bytes(arena, ROUND_UP(n_binary, 32) * VECTOR_BYTES),
        .row_room = new_vector(arena, n_visible),
        .factors = new_vector(arena, MAX(n_rows, n_visible))};
}

static void allocate(Trainer *t, const TrainingState *state)
{
    Arena *arena = &t->arena;
    int64_t n_visible = t->n_visible, n_hidden = t->n_hidden, n_chains = t->n_chains;
    t->now = new_packed(t, &state->parameters);
    if (t->recipe.momentum > 0) {
        t->before = new_packed(t, &state->parameters);
        t->pending = new_packed(t, &state->pending);
    }
    t->rounded = ALLOCATE(arena, FixedRow, (ROUND_UP(n_visible, PANEL) + 1) * t->n_panels);
    t->largest = ALLOCATE(arena, vfloat, t->n_panels);
    t->drift = new_vector(arena, n_hidden + 64);
    t->hidden_mean = new_vector(arena, n_hidden);
    t->visible_offset = new_vector(arena, n_visible);
    for (int s = 0; s < t->n_slabs; s++) {
        Range panels = near_equal_part(t->n_panels, s, t->n_slabs);
        int64_t n_units = MIN(n_hidden, panels.stop * PANEL) - panels.start * PANEL;
        int64_t stride = spread(n_visible + LANES);
        Tile fields = {new_vector(arena, n_chains * stride), stride};
        t->slabs[s] = (Slab){panels, n_units, new_bits(arena, n_chains, n_units), fields};
    }
    t->visible = new_bits(arena, n_chains, n_visible);
    t->data_means = new_vector(arena, t->recipe.persistent ? 0 : t->n_panels * n_chains * PANEL);
    t->couplings = new_vector(arena, t->n_panels * ROUND_UP(t->largest_batch + n_chains, 16));
    t->workspaces = ALLOCATE(arena, Workspace, t->n_threads);
    for (int thread = 0; thread < t->n_threads && !arena->failed; thread++)
        t->workspaces[thread] = new_workspace(t);
}

static void close_trainer(Trainer *t)
{
    Arena arena = t->arena; /* holds t itself */
    release(&arena);
}

static Trainer *open_trainer(const TrainingState *state, const Recipe *recipe,
                             const RowSource *data, int64_t largest_batch, int n_threads)
{
    Arena arena = {0};
    Trainer *t = ALLOCATE(&arena, Trainer, 1);
    if (!t)
        return NULL;
    int64_t n_chains = recipe->persistent ? state->n_chains : largest_batch;
    int64_t n_panels = count_panels(state->n_hidden);
    *t = (Trainer){.arena = arena,
                   .recipe = *recipe,
                   .data = data,
                   .n_visible = state->n_visible,
                   .n_hidden = state->n_hidden,
                   .n_chains = n_chains,
                   .n_updates = state->n_updates,
                   .n_panels = n_panels,
                   .largest_batch = largest_batch,
                   /* as many as keep their deltas in the first-level cache */
                   .n_panels_at_once = MAX(1, 16384 / sizeof(FixedRow) / (largest_batch + n_chains)),
                   .n_threads = (int)MIN(n_threads, n_panels),
                   .n_slabs = (int)MIN(MAX_SLABS, n_panels)};
    allocate(t, state);
    if (t->arena.failed) {
        close_trainer(t);
        return NULL;
    }
    for (int64_t panel = 0; panel < n_panels; panel++)
        refresh_rounded(t, panel);
    memcpy(t->hidden_mean, state->hidden_mean, t->n_hidden * sizeof(float));
    for (int64_t i = 0; i < t->n_visible && recipe->centered; i++) {
        t->visible_offset[i] = state->visible_mean[i];
        t->offset_squared += state->visible_mean[i] * state->visible_mean[i];
    }
    for (int64_t chain = 0; chain < n_chains && recipe->persistent; chain++)
        for (int64_t j = 0; j < t->n_hidden; j++)
            *state_byte(t, chain, j) |= (state->chains[chain * t->n_hidden + j] != 0) << j % 8;
    return t;
}
