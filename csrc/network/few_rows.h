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

static bool propagate_few(const Shape *shape, const PlainLayer *layers, const RowSource *inputs,
                          void *out)
{
    int64_t widest = 0, n_outputs = shape->sizes[shape->n_layers];
    for (int l = 0; l <= shape->n_layers; l++)
        widest = MAX(widest, shape->sizes[l]);
    Arena arena = {0};
    Operand room = new_operand(&arena, 1, widest, widest);
    real *row = room.row;
    bool sound = !arena.failed;
    for (int64_t r = 0; r < inputs->n_rows && sound; r++) {
        vstore(row + padded(inputs->n_columns) - REAL_LANES, (vreal){0});
        read_source_row(inputs, r, room.wide_row, row);
        for (int l = 0; l < shape->n_layers; l++) {
            int64_t n_units = shape->sizes[l + 1];
            sound &= all_finite(row, shape->sizes[l]);
            Operand x = list_tile(room, (Tile){row, 0}, 1, shape->sizes[l]);
            sum_listed(&x, layers[l], n_units, row);
            finish_row(shape->activations[l], row, n_units, row);
        }
        sound &= all_finite(row, n_outputs);
        memcpy((real *)out + r * n_outputs, row, n_outputs * sizeof(real));
    }
    release(&arena);
    return sound;
}
