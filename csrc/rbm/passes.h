/* The upward and downward passes of training. */
#pragma once

#include "rbm/trainer.h"

/* Lists the rows from `first` on, and finds their overlaps. */
static void prepare_states(const Trainer *t, Batch *batch, Lists lists, int64_t first, int64_t n)
{
    Bits states = bits_from(batch->states, first);
    list_rows(lists, states, n, t->n_visible);
    for (int64_t r = 0; r < n && t->recipe.centered; r++)
        batch->overlaps[first + r] =
            dot_bits(bits_from(states, r).at, t->visible_offset, t->n_visible);
}

/* Shuffled rows of bits or codes are short and far apart. Loads that nothing waits for fetch them
 * all at once, and more surely than prefetches do. */
static void touch_rows(const RowSource *data, const int64_t *rows, int64_t n_rows)
{
    for (int64_t r = 0; r < n_rows && (data->bits.at || data->one_hot); r++) {
        int64_t n = data->bits.stride;
        const volatile char *row = data->bits.at ? (const char *)bits_from(data->bits, rows[r]).at
                                                 : row_bytes(data->rows, rows[r], &n);
        (void)row[0], (void)row[n / 2], (void)row[n - 1];
    }
}

static void load_data(const Trainer *t, Workspace *mine, const int64_t *rows, int64_t n_rows,
                      int64_t step)
{
    Batch *batch = &mine->batch;
    batch->n_data = n_rows;
    batch->n_chains = t->recipe.persistent ? t->n_chains : n_rows;
    if (has_binary_data(t)) {
        touch_rows(t->data, rows, n_rows);
        for (int64_t r = 0; r < n_rows; r++) {
            if (r + 4 < n_rows && !t->data->bits.at)
                prefetch_row(t->data->rows, rows[r + 4]);
            read_bits(t->data, rows[r], bits_from(batch->states, r).at);
        }
        prepare_states(t, batch, batch->data_lists, 0, n_rows);
        return;
    }
    Operand *x = &batch->values;
    Random random = unit_streams(t->recipe.key, UINT32_MAX - 1, 0, step);
    bool grey = is_discrete(t->visible);
    start_filling(x, n_rows, grey && is_listed(t->data), false);
    for (int64_t r = 0; r < n_rows; r++) {
        float *values = x->sparse ? x->row : x->values + r * x->row_stride;
        if (r + 2 < n_rows)
            prefetch_row(t->data->rows, rows[r + 2]);
        read_source_row(t->data, rows[r], x->wide_row, values);
        if (x->sparse)
            list_row(x, r, values);
        batch->overlaps[r] =
            dot_states((States){.values = {values, 0}}, 0, t->n_visible, t->visible_offset);
        for (int64_t first = 0; first < t->n_visible && grey; first += PANEL) {
            uint64_t word = 0;
            for (int64_t i = first; i < MIN(first + PANEL, t->n_visible); i += LANES)
                word |= (uint64_t)draw_from_mean(vload(values + i), &random) << (i - first);
            store_states(batch->states, r, first / PANEL, word);
        }
    }
}

static void load_chains(const Trainer *t, Batch *batch)
{
    States chains = t->visible_states;
    if (chains.bits.at) {
        memcpy(bits_from(batch->states, batch->n_data).at, chains.bits.at,
               batch->n_chains * chains.bits.stride);
        prepare_states(t, batch, batch->chain_lists, batch->n_data, batch->n_chains);
        return;
    }
    Operand *x = &batch->values;
    x->n_rows = batch->n_data + batch->n_chains;
    memcpy(x->values + batch->n_data * x->row_stride, chains.values.at,
           batch->n_chains * chains.values.stride * sizeof(float));
    for (int64_t r = batch->n_data; r < x->n_rows; r++)
        batch->overlaps[r] = dot_row(x, r, t->visible_offset);
}

typedef enum { DATA, CHAINS } Side;

INLINE Range rows_of(const Batch *batch, Side side)
{
    return side == DATA ? (Range){0, batch->n_data}
                        : (Range){batch->n_data, batch->n_data + batch->n_chains};
}

