/* Weight decay and momentum touch every weight, so they wait for a sweep that comes once in about
 * SWEEP_ROWS rows, and then catch up on all the updates since the last. */
#pragma once

#include <math.h>

#include "rbm/trainer.h"

enum { SWEEP_ROWS = 100 };

typedef struct {
    float shrink;  /* of the weights, by decay */
    float gain;    /* what a step adds to the pending part: m + m^2 + ... */
    float release; /* the share of the pending part that is due */
} Sweep;

INLINE bool sweep_is_due(const Trainer *t, int64_t n_unswept)
{
    return (t->recipe.momentum > 0 || t->recipe.weight_decay > 0) &&
           n_unswept * t->largest_batch >= SWEEP_ROWS;
}

static Sweep plan_sweep(const Recipe *recipe, int64_t n_updates, double summed_rate)
{
    float m = recipe->momentum;
    return (Sweep){(float)(1 / (1 + recipe->weight_decay * summed_rate)), m / (1 - m),
                   1 - powf(m, (float)n_updates)};
}

/* With a sweep after every update, this is Nesterov's momentum. */
static void add_momentum(Sweep sweep, float *restrict now, float *restrict before,
                         float *restrict pending, int64_t n)
{
    for (int64_t i = 0; i < n; i += LANES) {
        vfloat x = vload(now + i), owed = vload(pending + i) + sweep.gain * (x - vload(before + i));
        x += sweep.release * owed;
        owed -= sweep.release * owed;
        vstore(now + i, x);
        vstore(before + i, x);
        vstore(pending + i, vblend(vless(vsplat(1e-20f), vabs(owed)), owed, (vfloat){0}));
    }
}

static void sweep_panel(Trainer *t, Sweep sweep, int64_t panel)
{
    Tile weights = panel_of(t->now.weights, panel);
    int64_t first = panel * PANEL, width = weights.stride;
    for (int64_t i = 0; i < t->n_visible; i++) {
        float *row = tile_row(weights, i);
        for (int64_t j = 0; j < width; j += LANES) {
            vfloat w = vload(row + j) - t->visible_offset[i] * vload(t->drift + first + j);
            /* Weights that only ever decay would end as subnormal numbers, which are slow. */
            vstore(row + j, vblend(vless(vabs(w), vsplat(1e-20f)), (vfloat){0}, w * sweep.shrink));
        }
        if (t->recipe.momentum > 0)
            add_momentum(sweep, row, tile_row(panel_of(t->before.weights, panel), i),
                         tile_row(panel_of(t->pending.weights, panel), i), width);
    }
    memset(t->drift + first, 0, width * sizeof(float));
    if (t->recipe.momentum > 0)
        add_momentum(sweep, t->now.hidden_bias + first, t->before.hidden_bias + first,
                     t->pending.hidden_bias + first, width);
}

static void sweep_strips(Trainer *t, Sweep sweep, Range strips)
{
    for (Range panels = panels_in(strips, t->n_hidden); panels.start < panels.stop; panels.start++)
        sweep_panel(t, sweep, panels.start);
    for (int64_t strip = strips.start; strip < strips.stop; strip++)
        refresh_rounded(t, strip);
}

static void sweep_visible_bias(Trainer *t, Sweep sweep)
{
    if (t->recipe.momentum > 0)
        add_momentum(sweep, t->now.visible_bias, t->before.visible_bias, t->pending.visible_bias,
                     t->n_visible);
}

static void unpack(const Trainer *t, const Packed *from, const Parameters *to)
{
    memcpy(to->hidden_bias, from->hidden_bias, t->n_hidden * sizeof(float));
    memcpy(to->visible_bias, from->visible_bias, t->n_visible * sizeof(float));
    for (int64_t panel = 0; panel < t->n_panels; panel++)
        unpack_panel(from->weights, panel, to->weights);
}

static void export_state(Trainer *t, TrainingState *state)
{
    Sweep sweep = plan_sweep(&t->recipe, t->n_unswept, t->unswept_rate);
    sweep_strips(t, sweep, (Range){0, t->n_strips});
    sweep_visible_bias(t, sweep);
    t->n_unswept = 0;
    t->unswept_rate = 0;

    unpack(t, &t->now, &state->parameters);
    if (t->recipe.momentum > 0)
        unpack(t, &t->pending, &state->pending);
    memcpy(state->hidden_mean, t->hidden_mean, t->n_hidden * sizeof(float));
    for (int64_t chain = 0; chain < state->n_chains && t->recipe.persistent; chain++)
        for (int64_t j = 0; j < t->n_hidden; j++)
            state->chains[chain * t->n_hidden + j] = *state_byte(t, chain, j) >> j % 8 & 1;
    state->n_updates = t->n_updates;
}
