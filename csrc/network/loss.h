/* At the top: from fields and targets to each row's loss and deltas. */
#pragma once

#include "network/activation.h"
#include "network/pass.h"

/* A unit's loss, its derivative by the field, and its Gauss-Newton curvature. */
typedef struct {
    vreal loss, delta, bend;
} Verdict;

INLINE Verdict judge(const Pass *pass, vreal field, vreal target)
{
    Response unit = respond(pass->top->activation, field);
    vreal error = unit.value - target;
    if (pass->shape->cross_entropy)
        return (Verdict){vsoftplus(field) - target * field, error, unit.slope};
    return (Verdict){error * error / 2, error * unit.slope, unit.slope * unit.slope};
}

INLINE real *unit_of(Panels panels, int64_t r, int64_t unit)
{
    return tile_row(panel_of(panels, unit / PANEL), r) + unit % PANEL;
}

INLINE double row_weight(const Worker *worker, int64_t r)
{
    const double *weights = worker->pass->examples->weights;
    return weights ? weights[row_number(worker, r)] : 1;
}

INLINE void read_targets(const Worker *worker, int64_t r, real *out)
{
    const ExampleView *examples = worker->pass->examples;
    int64_t row = row_number(worker, r), n_units = worker->pass->top->n_units;
    if (!examples->labels) {
        read_source_row(examples->targets, row, worker->wide_row, out);
        return;
    }
    for (int64_t j = 0; j < n_units; j += REAL_LANES) {
        const uint64_t lane = examples->labels[row] - j;
        const uint32_t hot = lane < (uint64_t)MIN(REAL_LANES, n_units - j) ? 1u << lane : 0;
        vstore(out + j, vblend(hot, vsplat((real)1), (vreal){0}));
    }
}

/* The one target of each of these rows. */
static void read_lone_targets(const Worker *worker, Range rows, real *restrict out)
{
    const int32_t *labels = worker->pass->examples->labels;
    const RowSource *source = worker->pass->examples->targets;
    if (labels) {
        for (int64_t r = rows.start; r < rows.stop; r++)
            out[r] = labels[row_number(worker, r)];
        return;
    }
    const RowView view = *source->rows;
    const double shift = source->shift ? *source->shift : 0;
    const double scale = source->scale ? *source->scale : 1;
    WITH_VALUES(
        &view, for (int64_t r = rows.start; r < rows.stop; r++) {
            int64_t row = row_number(worker, r);
            out[r] = ((row_length(&view, row) ? values[row_start(&view, row)] : 0) - shift) * scale;
        });
}

/* With one output, the lanes of a vector are rows. */
static void score_one_output(const Worker *worker, Range rows, real scale)
{
    const Pass *pass = worker->pass;
    const Layer top = *pass->top;
    const bool weighted = pass->examples->weights;
    real *fields = worker->lone_fields, *targets = worker->lone_targets;
    double *losses = pass->losses;
    /* All are gathered first: a vector cannot be loaded from stores that are still on their way. */
    for (int64_t r = rows.start; r < rows.stop; r++)
        fields[r] = *tile_row(top.outputs, r);
    read_lone_targets(worker, rows, targets);
    for (int64_t first = rows.start; first < rows.stop; first += REAL_LANES) {
        int64_t n = MIN(REAL_LANES, rows.stop - first);
        Verdict verdict = judge(pass, vload(fields + first), vload(targets + first));
        verdict.delta *= scale;
        UNROLLED for (int i = 0; i < REAL_LANES; i++) if (i < n) losses[first + i] =
            verdict.loss[i];
        for (int64_t i = 0; top.deltas.depth && i < n; i++) {
            top.deltas.values[(first + i) * REAL_LANES] = verdict.delta[i];
            top.slopes.values[(first + i) * REAL_LANES] = verdict.bend[i];
        }
    }
    for (int64_t r = rows.start; weighted && r < rows.stop; r++) {
        losses[r] *= row_weight(worker, r);
        if (top.deltas.depth)
            top.deltas.values[r * REAL_LANES] *= (real)row_weight(worker, r);
    }
}

/* Leaves the probabilities in the outputs. The logarithms take a row in each lane. */
static void score_softmax(const Worker *worker, Range rows, real scale)
{
    const Layer top = *worker->pass->top;
    real *sums = worker->lone_fields, *largest = worker->lone_targets;
    double *losses = worker->pass->losses;
    for (int64_t r = rows.start; r < rows.stop; r++) {
        const real *targets = worker->targets, factor = row_weight(worker, r) * scale;
        read_targets(worker, r, worker->targets);
        real *row = tile_row(top.outputs, r);
        vreal expected = {0};
        for (int64_t j = 0; j < top.n_units; j += REAL_LANES)
            expected += vload(targets + j) * vload(row + j);
        losses[r] = vsum(expected);
        sums[r] = softmax(row, top.n_units, largest + r);
        for (int64_t j = 0; top.deltas.depth && j < top.n_units; j += REAL_LANES)
            vstore(unit_of(top.deltas, r, j), factor * (vload(row + j) - vload(targets + j)));
    }
    for (int64_t r = rows.start; r < rows.stop; r += REAL_LANES)
        vstore(sums + r, vload(largest + r) + vlog(first_lanes(vload(sums + r), rows.stop - r, 1)));
    for (int64_t r = rows.start; r < rows.stop; r++)
        losses[r] = row_weight(worker, r) * (sums[r] - (real)losses[r]);
}

/* Leaves the curvature in the slopes. */
static real score_row(const Pass *pass, int64_t r, const real *targets, real scale)
{
    const Layer *top = pass->top;
    vreal loss = {0};
    for (int64_t j = 0; j < top->n_units; j += REAL_LANES) {
        Verdict verdict = judge(pass, vload(tile_row(top->outputs, r) + j), vload(targets + j));
        loss += first_lanes(verdict.loss, top->n_units - j, 0);
        if (top->deltas.depth) {
            vstore(unit_of(top->deltas, r, j),
                   first_lanes(scale * verdict.delta, top->n_units - j, 0));
            vstore(unit_of(top->slopes, r, j), verdict.bend);
        }
    }
    return vsum(loss);
}

/* The targets of several rows are read first: a vector cannot be loaded from a part's store that is
 * still on its way. */
static void score_units(const Worker *worker, Range rows, real scale)
{
    const Tile targets = {worker->targets, padded(worker->pass->top->n_units)};
    const int64_t n_held = MAX(1, HELD_TARGETS / targets.stride);
    for (int64_t first = rows.start; first < rows.stop; first += n_held) {
        const int64_t stop = MIN(first + n_held, rows.stop);
        for (int64_t r = first; r < stop; r++)
            read_targets(worker, r, tile_row(targets, r - first));
        for (int64_t r = first; r < stop; r++) {
            const double weight = row_weight(worker, r);
            worker->pass->losses[r] =
                weight * score_row(worker->pass, r, tile_row(targets, r - first), weight * scale);
        }
    }
}

/* Sets the top deltas to those of `scale` times the block's loss, and returns that loss itself. */
static double score(Worker *worker, real scale)
{
    const Pass *pass = worker->pass;
    Range rows = share_of(worker, worker->n_rows, GROUP);
    if (pass->top->n_units == 1)
        score_one_output(worker, rows, scale);
    else if (pass->top->activation == SOFTMAX)
        score_softmax(worker, rows, scale);
    else
        score_units(worker, rows, scale);
    wait_for_team(worker);
    vdouble loss = {0};
    for (int64_t r = 0; r < worker->n_rows; r += DOUBLE_LANES)
        loss += vload_part(pass->losses + r, worker->n_rows - r);
    return vsum(loss);
}