static void draw_from_means(const Trainer *t, Tile means, int64_t n_rows, int64_t strip,
                            Random random)
{
    const Slab *slab = slab_of(t, strip);
    Bits states = slab->states.bits;
    for (Range panels = strip_panels(t, strip); panels.start < panels.stop; panels.start++) {
        int64_t panel = panels.start, in_slab = panel - 2 * slab->strips.start;
        WITH_VECTORS(
            panel_width(t->n_hidden, panel), for (int64_t r = 0; r < n_rows; r++) {
                const float *row = tile_row(means, r) + panel % 2 * PANEL;
                uint64_t word = 0;
                EACH_VECTOR word |= (uint64_t)draw_from_mean(vload(VECTOR_AT(row)), &random)
                                    << (v * LANES);
                store_states(states, r, in_slab, word);
            });
    }
}

enum { NO_DRAW = -1 };

/* The hidden means of one strip. Unless `step` is NO_DRAW, the chains draw their states too. */
static void upward(const Trainer *t, const Batch *batch, Side side, int64_t strip, Tile means,
                   int64_t step)
{
    Range rows = rows_of(batch, side);
    int64_t first = strip * STRIP, n_rows = rows.stop - rows.start;
    int width = strip_width(t->n_hidden, strip);
    Tile bias = {t->now.hidden_bias + first, 0};
    if (side == CHAINS ? is_discrete(t->visible) : has_binary_data(t))
        multiply_fixed(side == DATA ? batch->data_lists : batch->chain_lists, 0, n_rows,
                       rounded_of(t, strip), safe_span(t->largest[strip]), width, bias, means);
    else
        for (int j = 0; j < width; j += PANEL)
            multiply(&batch->values, rows.start, n_rows,
                     panel_of(t->now.weights, (first + j) / PANEL), tile_from(bias, 0, j),
                     tile_from(means, 0, j));
    const Slab *slab = slab_of(t, strip);
    const float *overlaps = batch->overlaps + rows.start;
    Random random = step == NO_DRAW ? (Random){0} : unit_streams(t->recipe.key, 0, first, step);
    WITH_KIND(
        t->hidden, for (int j = 0; j < width; j += LANES) {
            vfloat drift = vload(t->drift + first + j);
            uint32_t units = real_units(first + j, t->n_hidden);
            for (int64_t r = 0; r < n_rows; r++) {
                vfloat field = vload(tile_row(means, r) + j) - overlaps[r] * drift;
                vstore(tile_row(means, r) + j, vblend(units, unit_mean(kind, field), (vfloat){0}));
                if (kind != BINARY && step != NO_DRAW)
                    vstore(tile_row(slab->states.values, r) + first + j -
                               slab->strips.start * STRIP,
                           draw_continuous(kind, field, &random));
            }
        });
    if (t->hidden.kind == BINARY && step != NO_DRAW)
        draw_from_means(t, means, n_rows, strip, random);
}

/* A slab's share of drift . h rides at the end of a chain's fields. */
INLINE float *drift_share(const Slab *slab, int64_t chain)
{
    return tile_row(slab->fields, chain + 1) - 1;
}

static void down_from_bits(const Trainer *t, Workspace *mine, const Slab *slab, int64_t n_chains,
                           int64_t visible_strip)
{
    int64_t first = visible_strip * STRIP;
    int width = strip_width(t->n_visible, visible_strip);
    vshort largest = {0};
    for (int64_t strip = slab->strips.start; strip < slab->strips.stop; strip++) {
        largest = larger(largest, t->largest[strip]);
        transpose_fixed(rounded_of(t, strip) + 1 + first, width, strip_width(t->n_hidden, strip),
                        mine->transposed + 1 + (strip - slab->strips.start) * STRIP);
    }
    multiply_fixed(mine->hidden, 0, n_chains, mine->transposed, safe_span(largest), width, NO_START,
                   tile_from(slab->fields, 0, first));
}

static void down_from_values(const Trainer *t, Workspace *mine, const Slab *slab, Range chains,
                             int64_t visible_strip)
{
    Operand hidden = dense_operand(tile_from(slab->states.values, chains.start, 0),
                                   chains.stop - chains.start, slab->n_units);
    Range own = panels_in(slab->strips, t->n_hidden);
    Range panels = panels_in((Range){visible_strip, visible_strip + 1}, t->n_visible);
    for (int64_t first = panels.start * PANEL; first < panels.stop * PANEL; first += PANEL) {
        Tile weights = {(float *)mine->transposed, panel_width(t->n_visible, first / PANEL)};
        for (int64_t panel = own.start; panel < own.stop; panel++)
            transpose(tile_from(panel_of(t->now.weights, panel), first, 0),
                      MIN(PANEL, t->n_visible - first), panel_width(t->n_hidden, panel),
                      tile_from(weights, (panel - own.start) * PANEL, 0));
        multiply(&hidden, 0, hidden.n_rows, weights, NO_START, tile_from(slab->fields, 0, first));
    }
}

