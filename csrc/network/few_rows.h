/* The way up for a row at a time, on weights that lie as the user holds them. */
#pragma once

#include "network/evaluate.h"

/* fields = biases + the rows of weights that the list names, four at a time. */
static void sum_listed(const Operand *x, PlainLayer layer, int64_t n_units, real *fields)
{
    const real *weights = layer.weights, *biases = layer.biases;
    for (int64_t j = 0; j < n_units; j += REAL_LANES)
        vstore(fields + j, vload_part(biases + j, n_units - j));
    for (int64_t k = 0, n = x->starts[1]; k < n; k += 4) {
        const real *rows[4];
        real values[4];
        UNROLLED for (int i = 0; i < 4; i++)
        {
            rows[i] = weights + x->indices[MIN(k + i, n - 1)] * n_units;
            values[i] = k + i < n ? x->values[k + i] : 0;
        }
        for (int64_t j = 0; j < n_units; j += REAL_LANES) {
            vreal sum = vload(fields + j);
            UNROLLED for (int i = 0; i < 4; i++) sum +=
                values[i] * vload_part(rows[i] + j, n_units - j);
            vstore(fields + j, sum);
        }
    }
}

static inline bool all_finite(const real *values, int64_t n)
{
    vreal zeros = {0};
    for (int64_t i = 0; i < n; i += REAL_LANES)
        zeros += 0 * vload_part(values + i, n - i);
    return vsum(zeros) == 0;
}

/* Row r of the inputs as a list. Returns whether its values are finite. */
static bool list_inputs(const RowSource *inputs, int64_t r, Operand *x)
{
    if (inputs->rows->starts && !inputs->shift) {
        copy_csr_row(x, 0, inputs, r);
        return all_finite(x->values, x->starts[1]);
    }
    vstore(x->row + padded(inputs->n_columns) - REAL_LANES, (vreal){0});
    read_source_row(inputs, r, x->wide_row, x->row);
    list_tile(*x, (Tile){x->row, 0}, 1, inputs->n_columns);
    return all_finite(x->row, inputs->n_columns);
}

static bool propagate_rows(const Shape *shape, const PlainLayer *layers, const RowSource *inputs,
                           Range rows, real *out)
{
    int64_t widest = inputs->longest, n_outputs = shape->sizes[shape->n_layers];
    for (int l = 1; l <= shape->n_layers; l++)
        widest = MAX(widest, shape->sizes[l]);
    Arena arena = {0};
    Operand x = new_operand(&arena, 1, widest, widest);
    bool sound = !arena.failed;
    for (int64_t r = rows.start; r < rows.stop && sound; r++) {
        sound &= list_inputs(inputs, r, &x);
        for (int l = 0; l < shape->n_layers; l++) {
            int64_t n_units = shape->sizes[l + 1];
            if (l)
                list_tile(x, (Tile){x.row, 0}, 1, shape->sizes[l]);
            sum_listed(&x, layers[l], n_units, x.row);
            sound &= all_finite(x.row, n_units);
            finish_row(shape->activations[l], x.row, n_units, x.row);
        }
        memcpy(out + r * n_outputs, x.row, n_outputs * sizeof(real));
    }
    release(&arena);
    return sound;
}

static bool propagate_few(const Shape *shape, const PlainLayer *layers, const RowSource *inputs,
                          void *out, int n_threads)
{
    if (n_threads == 1) /* even a team of one costs as much as a small network's row */
        return propagate_rows(shape, layers, inputs, (Range){0, inputs->n_rows}, out);
    bool sound = true;
#pragma omp parallel num_threads(n_threads) reduction(& : sound)
    sound = propagate_rows(shape, layers, inputs, my_share(inputs->n_rows), out);
    return sound;
}
