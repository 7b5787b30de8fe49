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

static void set_steps(const Trainer *t, Batch *batch, const int64_t *rows, double rate,
                      const double *row_weights)
{
    float *steps = batch->steps, total = 0, largest = 0;
    for (int64_t r = 0; r < batch->n_data; r++) {
        total += steps[r] =
            (float)(rate / batch->n_whole * (row_weights ? row_weights[rows[r]] : 1));
        largest = MAX(largest, steps[r]);
    }
    for (int64_t r = 0; r < batch->n_chains; r++)
        steps[batch->n_data + r] = t->recipe.persistent ? -total / batch->n_chains : -steps[r];
    batch->summed_steps = total;
    batch->largest_step = MAX(MAX(largest, total / batch->n_chains), 1e-30f);
}

/* Deltas are summed as integers of up to this size. They are rounded at random, so without bias,
 * and with far less noise than the chains bring. */
INLINE int delta_levels(const Batch *batch)
{
    return MAX(254, 32767 / (batch->n_data + batch->n_chains) - 2);
}

/* The size of one level in a strip. */
static float delta_unit(const Trainer *t, const Batch *batch, int64_t strip, const Tile means[2])
{
    float reach = 1; /* of h - lambda */
    if (t->hidden.kind != BINARY) {
        vfloat most = {0};
        for (int j = 0; j < strip_width(t->n_hidden, strip); j += LANES) {
            most = vmax(most, vabs(vload(t->hidden_mean + strip * STRIP + j)));
            for (Side side = DATA; side <= CHAINS; side++)
                for (int64_t r = 0; r < (side == DATA ? batch->n_data : batch->n_chains); r++)
                    most = vmax(most, vabs(vload(tile_row(means[side], r) + j)));
        }
        for (int lane = 0; lane < LANES; lane++)
            reach = MAX(reach, 1 + 2 * most[lane]);
    }
    return batch->largest_step * reach * (1 + t->recipe.sparsity_cost) / delta_levels(batch);
}

static void update_hidden_mean(Trainer *t, const Batch *batch, int64_t panel, Tile means)
{
    float share = batch->n_data / (batch->n_whole + HIDDEN_MEAN_ROWS);
    float factor = batch->summed_steps > 1e-30f ? share / batch->summed_steps : 0;
    float *mean = t->hidden_mean + panel * PANEL;
    WITH_VECTORS(panel_width(t->n_hidden, panel), {
        vfloat sum[PANEL_VECTORS] = {{0}};
        for (int64_t r = 0; r < batch->n_data; r++)
            EACH_VECTOR sum[v] += batch->steps[r] * vload(VECTOR_AT(tile_row(means, r)));
        EACH_VECTOR
        {
            vfloat old = vload(VECTOR_AT(mean));
            vstore(VECTOR_AT(mean), old + factor * (sum[v] - batch->summed_steps * old));
        }
    });
}

/* Turns one side's means into deltas: rounded to `unit`, or floats for Gaussian visible units.
 * Moves the hidden bias and the drift, which nothing reads until the next pass. */
INLINE void take_deltas(Trainer *t, const Workspace *mine, Side side, int64_t panel, Tile means,
                        float unit, Random *random, const int n_vectors)
{
    const Batch *batch = &mine->batch;
    const Recipe *recipe = &t->recipe;
    Range rows = rows_of(batch, side);
    int64_t first = panel * PANEL;
    float *couplings = couplings_of(t, panel), scale = 1 / unit;
    bool rounding = is_discrete(t->visible), adaptive = recipe->memory > 0; /* see sweep.h */
    float cost = side == DATA ? recipe->sparsity_cost : 0, unit_share = 1 + t->offset_squared;
    const float *steps = batch->steps, *overlaps = batch->overlaps;
    vfloat lambda[PANEL_VECTORS], shift[PANEL_VECTORS];
    vfloat drift[PANEL_VECTORS] = {{0}}, bias[PANEL_VECTORS] = {{0}};
    EACH_VECTOR
    {
        vfloat mean = vload(VECTOR_AT(t->hidden_mean + first));
        lambda[v] = recipe->centered ? mean : (vfloat){0};
        /* The sparsity penalty pushes each field of the data toward the target mean. */
        shift[v] = vblend(real_units(first + v * LANES, t->n_hidden),
                          cost * (recipe->sparsity_target - mean) - lambda[v], (vfloat){0});
    }
    for (int64_t r = rows.start; r < rows.stop; r++) {
        float *row = tile_row(means, r - rows.start);
        vfloat delta[PANEL_VECTORS] = {{0}}, coupling = {0};
        EACH_VECTOR
        {
            delta[v] = steps[r] * (vload(VECTOR_AT(row)) + shift[v]);
            drift[v] += delta[v];
            bias[v] += (adaptive ? 1 : unit_share - overlaps[r]) * delta[v];
            coupling += delta[v] * lambda[v];
        }
        couplings[r] = adaptive ? 0 : vsum(coupling);
        if (!rounding) {
            EACH_VECTOR vstore(VECTOR_AT((float *)mine->deltas + r * n_vectors * LANES), delta[v]);
            continue;
        }
        vfloat dither = random_uniform(random) - 0.5f;
        EACH_VECTOR delta[v] = vblend(real_units(first + v * LANES, t->n_hidden),
                                      delta[v] * scale + dither, (vfloat){0});
        vpair *rounded = mine->deltas[r + 1].pairs + panel % 2 * 2;
        EACH_PAIR rounded[p] = to_pair(delta[2 * p], delta[2 * p + 1], 1);
    }
    EACH_VECTOR
    {
        float *to_drift = VECTOR_AT(t->drift + first),
              *to_bias = VECTOR_AT(t->now.hidden_bias + first);
        vstore(to_drift, vload(to_drift) + (recipe->centered ? drift[v] : (vfloat){0}));
        vstore(to_bias, vload(to_bias) + bias[v]);
    }
}