/* Each slab's part of the visible fields. The weights change with every batch, so transposing a
 * cache-sized piece just before its use beats keeping a second copy up to date. */
static void downward(const Trainer *t, Workspace *mine, Range chains)
{
    int64_t n_strips = count_strips(t->n_visible), n_chains = chains.stop - chains.start;
    Range share = share_in(&mine->team, t->n_slabs * n_strips);
    bool binary = t->hidden.kind == BINARY;
    for (int64_t task = share.start; task < share.stop; task++) {
        const Slab *slab = &t->slabs[task / n_strips];
        int64_t strip = task % n_strips;
        if (binary && (task == share.start || strip == 0))
            list_rows(mine->hidden, bits_from(slab->states.bits, chains.start), n_chains,
                      slab->n_units);
        if (binary)
            down_from_bits(t, mine, slab, n_chains, strip);
        else
            down_from_values(t, mine, slab, chains, strip);
        for (int64_t chain = 0; chain < n_chains && strip == 0; chain++)
            *drift_share(slab, chain) =
                dot_states(states_from(slab->states, chains.start + chain), 0, slab->n_units,
                           t->drift + slab->strips.start * STRIP);
    }
}

/* Sets a chain to a row of the batch, which is chosen by its weight. Without restarts, chains that
 * are stuck in the wrong shares of separate clusters push the same way at every update. */
static void restart(const Trainer *t, const Batch *batch, int64_t chain, float uniform)
{
    int64_t r = 0;
    for (float left = batch->summed_steps * uniform;
         r + 1 < batch->n_data && (left -= batch->steps[r]) > 0;)
        r++;
    States to = states_from(t->visible_states, chain);
    if (to.bits.at)
        memcpy(to.bits.at, bits_from(batch->states, r).at, to.bits.stride);
    else
        memcpy(to.values.at, batch->values.values + r * batch->values.row_stride,
               t->n_visible * sizeof(float));
}

/* The slabs' parts of a chain's visible fields, put together. */
INLINE void join_fields(const Trainer *t, int64_t r, float *fields)
{
    const float *bias = t->now.visible_bias, *offset = t->visible_offset;
    const int64_t n_visible = t->n_visible;
    /* With one slab, both of these are that slab, and each counts half. */
    const Slab *one = &t->slabs[0], *other = &t->slabs[t->n_slabs - 1];
    const float *part = tile_row(one->fields, r), *rest = tile_row(other->fields, r);
    const float weight = 0.5f * t->n_slabs;
    const float drift = weight * (*drift_share(one, r) + *drift_share(other, r));
    for (int64_t i = 0, stride = one->fields.stride; i < n_visible; i += LANES) {
        /* Half of the fields come from another core's cache. */
        __builtin_prefetch(part + i + stride);
        __builtin_prefetch(rest + i + stride);
        vstore(fields + i, vload(bias + i) + weight * (vload(part + i) + vload(rest + i)) -
                               drift * vload(offset + i));
    }
}

static void sample_visible(const Trainer *t, Workspace *mine, Range chains, int64_t step,
                           double chance)
{
    const int64_t size = chains_in_group(t), n_chains = chains.stop - chains.start;
    const Tile fields = {mine->field_room, padded(t->n_visible)};
    for (Range groups = share_in(&mine->team, CEIL_DIV(n_chains, size));
         groups.start < groups.stop;) {
        int64_t first = size * groups.start++, n = MIN(size, n_chains - first);
        int64_t chain = chains.start + first;
        Random random = unit_streams(t->recipe.key, chain + 1, 0, step);
        uint32_t restarting = vless(random_uniform(&random), vsplat((float)chance));
        vfloat choices = random_uniform(&random);
        for (int64_t r = 0; r < n; r++)
            join_fields(t, first + r, tile_row(fields, r));
        draw_units(t->visible, fields, n, 0, t->n_visible, random,
                   states_from(t->visible_states, chain));
        for (int64_t r = 0; r < n && restarting >> r; r++)
            if (restarting >> r & 1)
                restart(t, &mine->batch, chain + r, choices[r]);
    }
}
