/* The way down: deltas, gradients, updates.
 *
 * Weights and their moments outgrow the second-level cache, so each is fetched once. The weights
 * of a layer are taken a square at a time: the square is transposed in the first-level cache to
 * pass the deltas down, and then updated from a gradient that never leaves that cache. A thread
 * owns a range of inputs, and so sums their deltas alone and in a fixed order. */
#pragma once

#include "network/activation.h"
#include "network/pass.h"
#include "network/update.h"

/* What becomes of a block's gradient. With neither a step nor a sum, none is computed. */
typedef struct {
    const Step *step; /* the update to make; if NULL, the gradient goes to `sum` */
    real *sum;        /* a packed vector */
    bool continues;   /* `sum` holds the gradient of earlier blocks, to add to this one's */
} Use;

/* A worker's columns of the layer's inputs, as the rows of an operand from row `first` on. */
static Operand input_columns(Worker *worker, int l, Range mine, int64_t *first)
{
    const Layer *layer = &worker->pass->layers[l];
    *first = mine.start;
    if (l == 0 && worker->pass->listed_inputs)
        return transposed(&worker->source_rows, &worker->source_columns);
    bool sparse = is_sparse(worker, layer);
    if (!sparse && layer->n_units < COPIED_FOR) {
        Operand rows = dense_operand(layer->inputs, worker->n_rows, layer->n_inputs);
        return transposed(&rows, NULL);
    }
    *first = 0;
    if (!sparse) {
        Tile copy = {worker->columns.values, spread(worker->n_rows)};
        transpose(tile_from(layer->inputs, 0, mine.start), worker->n_rows, mine.stop - mine.start,
                  copy);
        return dense_operand(copy, mine.stop - mine.start, worker->n_rows);
    }
    Operand columns = worker->columns;
    Tile strip = {worker->strip, padded(worker->n_rows)};
    columns.depth = worker->n_rows;
    start_filling(&columns, mine.stop - mine.start, true, false);
    for (int64_t i = mine.start; i < mine.stop; i += REAL_LANES) {
        int64_t n = MIN(REAL_LANES, mine.stop - i);
        transpose(tile_from(layer->inputs, 0, i), worker->n_rows, n, strip);
        for (int64_t k = 0; k < n; k++)
            list_row(&columns, i - mine.start + k, tile_row(strip, k));
    }
    return columns;
}

/* One panel of deltas, as lists if silent units have left most of them 0. */
static Operand delta_rows(Worker *worker, const Layer *layer, int64_t p)
{
    Tile deltas = panel_of(layer->deltas, p);
    int64_t n_rows = worker->n_rows, depth = MIN(PANEL, layer->n_units - p * PANEL), n_lit = 0;
    const double few = listed_below(layer->n_inputs);
    for (int64_t i = 0; few > 0 && i < n_rows * deltas.stride; i += REAL_LANES)
        n_lit += count_lit(vload(deltas.at + i));
    return n_lit < few * n_rows * depth ? list_tile(worker->delta_rows, deltas, n_rows, depth)
                                        : dense_operand(deltas, n_rows, depth);
}

/* The gradient of a panel's biases. Four sums hide the latency of an addition. */
static void sum_rows(Tile deltas, int64_t n_rows, const real *start, real *out)
{
    for (int64_t j = 0; j < deltas.stride; j += REAL_LANES) {
        vreal sums[4] = {vload(start + j)};
        for (int64_t r = 0; r < n_rows; r += 4)
            UNROLLED for (int i = 0; i < 4; i++) if (r + i < n_rows) sums[i] +=
                vload(tile_row(deltas, r + i) + j);
        vstore(out + j, (sums[0] + sums[1]) + (sums[2] + sums[3]));
    }
}

/* The gradient of a thin top layer's weights from these inputs. Each pass adds a
 * few rows to the sums of a few vectors, so that long rows are read nearly in order. */
static void sum_thin(const Worker *worker, Range inputs)
{
    enum { n_vectors = 4, FEW = 16 };
    const Layer top = *worker->pass->top;
    for (int64_t first = 0; first < worker->n_rows; first += FEW)
        for (int64_t i = inputs.start; i < inputs.stop; i += n_vectors * REAL_LANES) {
            real *to = worker->lone_weights + i;
            const int64_t n = inputs.stop - i;
            vreal sums[n_vectors] = {{0}};
            if (first)
                EACH_VECTOR if (v * REAL_LANES < n) sums[v] = vload(VECTOR_AT(to));
            for (int64_t r = first; r < MIN(first + FEW, worker->n_rows); r++)
                EACH_VECTOR if (v * REAL_LANES < n) sums[v] +=
                    top.deltas.values[r * REAL_LANES] *
                    vload_part(VECTOR_AT(tile_row(top.inputs, r) + i), n - v * REAL_LANES);
            EACH_VECTOR if (v * REAL_LANES < n) vstore(VECTOR_AT(to), sums[v]);
        }
}

INLINE bool learns_thin(const Worker *worker, int l)
{
    const Pass *pass = worker->pass;
    return pass->layers + l == pass->top && is_thin(pass->top) && (l || !pass->listed_inputs);
}

/* Learns the weights from `inputs` to panel p, whose columns start at row `first` of `columns`.
 * The input past the last is the bias, which has no column and is not penalised. */
