/* The upward and downward passes of training. */
#pragma once

#include "rbm/trainer.h"

/* Lists the binary rows from `first` on, and finds their overlaps. */
static void prepare_states(const Trainer *t, Batch *batch, Lists lists, int64_t first, int64_t n)
{
    Bits states = bits_from(batch->states, first - batch->first_binary);
    list_rows(lists, states, n, t->n_visible);
    for (int64_t r = 0; r < n && t->recipe.centered; r++)
        batch->overlaps[first + r] = dot_bits(bits_from(states, r).at, t->visible_offset, t->n_visible);
}

static void load_data(const Trainer *t, Workspace *mine, const int64_t *rows, int64_t n_rows)
{
    Batch *batch = &mine->batch;
    batch->n_data = n_rows;
    batch->n_chains = t->recipe.persistent ? t->n_chains : n_rows;
    batch->first_binary = t->data->binary ? 0 : n_rows;
    if (t->data->binary) {
        for (int64_t r = 0; r < n_rows; r++)
            read_bits(t->data, rows[r], mine->row_room, bits_from(batch->states, r).at);
        prepare_states(t, batch, batch->data_lists, 0, n_rows);
        return;
    }
    load_rows(&batch->data, t->data, rows, 0, n_rows);
    for (int64_t r = 0; r < n_rows; r++)
        batch->overlaps[r] = dot_row(&batch->data, r, t->visible_offset);
}

static void load_chains(const Trainer *t, Batch *batch)
{
    memcpy(bits_from(batch->states, batch->n_data - batch->first_binary).at, t->visible.at,
           batch->n_chains * t->visible.stride);
    prepare_states(t, batch, batch->chain_lists, batch->n_data, batch->n_chains);
}

typedef enum { DATA, CHAINS } Side;

INLINE Range rows_of(const Batch *batch, Side side)
{
    return side == DATA ? (Range){0, batch->n_data}
                        : (Range){batch->n_data, batch->n_data + batch->n_chains};
}

/* The hidden means of one panel. */
static void upward(const Trainer *t, const Batch *batch, Side side, int64_t panel, Tile means)
{
    Range rows = rows_of(batch, side);
    int64_t first = panel * PANEL, n_rows = rows.stop - rows.start;
    Tile weights = panel_of(t->now.weights, panel), bias = {t->now.hidden_bias + first, 0};
    if (rows.start < batch->first_binary)
        multiply(&batch->data, 0, n_rows, weights, bias, means);
    else
        multiply_fixed(side == DATA ? batch->data_lists : batch->chain_lists, 0, n_rows,
                       rounded_of(t, panel), largest_lane(t->largest[panel]), (int)weights.stride,
                       bias, means);
    const float *overlaps = batch->overlaps + rows.start;
    for (int64_t j = 0; j < weights.stride; j += LANES) {
        vfloat drift = vload(t->drift + first + j);
        uint32_t units = real_units(first + j, t->n_hidden);
        for (int64_t r = 0; r < n_rows; r++) {
            vfloat field = vload(tile_row(means, r) + j) - overlaps[r] * drift;
            vstore(tile_row(means, r) + j, vblend(units, binary_mean(field), (vfloat){0}));
        }
    }
}

static void sample_hidden(const Trainer *t, Tile means, int64_t n_rows, int64_t panel, int64_t step)
{
    const Slab *slab = slab_of(t, panel);
    Bits states = slab->states;
    Random random = panel_streams(t->recipe.key, 0, panel, step);
    WITH_VECTORS(means.stride, for (int64_t r = 0; r < n_rows; r++) {
        uint64_t word = 0;
        EACH_VECTOR word |= (uint64_t)draw_from_mean(vload(VECTOR_AT(tile_row(means, r))), &random)
                            << (v * LANES);
        store_states(states, r, panel - slab->panels.start, word);
    });
}

/* Each slab's part of the visible fields. The weights change with every batch, so transposing a
 * cache-sized piece just before its use beats keeping a second copy up to date. */
static void downward(const Trainer *t, Workspace *mine, int64_t n_chains)
{
    int64_t n_panels = count_panels(t->n_visible);
    Range share = my_share(t->n_slabs * n_panels);
    float largest = 0;
    for (int64_t task = share.start; task < share.stop; task++) {
        const Slab *slab = &t->slabs[task / n_panels];
        int64_t first = task % n_panels * PANEL;
        int width = panel_width(t->n_visible, task % n_panels);
        if (task == share.start || first == 0) {
            list_rows(mine->hidden, slab->states, n_chains, slab->n_units);
            for (int64_t panel = slab->panels.start; panel < slab->panels.stop; panel++)
                largest = MAX(largest, largest_lane(t->largest[panel]));
        }
        for (int64_t panel = slab->panels.start; panel < slab->panels.stop; panel++)
            transpose_fixed(rounded_of(t, panel) + 1 + first, width, panel_width(t->n_hidden, panel),
                            mine->transposed + 1 + (panel - slab->panels.start) * PANEL);
        multiply_fixed(mine->hidden, 0, n_chains, mine->transposed, largest, width, NO_START,
                       tile_from(slab->fields, 0, first));
        /* The slab's share of drift . h rides in the first lane past the fields. */
        for (int64_t chain = 0; chain < n_chains && first == 0; chain++)
            tile_row(slab->fields, chain)[padded(t->n_visible)] =
                dot_bits(bits_from(slab->states, chain).at, t->drift + slab->panels.start * PANEL,
                         slab->n_units);
    }
}

static void sample_visible(const Trainer *t, int64_t n_chains, int64_t step)
{
    Range share = my_share(n_chains);
    const float *bias = t->now.visible_bias, *offset = t->visible_offset;
    int64_t n_visible = t->n_visible;
    for (int64_t chain = share.start; chain < share.stop; chain++) {
        Random random = open_streams(t->recipe.key, (uint64_t)(chain + 1) << 32, step);
        /* With one slab, both of these are that slab, and each counts half. */
        const float *part = tile_row(t->slabs[0].fields, chain);
        const float *other = tile_row(t->slabs[t->n_slabs - 1].fields, chain);
        float weight = 0.5f * t->n_slabs;
        float drift = weight * (part[padded(n_visible)] + other[padded(n_visible)]);
        uint8_t *states = bits_from(t->visible, chain).at;
        for (int64_t first = 0; first < n_visible; first += 64) {
            int64_t n = MIN(64, n_visible - first);
            uint64_t word = 0;
            for (int64_t i = first; i < first + n; i += LANES) {
                vfloat field = vload(bias + i) + weight * (vload(part + i) + vload(other + i)) -
                               drift * vload(offset + i);
                word |= (uint64_t)draw_from_field(field, &random) << (i - first);
            }
            word &= ~(uint64_t)0 >> (64 - n);
            memcpy(states + first / 8, &word, 8);
        }
    }
}
