/* Penalties and momentum touch every weight, so they wait for a sweep that comes once in about
 * SWEEP_ROWS rows, and then catch up on all the updates since the last.
 *
 * Adam sweeps after every update. That update takes a step of rate 1, which the sweep reads as the
 * gradient and takes back. Adam works on the biases of the centred units, so its step of the
 * weights spills into the plain biases afterwards. */
#pragma once

#include <math.h>

#include "rbm/trainer.h"

enum { SWEEP_ROWS = 100 };

typedef struct {
    float shrink, cut; /* what the L2 penalty leaves of a weight, and what the L1 penalty takes */
    float gain;        /* what a step adds to the pending part: m + m^2 + ... */
    float release;     /* the share of the pending part that is due */
    float rate;        /* Adam's, corrected for the start of its means at 0 */
} Sweep;

INLINE bool sweep_is_due(const Trainer *t, int64_t n_unswept)
{
    const Recipe *recipe = &t->recipe;
    return recipe->memory > 0 ||
           ((recipe->momentum > 0 || recipe->weight_decay > 0 || recipe->l1 > 0) &&
            n_unswept * t->largest_batch >= SWEEP_ROWS);
}

static Sweep plan_sweep(const Recipe *recipe, int64_t n_unswept, double summed_rate,
                        int64_t n_updates)
{
    float m = recipe->momentum;
    if (recipe->memory > 0)
        return (Sweep){.rate = (float)(summed_rate * sqrt(1 - pow(recipe->memory, n_updates)) /
                                       (1 - pow(m, n_updates)))};
    return (Sweep){.shrink = (float)(1 / (1 + recipe->weight_decay * summed_rate)),
                   .cut = (float)(recipe->l1 * summed_rate),
                   .gain = m / (1 - m),
                   .release = 1 - powf(m, (float)n_unswept)};
}

/* Numbers that only ever decay would end as subnormal ones, which are slow. */
INLINE vfloat flushed(vfloat x) { return vblend(vless(vabs(x), vsplat(1e-20f)), (vfloat){0}, x); }

/* With a sweep after every update, this is Nesterov's momentum. */
INLINE vfloat add_momentum(Sweep sweep, vfloat x, vfloat before, float *pending)
{
    vfloat owed = vload(pending) + sweep.gain * (x - before);
    vstore(pending, flushed(owed - sweep.release * owed));
    return x + sweep.release * owed;
}

INLINE vfloat adam_step(const Recipe *recipe, vfloat gradient, float *means, float *squares)
{
    vfloat mean = gradient + recipe->momentum * (vload(means) - gradient);
    vfloat square = gradient * gradient + 1e-12f; /* floats tell no smaller gradients apart */
    square += recipe->memory * (vload(squares) - square);
    vstore(means, flushed(mean));
    vstore(squares, square);
    return mean / vsqrt(square);
}

/* Sweeps a vector of parameters, which lies at the same offset in each of the trainer's copies.
 * Returns Adam's step. */
INLINE vfloat sweep_vector(const Trainer *t, Sweep sweep, const float *parameters, bool penalized)
{
    const Recipe *recipe = &t->recipe;
    int64_t at = parameters - t->now.all;
    vfloat x = vload(parameters), step = {0};
    if (recipe->memory > 0) {
        vfloat old = vload(t->before.all + at), gradient = x - old;
        if (penalized)
            gradient -= recipe->weight_decay * old + recipe->l1 * clipped(old * 1e4f, 1);
        step = sweep.rate * adam_step(recipe, gradient, t->pending.all + at, t->squares.all + at);
        x = old + step;
    } else {
        if (penalized)
            x = flushed((x - clipped(x, sweep.cut)) * sweep.shrink);
        if (recipe->momentum > 0)
            x = add_momentum(sweep, x, vload(t->before.all + at), t->pending.all + at);
    }
    vstore(t->now.all + at, x);
    if (t->before.all)
        vstore(t->before.all + at, x);
    return step;
}

static void sweep_panel(Trainer *shared, Sweep sweep, int64_t panel)
{
    const Trainer copy = *shared, *t = &copy; /* which no store can alias */
    Tile weights = panel_of(t->now.weights, panel);
    int64_t first = panel * PANEL;
    bool spilling = t->recipe.memory > 0 && t->recipe.centered;
    WITH_VECTORS(weights.stride, {
        vfloat spill[PANEL_VECTORS] = {{0}};
        for (int64_t i = 0; i < t->n_visible; i++) {
            float *row = tile_row(weights, i), offset = t->visible_offset[i];
            vfloat across = {0};
            EACH_VECTOR
            {
                vfloat drift = vload(VECTOR_AT(t->drift + first));
                vstore(VECTOR_AT(row), vload(VECTOR_AT(row)) - offset * drift);
                vfloat step = sweep_vector(t, sweep, VECTOR_AT(row), true);
                spill[v] += offset * step;
                across += step * vload(VECTOR_AT(t->hidden_mean + first));
            }
            if (spilling)
                t->spills[panel * t->n_visible + i] = vsum(across);
        }
        EACH_VECTOR
        {
            float *bias = VECTOR_AT(t->now.hidden_bias + first);
            vstore(VECTOR_AT(t->drift + first), (vfloat){0});
            sweep_vector(t, sweep, bias, false);
            if (spilling) {
                vstore(bias, vload(bias) - spill[v]);
                vstore(VECTOR_AT(t->before.hidden_bias + first), vload(bias));
            }
        }
    });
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
    float *bias = t->now.visible_bias;
    for (int64_t i = 0; i < t->n_visible; i += LANES)
        sweep_vector(t, sweep, bias + i, false);
    for (int64_t panel = 0; panel < t->n_panels && t->recipe.memory > 0; panel++)
        for (int64_t i = 0; i < t->n_visible; i++)
            t->before.visible_bias[i] = bias[i] -= t->spills[panel * t->n_visible + i];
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
    if (t->n_unswept) {
        Sweep sweep = plan_sweep(&t->recipe, t->n_unswept, t->unswept_rate, t->n_updates);
        sweep_strips(t, sweep, (Range){0, t->n_strips});
        sweep_visible_bias(t, sweep);
    }
    t->n_unswept = 0;
    t->unswept_rate = 0;

    unpack(t, &t->now, &state->parameters);
    if (has_momentum(&t->recipe))
        unpack(t, &t->pending, &state->pending);
    if (t->recipe.memory > 0)
        unpack(t, &t->squares, &state->squares);
    memcpy(state->hidden_mean, t->hidden_mean, t->n_hidden * sizeof(float));
    copy_chains(t, state->chains, MIN(t->n_chains, state->n_chains), true);
    state->n_updates = t->n_updates;
}
