/* The centred gradient (Melchior, Fischer and Wiskott 2016).
 *
 * Give each data row the step s = +rate / n_rows and each chain s = -rate / n_chains, so that the
 * steps sum to 0. With the offsets mu (the visible mean) and lambda (the hidden mean), and the
 * delta g = s (h - lambda) of a row whose hidden means are h, an update is
 *
 *     weights      += sum of (v - mu) g'
 *     hidden bias  += sum of (1 - (v - mu) . mu) g
 *     visible bias += sum of (s - g . lambda) (v - mu)
 *
 * Of the first line only v g' is added at once, which is as sparse as v. */
#pragma once

#include "rbm/passes.h"

#define HIDDEN_MEAN_ROWS 1000.0f /* the memory of the running hidden mean */
enum { FEW_ROWS = 24 }; /* up to here, transposing lists of reals costs more than it saves */

static void set_steps(const Trainer *t, Batch *batch, const int64_t *rows, double rate,
                      const double *row_weights)
{
    float *steps = batch->steps, total = 0, largest = 0;
    for (int64_t r = 0; r < batch->n_data; r++) {
        total += steps[r] = (float)(rate / batch->n_data * (row_weights ? row_weights[rows[r]] : 1));
        largest = MAX(largest, steps[r]);
    }
    for (int64_t r = 0; r < batch->n_chains; r++)
        steps[batch->n_data + r] = t->recipe.persistent ? -total / batch->n_chains : -steps[r];
    batch->summed_steps = total;
    batch->largest_step = MAX(MAX(largest, total / batch->n_chains), 1e-30f);
}

/* Deltas are summed as integers of up to this size. They are rounded at random, so without bias,
 * and with far less noise than the chains bring. */
INLINE float delta_levels(const Batch *batch)
{
    return MAX(254, 32767 / (batch->n_data + batch->n_chains) - 2);
}

INLINE float delta_unit(const Trainer *t, const Batch *batch)
{
    return batch->largest_step * (1 + t->recipe.sparsity_cost) / delta_levels(batch);
}

INLINE FixedRow *deltas_of(const Workspace *mine, int64_t slot)
{
    const Batch *batch = &mine->batch;
    return mine->deltas + slot * (batch->n_data + batch->n_chains - batch->first_binary + 1);
}

INLINE bool is_scattered(const Operand *data) { return data->sparse && data->n_rows <= FEW_ROWS; }

static void list_batch_columns(const Trainer *t, Workspace *mine)
{
    Batch *batch = &mine->batch;
    if (batch->first_binary && !is_scattered(&batch->data))
        batch->data_columns = transposed(&batch->data, &mine->columns_room);
    /* Real-valued rows may change any weight, so then all are rounded again. */
    batch->n_touched = list_columns(batch->columns, batch->states,
                                    batch->n_data + batch->n_chains - batch->first_binary,
                                    t->n_visible, batch->first_binary, mine->bits_room, batch->touched);
}

static void update_hidden_mean(Trainer *t, const Batch *batch, int64_t panel, Tile means)
{
    float share = batch->n_data / (batch->n_data + HIDDEN_MEAN_ROWS);
    float factor = batch->summed_steps > 1e-30f ? share / batch->summed_steps : 0;
    float *mean = t->hidden_mean + panel * PANEL;
    WITH_VECTORS(means.stride, {
        vfloat sum[PANEL_VECTORS] = {{0}};
        for (int64_t r = 0; r < batch->n_data; r++)
            EACH_VECTOR sum[v] += batch->steps[r] * vload(VECTOR_AT(tile_row(means, r)));
        EACH_VECTOR {
            vfloat old = vload(VECTOR_AT(mean));
            vstore(VECTOR_AT(mean), old + factor * (sum[v] - batch->summed_steps * old));
        }
    });
}

/* Turns one side's means into deltas: in place for real-valued rows, else rounded into `rounded`.
 * Moves the hidden bias and the drift, which nothing reads until the next pass. */
