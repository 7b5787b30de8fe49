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

static void load_data(const Trainer *t, Workspace *mine, const int64_t *rows, int64_t n_rows,
                      int64_t step)
{
    Batch *batch = &mine->batch;
    batch->n_data = n_rows;
    batch->n_chains = t->recipe.persistent ? t->n_chains : n_rows;
    if (t->data->binary) {
        for (int64_t r = 0; r < n_rows; r++)
            read_bits(t->data, rows[r], mine->row_room, bits_from(batch->states, r).at);
        prepare_states(t, batch, batch->data_lists, 0, n_rows);
        return;
    }
    Operand *grey = &batch->grey;
    Random random = panel_streams(t->recipe.key, UINT32_MAX - 1, 0, step);
    start_filling(grey, n_rows, t->data->density < SPARSE_BELOW, false);
    for (int64_t r = 0; r < n_rows; r++) {
        float *values = grey->sparse ? grey->row : grey->values + r * grey->row_stride;
        if (r + 2 < n_rows)
            prefetch_row(t->data->rows, rows[r + 2]);
        read_source_row(t->data, rows[r], grey->wide_row, values);
        if (grey->sparse)
            list_row(grey, r, values);
        vfloat overlap = {0};
        for (int64_t first = 0; first < t->n_visible; first += PANEL) {
            uint64_t word = 0;
            for (int64_t i = first; i < MIN(first + PANEL, t->n_visible); i += LANES) {
                overlap += vload(values + i) * vload(t->visible_offset + i);
                word |= (uint64_t)draw_from_mean(vload(values + i), &random) << (i - first);
            }
            store_states(batch->states, r, first / PANEL, word);
        }
        batch->overlaps[r] = vsum(overlap);
    }
}

static void load_chains(const Trainer *t, Batch *batch)
{
    memcpy(bits_from(batch->states, batch->n_data).at, t->visible.at,
           batch->n_chains * t->visible.stride);
    prepare_states(t, batch, batch->chain_lists, batch->n_data, batch->n_chains);
}

typedef enum { DATA, CHAINS } Side;

INLINE Range rows_of(const Batch *batch, Side side)
{
    return side == DATA ? (Range){0, batch->n_data}
                        : (Range){batch->n_data, batch->n_data + batch->n_chains};
}

/* The hidden means of one strip. */
static void upward(const Trainer *t, const Batch *batch, Side side, int64_t strip, Tile means)
{
    Range rows = rows_of(batch, side);
    int64_t first = strip * STRIP, n_rows = rows.stop - rows.start;
    int width = strip_width(t->n_hidden, strip);
    Tile bias = {t->now.hidden_bias + first, 0};
    if (side == CHAINS || t->data->binary)
        multiply_fixed(side == DATA ? batch->data_lists : batch->chain_lists, 0, n_rows,
                       rounded_of(t, strip), safe_span(t->largest[strip]), width, bias, means);
    else
        for (int j = 0; j < width; j += PANEL)
            multiply(&batch->grey, 0, n_rows, panel_of(t->now.weights, (first + j) / PANEL),
                     tile_from(bias, 0, j), tile_from(means, 0, j));
    const float *overlaps = batch->overlaps + rows.start;
    for (int j = 0; j < width; j += LANES) {
        vfloat drift = vload(t->drift + first + j);
        uint32_t units = real_units(first + j, t->n_hidden);
        for (int64_t r = 0; r < n_rows; r++) {
            vfloat field = vload(tile_row(means, r) + j) - overlaps[r] * drift;
            vstore(tile_row(means, r) + j, vblend(units, binary_mean(field), (vfloat){0}));
        }
    }
}

static void sample_hidden(const Trainer *t, Tile means, int64_t n_rows, int64_t strip, int64_t step)
{
    const Slab *slab = slab_of(t, strip);
    Bits states = slab->states;
    Random random = panel_streams(t->recipe.key, 0, 2 * strip, step);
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

/* A slab's share of drift . h rides at the end of a chain's fields. */
INLINE float *drift_share(const Slab *slab, int64_t chain)
{
    return tile_row(slab->fields, chain + 1) - 1;
}

/* Each slab's part of the visible fields. The weights change with every batch, so transposing a
 * cache-sized piece just before its use beats keeping a second copy up to date. */
static void downward(const Trainer *t, Workspace *mine, int64_t n_chains)
{
    int64_t n_strips = count_strips(t->n_visible);
    Range share = my_share(t->n_slabs * n_strips);
    int span = 0;
    for (int64_t task = share.start; task < share.stop; task++) {
        const Slab *slab = &t->slabs[task / n_strips];
        int64_t first = task % n_strips * STRIP;
        int width = strip_width(t->n_visible, task % n_strips);
        if (task == share.start || first == 0) {
            vshort largest = {0};
            for (int64_t strip = slab->strips.start; strip < slab->strips.stop; strip++)
                largest = larger(largest, t->largest[strip]);
            span = safe_span(largest);
            list_rows(mine->hidden, slab->states, n_chains, slab->n_units);
        }
        for (int64_t strip = slab->strips.start; strip < slab->strips.stop; strip++)
            transpose_fixed(rounded_of(t, strip) + 1 + first, width,
                            strip_width(t->n_hidden, strip),
                            mine->transposed + 1 + (strip - slab->strips.start) * STRIP);
        multiply_fixed(mine->hidden, 0, n_chains, mine->transposed, span, width, NO_START,
                       tile_from(slab->fields, 0, first));
        for (int64_t chain = 0; chain < n_chains && first == 0; chain++)
            *drift_share(slab, chain) =
                dot_bits(bits_from(slab->states, chain).at, t->drift + slab->strips.start * STRIP,
                         slab->n_units);
    }
}

static void sample_visible(const Trainer *t, int64_t n_chains, int64_t step)
{
    enum { AHEAD = 24 * 16 }; /* half of the fields come from another core's cache */
    Range share = my_share(n_chains);
    const float *bias = t->now.visible_bias, *offset = t->visible_offset;
    int64_t n_visible = t->n_visible;
    /* With one slab, both of these are that slab, and each counts half. */
    const Slab *one = &t->slabs[0], *other = &t->slabs[t->n_slabs - 1];
    float weight = 0.5f * t->n_slabs;
    for (int64_t chain = share.start; chain < share.stop; chain++) {
        Random random = open_streams(t->recipe.key, (uint64_t)(chain + 1) << 32, step);
        const float *part = tile_row(one->fields, chain), *rest = tile_row(other->fields, chain);
        float drift = weight * (*drift_share(one, chain) + *drift_share(other, chain));
        Bits states = t->visible;
        for (int64_t first = 0; first < n_visible; first += PANEL) {
            int64_t n = MIN(PANEL, n_visible - first);
            uint64_t word = 0;
            UNROLLED for (int v = 0; v < PANEL_VECTORS; v++)
            {
                int64_t i = first + v * LANES;
                if (i >= n_visible)
                    break;
                __builtin_prefetch(part + i + AHEAD);
                __builtin_prefetch(rest + i + AHEAD);
                vfloat field = vload(bias + i) + weight * (vload(part + i) + vload(rest + i)) -
                               drift * vload(offset + i);
                word |= (uint64_t)draw_from_field(field, &random) << (v * LANES);
            }
            store_states(states, chain, first / PANEL, word & ~(uint64_t)0 >> (64 - n));
        }
    }
}
