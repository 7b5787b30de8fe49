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

static const double ONES[8] = {1, 1, 1, 1, 1, 1, 1, 1};

/* `read_inputs` for short, dense rows, a vector of columns at a time. It counts none. */
INLINE void read_short_inputs(const Worker *worker, const RowView view, Range rows)
{
    const RowSource *source = worker->pass->examples->inputs;
    const Tile inputs = worker->pass->layers->inputs;
    const int64_t *order = worker->order ? worker->order + worker->first : NULL;
    const int64_t first = worker->first;
    for (int64_t j = 0; j < view.n_columns; j += DOUBLE_LANES) {
        const int64_t n = MIN(DOUBLE_LANES, view.n_columns - j);
        const vlong is_column = (vlong)(vload_part(ONES, n) > 0);
        const vdouble shift = source->shift ? vload_part(source->shift + j, n) : (vdouble){0};
        const vdouble scale = vload_part(source->scale ? source->scale + j : ONES, n);
        for (int64_t r = rows.start; r < rows.stop; r++) {
            const int64_t row = order ? order[r] : first + r, at = row * view.stride + j;
            if (!order)
                __builtin_prefetch(row_bytes(&view, MIN(row + 64, view.n_rows - 1), &(int64_t){0}));
            const vdouble x = may_run_on(&view, row + 1, DOUBLE_LANES)
                                  ? pick_doubles(&view, at, DOUBLE_LANES)
                                  : pick_doubles(&view, at, n);
            store_doubles(tile_row(inputs, r) + j,
                          ((vdouble)((vlong)x & is_column) - shift) * scale, DOUBLE_LANES);
        }
    }
}

/* Reads these columns of these rows into the first layer's inputs, and counts those not 0. */
static int64_t read_inputs(const Worker *worker, Range rows, Range columns, bool counts)
{
    /* Copies, which no store can change, stay in registers. */
    RowSource source = *worker->pass->examples->inputs;
    const bool is_whole = columns.stop - columns.start == source.n_columns;
    if (is_whole && source.n_columns <= SHORT_ROW && !source.rows->starts && !counts) {
        WITH_TYPE(source.rows, read_short_inputs(worker, view, rows))
        return 0;
    }
    RowView view = *source.rows;
    source.rows = &view;
    source.n_columns = view.n_columns = columns.stop - columns.start;
    WITH_VALUES(&view, view.values = values + columns.start);
    source.shift = source.shift ? source.shift + columns.start : NULL;
    source.scale = source.scale ? source.scale + columns.start : NULL;
    const Tile inputs = tile_from(worker->pass->layers->inputs, 0, columns.start);
    const int64_t ahead = 2 + 256 / (source.n_columns + 16);
    int64_t n_lit = 0;
    for (int64_t r = rows.start; r < rows.stop; r++) {
        int64_t number = row_number(worker, r);
        int64_t coming = row_number(worker, MIN(r + ahead, rows.stop - 1));
        if (source.n_columns <= SHORT_ROW && !worker->order)
            prefetch_row(&view, MIN(number + 64, view.n_rows - 1));
        else if (source.n_columns > SHORT_ROW && (uint64_t)(coming - number) > (uint64_t)ahead)
            prefetch_row(&view, coming);
        real *row = tile_row(inputs, r);
        read_source_row(&source, number, worker->wide_row, row);
        for (int64_t i = 0; counts && i < source.n_columns; i += REAL_LANES)
            n_lit += count_lit(vload(row + i));
    }
    return n_lit;
}

static void load_inputs(Worker *worker, const Dropout *dropout)
{
    const RowView *view = worker->pass->examples->inputs->rows;
    Layer *layer = worker->pass->layers;
    if (worker->pass->plain_inputs) {
        layer->inputs = tile_from((Tile){(real *)view->values, view->stride}, worker->first, 0);
        *layer->n_lit = worker->n_rows * layer->n_inputs;
        return;
    }
    if (worker->pass->listed_inputs) {
        load_rows(&worker->source_rows, worker->pass->examples->inputs, worker->order,
                  worker->first, worker->n_rows);
        return;
    }
    bool drops = dropout->input_probability > 0;
    Range rows = {0, worker->n_rows}, columns = {0, layer->n_inputs};
    if (layer->upper_fields.at && !view->starts)
        columns = share_of(worker, columns.stop, drops ? PANEL : input_grain(0));
    else
        rows = share_of(worker, rows.stop, GROUP);
    int64_t n_lit = read_inputs(worker, rows, columns, layer->may_list && !drops);
    for (int64_t i = columns.start; drops && i < columns.stop; i += PANEL)
        n_lit += activate(IDENTITY, (Patch){0, i / PANEL, layer->n_inputs, rows}, layer->inputs,
                          (Tile){0}, dropout);
    layer->n_lit[worker->rank * COUNT_STRIDE] = n_lit;
    wait_for_team(worker);
}

/* Below the top layer, turns these fields into outputs, and counts those not 0. */
static int64_t fire(const Worker *worker, int l, int64_t p, Range rows, const Dropout *dropout)
{
    const Layer *layer = &worker->pass->layers[l];
    if (layer == worker->pass->top)
        return 0;
    return activate(layer->activation, (Patch){l + 1, p, layer->n_units, rows}, layer->outputs,
                    layer->slopes.depth ? panel_of(layer->slopes, p) : (Tile){0}, dropout);
}

/* The fields of a thin top layer. */
static void feed_thin(const Worker *worker, const Operand *x, int64_t first_row)
{
    const Layer *top = worker->pass->top;
    const real *weights = top->weights.values, bias = weights[top->n_inputs * REAL_LANES];
    real *restrict lone = worker->lone_weights;
    for (int64_t i = 0; i < top->n_inputs; i++)
        lone[i] = weights[i * REAL_LANES];
    for (int64_t r = 0; r < x->n_rows; r++)
        *tile_row(top->outputs, first_row + r) = bias + dot_row(x, r, lone);
}