static void learn(const Worker *worker, int l, int64_t p, Range inputs, const Operand *columns,
                  int64_t first, Use use, Upcoming upcoming)
{
    const Layer *layer = &worker->pass->layers[l];
    Tile weights = tile_from(panel_of(layer->weights, p), inputs.start, 0);
    int64_t n = inputs.stop - inputs.start, width = weights.stride;
    int64_t offset = weights.at - worker->pass->layers->weights.values;
    Tile sum = {use.sum + offset, width}, gradient = {worker->square, width};
    Tile deltas = panel_of(layer->deltas, p), start = use.continues ? sum : NO_START;
    if (columns && learns_thin(worker, l))
        for (int64_t i = 0; i < n; i++)
            vstore(tile_row(use.step ? gradient : sum, i),
                   vload(tile_row(start, i)) +
                       first_lanes(vsplat(worker->lone_weights[inputs.start + i]), 1, 0));
    else if (columns)
        multiply_ahead(columns, first, n, deltas, start, use.step ? gradient : sum, upcoming);
    else
        sum_rows(deltas, worker->n_rows, start.at, use.step ? gradient.at : sum.at);
    if (!use.step)
        return;
    Step step = *use.step;
    if (!columns) {
        step.penalty = 0, step.kept = 1;
    } else if (l == 0 && step.input_penalties) {
        for (int64_t i = 0; i < n; i++) {
            step.penalty = use.step->penalty * step.input_penalties[inputs.start + i];
            take_step(step, tile_row(gradient, i), tile_row(weights, i), width);
        }
        return;
    }
    take_step(step, gradient.at, weights.at, n * width);
}

/* Adds what panel p sends down to the deltas of one panel of inputs. */
static void pass_down(const Worker *worker, const Layer *layer, int64_t p, Range inputs,
                      const Operand *deltas, Upcoming upcoming)
{
    int64_t below = inputs.start / PANEL;
    Tile sums = panel_of(layer[-1].deltas, below), square = {worker->square, sums.stride};
    transpose(tile_from(panel_of(layer->weights, p), inputs.start, 0), inputs.stop - inputs.start,
              deltas->depth, square);
    multiply_ahead(deltas, 0, worker->n_rows, square, p ? sums : NO_START, sums, upcoming);
    if (p == count_panels(layer->n_units) - 1) {
        const real *slopes = panel_of(layer[-1].slopes, below).at;
        for (int64_t i = 0, n = worker->n_rows * sums.stride; i < n; i += REAL_LANES)
            vstore(sums.at + i, vload(sums.at + i) * vload(slopes + i));
    }
}

/* A worker that makes no updates works alone, and adds listed inputs to their weights one by one.
 * That spares it a sweep over all the weights for each block. */
static void scatter_gradient(const Worker *worker, Use use)
{
    const Layer *layer = worker->pass->layers;
    const Panels sums = {use.sum, layer->weights.depth, layer->n_units};
    if (!use.continues)
        memset(use.sum, 0, sums.depth * padded(sums.n_units) * sizeof(real));
    for (int64_t p = 0; p < count_panels(layer->n_units); p++) {
        scatter(&worker->source_rows, panel_of(layer->deltas, p), panel_of(sums, p));
        learn(worker, 0, p, (Range){layer->n_inputs, layer->n_inputs + 1}, NULL, 0, use,
              (Upcoming){0});
    }
}

static void backward_layer(Worker *worker, int l, Use use)
{
    const Layer *layer = &worker->pass->layers[l];
    const bool learns = use.step || use.sum;
    Range mine = share_of(worker, layer->n_inputs, input_grain(l));
    enum { SQUARE_BYTES = PANEL * PANEL * sizeof(real) };
    int64_t n_moments = !use.step ? 0 : use.step->method == ADAM ? 2 : 1, first = 0;
    int64_t to_moments = use.step ? use.step->to_moments : 0, gap = to_moments * sizeof(real);
    Operand columns = learns ? input_columns(worker, l, mine, &first) : (Operand){0};
    if (learns && learns_thin(worker, l))
        sum_thin(worker, mine);
    for (int64_t p = 0; p < count_panels(layer->n_units); p++) {
        Operand deltas = l ? delta_rows(worker, layer, p) : (Operand){0};
        for (int64_t i = mine.start; i < mine.stop; i += PANEL) {
            Range inputs = {i, MIN(i + PANEL, mine.stop)};
            /* While a square is passed down its moments arrive, and then the next square. */
            const real *square = tile_row(panel_of(layer->weights, p), i);
            const real *next = inputs.stop < mine.stop
                                   ? square + PANEL * PANEL
                                   : tile_row(panel_of(layer->weights, p + 1), mine.start);
            if (l)
                pass_down(worker, layer, p, inputs, &deltas,
                          (Upcoming){square + to_moments, SQUARE_BYTES, n_moments, gap});
            if (learns)
                learn(worker, l, p, inputs, &columns, first + i - mine.start, use,
                      (Upcoming){next, SQUARE_BYTES, l ? 1 : 1 + n_moments, gap});
        }
        if (learns && p % worker->team_size == worker->rank &&
            !(use.step && use.step->fixes_biases))
            learn(worker, l, p, (Range){layer->n_inputs, layer->n_inputs + 1}, NULL, 0, use,
                  (Upcoming){0});
    }
    wait_for_team(worker);
}

static void backward(Worker *worker, Use use)
{
    for (int l = worker->pass->shape->n_layers - 1; l >= 0; l--)
        if (l == 0 && use.sum && worker->pass->listed_inputs && !worker->source_columns.starts)
            scatter_gradient(worker, use);
        else
            backward_layer(worker, l, use);
}
