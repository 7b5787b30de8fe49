/* The Gauss-Newton matrix J'J. J has a row for each row of data and each output: the gradient
 * that comes of sending down one column of a square root of the loss's curvature in the fields. */
#pragma once

#include "network/backward.h"
#include "network/loss.h"

enum { FEW_ROWS = 16 };

typedef struct {
    Panels jacobian, matrix;
    Tile rows; /* of J, a few at a time: a vector cannot be loaded from stores still on their way */
} Curvature;

static inline Curvature new_curvature(Arena *arena, const Shape *shape)
{
    int64_t n = count_parameters(shape, shape->n_layers, false);
    return (Curvature){new_panels(arena, shape->block, n), new_panels(arena, n, n),
                       new_tile(arena, FEW_ROWS, n + REAL_LANES)};
}

/* The curvature of softmax is the sum over k of p_k (e_k - p)(e_k - p)'. Others are diagonal. */
static void set_root(const Worker *worker, int64_t k)
{
    const Layer *top = worker->pass->top;
    for (int64_t r = 0; r < worker->n_rows; r++) {
        const real *p = tile_row(top->outputs, r);
        bool is_softmax = top->activation == SOFTMAX;
        real root = sqrt(is_softmax ? p[k] : *unit_of(top->slopes, r, k));
        if (worker->pass->examples->weights)
            root *= sqrt(row_weight(worker, r));
        for (int64_t j = 0; j < top->n_units; j += REAL_LANES)
            vstore(unit_of(top->deltas, r, j), is_softmax ? -root * vload(p + j) : (vreal){0});
        *unit_of(top->deltas, r, k) += root;
    }
}

/* The flat gradient of row r alone: each layer's inputs times its deltas. What a store writes past
 * the end of a layer's units is 0, and is written over by the next. */
static void row_gradient(const Pass *pass, int64_t r, real *out)
{
    for (const Layer *layer = pass->layers; layer <= pass->top; layer++) {
        const real *inputs = tile_row(layer->inputs, r);
        const int64_t n_inputs = layer->n_inputs, n_units = layer->n_units;
        if (n_units == 1) {
            real delta = *unit_of(layer->deltas, r, 0);
            for (int64_t i = 0; i < n_inputs; i += REAL_LANES)
                vstore(out + i, vload(inputs + i) * delta);
            out[n_inputs] = delta;
        } else {
            for (int64_t j = padded(n_units) - REAL_LANES; j >= 0; j -= REAL_LANES) {
                vreal deltas = vload(unit_of(layer->deltas, r, j));
                for (int64_t i = 0; i < n_inputs; i++)
                    vstore(out + i * n_units + j, inputs[i] * deltas);
                vstore(out + n_inputs * n_units + j, deltas);
            }
        }
        out += (n_inputs + 1) * n_units;
    }
}

/* Adds a block that has been scored to the upper panels of the matrix, or starts them with it. */
static void add_curvature(Worker *worker, Curvature curvature, bool continues)
{
    int64_t n = curvature.matrix.depth;
    for (int64_t k = 0; k < worker->pass->top->n_units; k++) {
        set_root(worker, k);
        backward(worker, (Use){0});
        for (int64_t first = 0; first < worker->n_rows; first += FEW_ROWS) {
            const int64_t n_rows = MIN(FEW_ROWS, worker->n_rows - first);
            for (int64_t r = 0; r < n_rows; r++)
                row_gradient(worker->pass, first + r, tile_row(curvature.rows, r));
            for (int64_t j = 0; j < n; j += REAL_LANES) {
                const Tile to =
                    tile_from(panel_of(curvature.jacobian, j / PANEL), first, j % PANEL);
                for (int64_t r = 0; r < n_rows; r++)
                    vstore(tile_row(to, r), vload(tile_row(curvature.rows, r) + j));
            }
        }
        for (int64_t p = 0; p < count_panels(n); p++)
            for (int64_t q = 0; q <= p; q++) {
                Operand rows = dense_operand(panel_of(curvature.jacobian, q), worker->n_rows,
                                             MIN(PANEL, n - q * PANEL));
                Operand columns = transposed(&rows, NULL);
                Tile sums = tile_from(panel_of(curvature.matrix, p), q * PANEL, 0);
                multiply(&columns, 0, columns.n_rows, panel_of(curvature.jacobian, p),
                         continues || k ? sums : NO_START, sums);
            }
    }
}