/* One member's part of what these inputs add to the fields: all that there is, unless the layer is
 * halved. A wide layer is shared out by panels, so that each weight is fetched once; others by
 * rows. */
static int64_t feed(Worker *worker, int l, Range inputs, int member, int n_members,
                    const Dropout *dropout)
{
    const Layer *layer = &worker->pass->layers[l];
    Range rows = {0, worker->n_rows}, panels = {0, count_panels(layer->n_units)};
    if (panels.stop >= 2 * n_members && is_large(layer))
        panels = part_of(panels.stop, 1, member, n_members);
    else
        rows = part_of(rows.stop, GROUP, member, n_members);
    int64_t n_rows = rows.stop - rows.start, depth = inputs.stop - inputs.start;
    int64_t first = 0, n_lit = 0;
    Operand x;
    if (l == 0 && worker->pass->listed_inputs) {
        x = worker->source_rows, first = rows.start;
    } else {
        Tile tile = tile_from(layer->inputs, rows.start, inputs.start);
        x = is_sparse(worker, layer) ? list_tile(worker->rows, tile, n_rows, depth)
                                     : dense_operand(tile, n_rows, depth);
    }
    if (layer == worker->pass->top && is_thin(layer) && !x.sparse) {
        feed_thin(worker, &x, rows.start);
        return 0;
    }
    for (int64_t p = panels.start; p < panels.stop; p++) {
        Tile weights = panel_of(layer->weights, p), bias = {tile_row(weights, layer->n_inputs), 0};
        Tile fields = inputs.start ? layer->upper_fields : layer->outputs;
        Upcoming next = {bias.at + (1 + inputs.start) * PANEL, depth * PANEL * sizeof(real), 1, 0};
        multiply_ahead(&x, first, n_rows, tile_from(weights, inputs.start, 0),
                       inputs.start ? NO_START : bias, tile_from(fields, rows.start, p * PANEL),
                       next);
        if (!layer->upper_fields.at)
            n_lit += fire(worker, l, p, rows, dropout);
    }
    return n_lit;
}

/* Half of the team takes each half of the inputs. Then each member adds up the panels that will be
 * its inputs in the next layer. */
static int64_t feed_halves(Worker *worker, int l, const Dropout *dropout)
{
    const Layer *layer = &worker->pass->layers[l];
    const int rank = worker->rank, size = worker->team_size;
    for (int half = 0; half < 2; half++) {
        Range members = size > 1 ? near_equal_part(size, half, 2) : (Range){0, 1};
        if (members.start <= rank && rank < members.stop)
            feed(worker, l, part_of(layer->n_inputs, input_grain(l), half, 2), rank - members.start,
                 members.stop - members.start, dropout);
    }
    wait_for_team(worker);
    Range panels = share_of(worker, count_panels(layer->n_units), 1), rows = {0, worker->n_rows};
    int64_t n_lit = 0;
    for (int64_t p = panels.start; p < panels.stop; p++) {
        const int width = panel_width(layer->n_units, p);
        for (int64_t r = 0; r < rows.stop; r++) {
            real *fields = tile_row(layer->outputs, r) + p * PANEL;
            const real *upper = tile_row(layer->upper_fields, r) + p * PANEL;
            for (int j = 0; j < width; j += REAL_LANES)
                vstore(fields + j, vload(fields + j) + vload(upper + j));
        }
        n_lit += fire(worker, l, p, rows, dropout);
    }
    return n_lit;
}

/* The top layer stops at its fields. */
static void forward_layer(Worker *worker, int l, const Dropout *dropout)
{
    const Layer *layer = &worker->pass->layers[l];
    const Range inputs = {0, layer->n_inputs};
    int64_t n_lit = layer->upper_fields.at
                        ? feed_halves(worker, l, dropout)
                        : feed(worker, l, inputs, worker->rank, worker->team_size, dropout);
    if (layer != worker->pass->top)
        layer[1].n_lit[worker->rank * COUNT_STRIDE] = n_lit;
    wait_for_team(worker);
}

/* Shuffled rows come from main memory. Short ones are asked for all at once, with their targets. */
static void prefetch_examples(const Worker *worker)
{
    const ExampleView examples = *worker->pass->examples;
    const Range rows = share_of(worker, worker->n_rows, GROUP);
    const bool are_short = examples.inputs->n_columns <= SHORT_ROW;
    const bool has_short_targets = !examples.labels && examples.targets->n_columns <= SHORT_ROW &&
                                   examples.targets != examples.inputs;
    for (int64_t r = rows.start; r < rows.stop; r++) {
        const int64_t row = row_number(worker, r);
        if (are_short)
            prefetch_row(examples.inputs->rows, row);
        if (has_short_targets)
            prefetch_row(examples.targets->rows, row);
        if (examples.labels)
            __builtin_prefetch(examples.labels + row, 0, 2);
        if (examples.weights)
            __builtin_prefetch(examples.weights + row, 0, 2);
    }
    __asm__ volatile(""); /* or GCC takes this for a function without effect */
}

static void forward(Worker *worker, const int64_t *order, Range block, const Dropout *dropout)
{
    worker->order = order;
    worker->first = block.start;
    worker->n_rows = block.stop - block.start;
    if (order)
        prefetch_examples(worker);
    load_inputs(worker, dropout);
    for (int l = 0; l < worker->pass->shape->n_layers; l++)
        forward_layer(worker, l, dropout);
}