/* Runs the statement with the vectors of a strip's two panels as constants. */
#define WITH_PANELS(width, ...)                                                                    \
    do {                                                                                           \
        if ((width) > PANEL)                                                                       \
            WITH_VECTORS((width)-PANEL, enum {n_first = PANEL_VECTORS, n_second = n_vectors};      \
                         __VA_ARGS__);                                                             \
        else                                                                                       \
            WITH_VECTORS(width, enum {n_first = n_vectors, n_second = 0}; __VA_ARGS__);            \
    } while (0)

/* A strip of weights that is being added to. */
typedef struct {
    float *first, *second; /* its panels */
    FixedRow *rounded;
    vshort largest;
} OpenStrip;

INLINE OpenStrip open_strip(const Trainer *t, int64_t strip, const int n_second)
{
    float *first = panel_of(t->now.weights, 2 * strip).at;
    return (OpenStrip){first, n_second ? first + PANEL * t->n_visible : NULL,
                       rounded_of(t, strip) + 1, t->largest[strip]};
}

INLINE void add_to_panel(float *weights, float unit, const vfloat *sums, vpair *rounded,
                         vshort *largest, const int n_vectors)
{
    vfloat new[PANEL_VECTORS];
    EACH_VECTOR new[v] = vload(VECTOR_AT(weights)) + unit *sums[v];
    EACH_VECTOR vstore(VECTOR_AT(weights), new[v]);
    round_weights(new, rounded, largest, n_vectors);
}

/* The weights of visible unit i += unit * sums, and the rounded copy with them. */
INLINE void add_sums(OpenStrip *to, int64_t i, float unit, const vfloat *sums, const int n_first,
                     const int n_second)
{
    vpair *rounded = to->rounded[i].pairs;
    add_to_panel(to->first + i * n_first * LANES, unit, sums, rounded, &to->largest, n_first);
    if (n_second)
        add_to_panel(to->second + i * n_second * LANES, unit, sums + PANEL_VECTORS, rounded + 2,
                     &to->largest, n_second);
}

INLINE int delta_span(const Batch *batch) { return 32767 / (delta_levels(batch) + 1); }

/* weights += v g' */
INLINE void add_products(Trainer *t, const Workspace *mine, int64_t strip, float unit,
                         const int n_first, const int n_second)
{
    const Batch *batch = &mine->batch;
    const Lists columns = batch->columns;
    const int32_t *touched = batch->touched;
    const FixedRow *deltas = mine->deltas;
    const int span = delta_span(batch);
    OpenStrip weights = open_strip(t, strip, n_second);
    for (int64_t k = 0, n = batch->n_touched; k < n; k++) {
        vfloat sums[2 * PANEL_VECTORS];
        sum_list(columns, k, deltas, span, sums, n_first + n_second);
        add_sums(&weights, touched[k], unit, sums, n_first, n_second);
    }
    t->largest[strip] = weights.largest;
}

/* Turns a strip's means into deltas, and returns their unit. Moves all but the weights, unless the
 * visible units are Gaussian: their deltas are floats, which last for one panel. */
static float read_means(Trainer *t, const Workspace *mine, int64_t strip, const Tile means[2],
                        int64_t step)
{
    Random random = unit_streams(t->recipe.key, UINT32_MAX, strip * STRIP, step);
    float unit = delta_unit(t, &mine->batch, strip, means);
    for (Range panels = strip_panels(t, strip); panels.start < panels.stop; panels.start++) {
        int64_t panel = panels.start, column = panel % 2 * PANEL;
        update_hidden_mean(t, &mine->batch, panel, tile_from(means[DATA], 0, column));
        for (Side side = DATA; side <= CHAINS; side++)
            WITH_VECTORS(panel_width(t->n_hidden, panel),
                         take_deltas(t, mine, side, panel, tile_from(means[side], 0, column), unit,
                                     &random, n_vectors));
        if (!is_discrete(t->visible)) {
            Operand columns = transposed(&mine->batch.values, NULL);
            Tile weights = panel_of(t->now.weights, panel);
            multiply(&columns, 0, t->n_visible, (Tile){(float *)mine->deltas, weights.stride},
                     weights, weights);
        }
    }
    return unit;
}

static void update_strip(Trainer *t, const Workspace *mine, int64_t strip, const Tile means[2],
                         int64_t step)
{
    float unit = read_means(t, mine, strip, means, step);
    if (is_discrete(t->visible))
        WITH_PANELS(strip_width(t->n_hidden, strip),
                    add_products(t, mine, strip, unit, n_first, n_second));
    else
        refresh_rounded(t, strip);
}

static void update_visible_bias(Trainer *t, Workspace *mine)
{
    const Batch *batch = &mine->batch;
    int64_t n_rows = batch->n_data + batch->n_chains;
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
    if (is_discrete(t->visible))
        add_bits(batch->states, n_rows, factors, t->n_visible, step);
    else
        for (int64_t r = 0; r < n_rows; r++)
            add_row(&batch->values, r, factors[r], step);
    for (int64_t i = 0; i < t->n_visible; i++)
        t->now.visible_bias[i] += step[i];
}