INLINE void take_deltas(Trainer *t, const Batch *batch, Side side, int64_t panel, Tile means,
                        FixedRow *rounded, Random *random, const int n_vectors)
{
    const Recipe *recipe = &t->recipe;
    Range rows = rows_of(batch, side);
    int64_t first = panel * PANEL, first_binary = batch->first_binary;
    float *couplings = couplings_of(t, panel), scale = 1 / delta_unit(t, batch);
    float cost = side == DATA ? recipe->sparsity_cost : 0, unit_share = 1 + t->offset_squared;
    const float *steps = batch->steps, *overlaps = batch->overlaps;
    vfloat lambda[PANEL_VECTORS], shift[PANEL_VECTORS];
    vfloat drift[PANEL_VECTORS] = {{0}}, bias[PANEL_VECTORS] = {{0}};
    EACH_VECTOR {
        vfloat mean = vload(VECTOR_AT(t->hidden_mean + first));
        lambda[v] = recipe->centered ? mean : (vfloat){0};
        /* The sparsity penalty pushes each field of the data toward the target mean. */
        shift[v] = vblend(real_units(first + v * LANES, t->n_hidden),
                          cost * (recipe->sparsity_target - mean) - lambda[v], (vfloat){0});
    }
    for (int64_t r = rows.start; r < rows.stop; r++) {
        float *row = tile_row(means, r - rows.start);
        vfloat delta[PANEL_VECTORS] = {{0}}, coupling = {0};
        EACH_VECTOR {
            delta[v] = steps[r] * (vload(VECTOR_AT(row)) + shift[v]);
            drift[v] += delta[v];
            bias[v] += (unit_share - overlaps[r]) * delta[v];
            coupling += delta[v] * lambda[v];
        }
        couplings[r] = vsum(coupling);
        if (r < first_binary) {
            EACH_VECTOR vstore(VECTOR_AT(row), delta[v]);
            continue;
        }
        vfloat dither = random_uniform(random) - 0.5f;
        EACH_VECTOR delta[v] = vblend(real_units(first + v * LANES, t->n_hidden),
                                      delta[v] * scale + dither, (vfloat){0});
        rounded[r - first_binary + 1] = to_fixed(delta);
    }
    EACH_VECTOR {
        float *to_drift = VECTOR_AT(t->drift + first), *to_bias = VECTOR_AT(t->now.hidden_bias + first);
        vstore(to_drift, vload(to_drift) + (recipe->centered ? drift[v] : (vfloat){0}));
        vstore(to_bias, vload(to_bias) + bias[v]);
    }
}

/* All of a panel's update but the products with binary rows, whose deltas are left in `rounded`. */
static void update_panel(Trainer *t, const Batch *batch, int64_t panel, const Tile means[2],
                         FixedRow *rounded, int64_t step)
{
    Random random = panel_streams(t->recipe.key, UINT32_MAX, panel, step);
    update_hidden_mean(t, batch, panel, means[DATA]);
    rounded[0] = (FixedRow){0};
    for (Side side = DATA; side <= CHAINS; side++)
        WITH_VECTORS(means[side].stride,
                     take_deltas(t, batch, side, panel, means[side], rounded, &random, n_vectors));
    Tile weights = panel_of(t->now.weights, panel);
    if (batch->first_binary && is_scattered(&batch->data))
        scatter(&batch->data, means[DATA], weights);
    else if (batch->first_binary)
        multiply(&batch->data_columns, 0, t->n_visible, means[DATA], weights, weights);
}

/* weights += v g' for the binary rows, and the rounded copy with it. */
static void add_outer_products(Trainer *t, const Workspace *mine, Range panels)
{
    enum { AHEAD = 4 };
    const Batch batch = mine->batch;
    float unit = delta_unit(t, &batch);
    int span = safe_span(delta_levels(&batch));
    for (int64_t panel = panels.start; panel < panels.stop; panel++) {
        Tile weights = panel_of(t->now.weights, panel);
        FixedRow *rounded = rounded_of(t, panel) + 1;
        const FixedRow *deltas = deltas_of(mine, panel - panels.start);
        vfloat largest = t->largest[panel];
        WITH_VECTORS(weights.stride, for (int64_t k = 0; k < batch.n_touched; k++) {
            float *row = weights.at + batch.touched[k] * (int64_t)(n_vectors * LANES);
            float *next = tile_row(weights, batch.touched[MIN(k + AHEAD, batch.n_touched - 1)]);
            EACH_VECTOR __builtin_prefetch(VECTOR_AT(next), 1);
            vfloat sums[PANEL_VECTORS];
            sum_list(batch.columns, k, deltas, span, sums);
            EACH_VECTOR vstore(VECTOR_AT(row), vload(VECTOR_AT(row)) + unit * sums[v]);
            rounded[batch.touched[k]] = round_weights(row, &largest, n_vectors);
        });
        t->largest[panel] = largest;
    }
}

static void update_visible_bias(Trainer *t, Workspace *mine)
{
    const Batch *batch = &mine->batch;
    int64_t n_rows = batch->n_data + batch->n_chains, first_binary = batch->first_binary;
    float *factors = mine->factors, *step = mine->row_room, total = 0;
    for (int64_t r = 0; r < n_rows; r++) {
        float coupling = 0;
        for (int64_t panel = 0; panel < t->n_panels; panel++)
            coupling += couplings_of(t, panel)[r];
        factors[r] = batch->steps[r] - coupling;
        total += coupling;
    }
    /* The step is summed apart: many small additions to the bias itself would each be rounded. */
    for (int64_t i = 0; i < t->n_visible; i++)
        step[i] = total * t->visible_offset[i];
    for (int64_t r = 0; r < first_binary; r++)
        add_row(&batch->data, r, factors[r], step);
    add_bits(batch->states, n_rows - first_binary, factors + first_binary, t->n_visible, step);
    for (int64_t i = 0; i < t->n_visible; i++)
        t->now.visible_bias[i] += step[i];
}
