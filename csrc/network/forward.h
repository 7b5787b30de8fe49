/* The way up: rows, fields, outputs. */
#pragma once

#include "core/random.h"
#include "network/activation.h"
#include "network/pass.h"

/* Dropout: a unit is silent with this probability, and otherwise 1 / (1 - probability) as loud. */
typedef struct {
    real input_probability, probability;
    uint64_t key, step;
} Dropout;

#define NO_DROPOUT (&(Dropout){0})

#ifdef DOUBLE_PRECISION
#define random_real random_uniform_double
#else
#define random_real random_uniform
#endif

/* Some rows of one panel of a level: the inputs are level 0, and layer l's outputs level l + 1. */
typedef struct {
    int level;
    int64_t panel, n_units;
    Range rows;
} Patch;

INLINE int64_t activate_as(const int activation, const bool drops, Patch patch, Tile values,
                           Tile slopes, const Dropout *dropout)
{
    const real probability = patch.level ? dropout->probability : dropout->input_probability;
    const vreal zero = {0}, louder = vsplat(1 / (1 - probability));
    const int64_t first = patch.panel * PANEL, n = MIN(PANEL, patch.n_units - first);
    int64_t n_lit = 0;
    Random random = {0};
    for (int64_t r = patch.rows.start; r < patch.rows.stop; r++) {
        if (drops && r % GROUP == 0) {
            uint64_t group = (uint64_t)patch.level << 16 | r / GROUP;
            random = open_streams(dropout->key, group << 32 | patch.panel * LANES, dropout->step);
        }
        real *row = tile_row(values, r) + first;
        for (int64_t j = 0; j < n; j += REAL_LANES) {
            Response unit = respond(activation, vload(row + j));
            if (drops) {
                vreal gain = vselect(random_real(&random) < probability, zero, louder);
                unit = (Response){unit.value * gain, unit.slope * gain};
            }
            unit.value = first_lanes(unit.value, n - j, 0);
            vstore(row + j, unit.value);
            if (slopes.at)
                vstore(tile_row(slopes, r) + j, unit.slope);
            n_lit += count_lit(unit.value);
        }
    }
    return n_lit;
}

/* Replaces fields by outputs, keeps their slopes if there is room, and counts those not 0. */
static int64_t activate(int activation, Patch patch, Tile values, Tile slopes,
                        const Dropout *dropout)
{
    bool drops = (patch.level ? dropout->probability : dropout->input_probability) > 0;
#define AS(kind)                                                                                   \
    (drops ? activate_as(kind, true, patch, values, slopes, dropout)                               \
           : activate_as(kind, false, patch, values, slopes, dropout))
    switch (activation) {
    case RELU: return AS(RELU);
    case LOGISTIC: return AS(LOGISTIC);
    case TANH: return AS(TANH);
    default: return AS(activation);
    }
#undef AS
}

static void load_inputs(Worker *worker, const Dropout *dropout)
{
    /* Copies, which no store can change, stay in registers. */
    RowSource source = *worker->pass->examples->inputs;
    const RowView view = *source.rows;
    source.rows = &view;
    const Tile inputs = worker->pass->layers->inputs;
    const int64_t ahead = 2 + 256 / (source.n_columns + 16);
    Layer *layer = worker->pass->layers;
    if (worker->pass->plain_inputs) {
        layer->inputs = (Tile){(real *)view.values + worker->first * view.stride, view.stride};
        *layer->n_lit = worker->n_rows * layer->n_inputs;
        return;
    }
    if (worker->pass->listed_inputs) {
        load_rows(&worker->source_rows, worker->pass->examples->inputs, worker->order,
                  worker->first, worker->n_rows);
        return;
    }
    Range rows = share_of(worker, worker->n_rows, GROUP);
    bool counts = layer->n_units > REAL_LANES, drops = dropout->input_probability > 0;
    int64_t n_lit = 0;
    for (int64_t r = rows.start; r < rows.stop; r++) {
        int64_t number = row_number(worker, r);
        int64_t coming = row_number(worker, MIN(r + ahead, rows.stop - 1));
        if ((uint64_t)(coming - number) > (uint64_t)ahead)
            prefetch_row(&view, coming);
        real *row = tile_row(inputs, r);
        read_source_row(&source, number, worker->wide_row, row);
        for (int64_t i = 0; counts && !drops && i < source.n_columns; i += REAL_LANES)
            n_lit += count_lit(vload(row + i));
    }
    for (int64_t p = 0; drops && p < count_panels(layer->n_inputs); p++)
        n_lit += activate(IDENTITY, (Patch){0, p, layer->n_inputs, rows}, layer->inputs, (Tile){0},
                          dropout);
    layer->n_lit[worker->rank * COUNT_STRIDE] = n_lit;
    wait_for_team(worker);
}

/* A wide layer is shared out by panels, so that each weight is fetched once; others by rows. The
 * top layer stops at its fields. */
static void forward_layer(Worker *worker, int l, const Dropout *dropout)
{
    const Layer *layer = &worker->pass->layers[l];
    Range rows = {0, worker->n_rows}, panels = {0, count_panels(layer->n_units)};
    if (panels.stop >= 2 * worker->team_size && layer->n_units * layer->n_inputs > 1 << 16)
        panels = share_of(worker, panels.stop, 1);
    else
        rows = share_of(worker, rows.stop, GROUP);
    int64_t n_rows = rows.stop - rows.start, first = 0, n_lit = 0;
    Operand x;
    if (l == 0 && worker->pass->listed_inputs)
        x = worker->source_rows, first = rows.start;
    else if (is_sparse(worker, layer))
        x = list_tile(worker->rows, tile_from(layer->inputs, rows.start, 0), n_rows,
                      layer->n_inputs);
    else
        x = dense_operand(tile_from(layer->inputs, rows.start, 0), n_rows, layer->n_inputs);
    for (int64_t p = panels.start; p < panels.stop; p++) {
        Tile weights = panel_of(layer->weights, p), bias = {tile_row(weights, layer->n_inputs), 0};
        Tile fields = tile_from(layer->outputs, rows.start, p * PANEL);
        Upcoming next = {bias.at + PANEL, layer->n_inputs * PANEL * sizeof(real), 1, 0};
        multiply_ahead(&x, first, n_rows, weights, bias, fields, next);
        if (layer != worker->pass->top)
            n_lit +=
                activate(layer->activation, (Patch){l + 1, p, layer->n_units, rows}, layer->outputs,
                         layer->slopes.depth ? panel_of(layer->slopes, p) : (Tile){0}, dropout);
    }
    if (layer != worker->pass->top)
        layer[1].n_lit[worker->rank * COUNT_STRIDE] = n_lit;
    wait_for_team(worker);
}

static void forward(Worker *worker, const int64_t *order, Range block, const Dropout *dropout)
{
    worker->order = order;
    worker->first = block.start;
    worker->n_rows = block.stop - block.start;
    load_inputs(worker, dropout);
    for (int l = 0; l < worker->pass->shape->n_layers; l++)
        forward_layer(worker, l, dropout);
}
