/* Hidden fields in double precision, from float weights that are read where they lie. */
#pragma once

#include "layer/product.h"
#include "rbm/units.h"

enum { PIECE = 128 }; /* so many rows of a panel stay in the first cache */

INLINE const float *weights_from(const PlainMachine *machine, int64_t input)
{
    return machine->weights + input * machine->hidden.n_units;
}

/* n weights, padded with zeros. */
INLINE void widen(const float *weights, int64_t n, double *out)
{
    int64_t j = 0;
    for (; j + DOUBLE_LANES <= n; j += DOUBLE_LANES)
        vstore(out + j, load_floats_as_reals(weights + j, DOUBLE_LANES));
    if (j < n)
        vstore(out + j, load_floats_as_reals(weights + j, n - j));
}

/* Each piece of the weights is widened just before all rows use it. */
static void add_dense(const PlainMachine *machine, const Operand *x, Tile fields)
{
    _Alignas(64) double room[PIECE * PANEL];
    const int64_t n_units = machine->hidden.n_units;
    for (int64_t i = 0; i < x->depth; i += PIECE) {
        Operand part = *x;
        part.values += i;
        part.depth = MIN(PIECE, x->depth - i);
        for (int64_t j = 0; j < n_units; j += PANEL) {
            Tile piece = {room, panel_width(n_units, j / PANEL)}, sums = tile_from(fields, 0, j);
            for (int64_t k = 0; k < part.depth; k++)
                widen(weights_from(machine, i + k) + j, MIN(PANEL, n_units - j),
                      tile_row(piece, k));
            multiply(&part, 0, x->n_rows, piece, sums, sums);
        }
    }
}

/* For the n units from `first`. */
INLINE void add_strip(const PlainMachine *machine, const Operand *x, int64_t first, int64_t n,
                      Tile fields, const int n_vectors)
{
    const float *weights = machine->weights + first;
    const int64_t stride = machine->hidden.n_units, n_last = n - (n_vectors - 1) * DOUBLE_LANES;
    for (int64_t r = 0; r < x->n_rows; r++) {
        vdouble sums[2 * PANEL_VECTORS];
        EACH_VECTOR sums[v] = vload(VECTOR_AT(tile_row(fields, r) + first));
        for (int64_t k = x->starts[r], stop = x->starts[r + 1]; k < stop; k++) {
            const float *row = weights + x->indices[k] * stride;
            const double value = x->binary ? 1 : x->values[k];
            EACH_VECTOR sums[v] +=
                value *
                load_floats_as_reals(VECTOR_AT(row), v < n_vectors - 1 ? DOUBLE_LANES : n_last);
        }
        EACH_VECTOR vstore(VECTOR_AT(tile_row(fields, r) + first), sums[v]);
    }
}

static void add_listed(const PlainMachine *machine, const Operand *x, Tile fields)
{
    for (int64_t j = 0, n; j < machine->hidden.n_units; j += n) {
        n = machine->hidden.n_units - j;
        n = n >= 2 * PANEL ? 2 * PANEL : MIN(n, PANEL);
        if (n == 2 * PANEL)
            add_strip(machine, x, j, 2 * PANEL, fields, 2 * PANEL_VECTORS);
        else
            WITH_VECTORS(padded(n), add_strip(machine, x, j, n, fields, n_vectors));
    }
}

static void exact_fields(const PlainMachine *machine, const Operand *x, Tile fields)
{
    for (int64_t r = 0; r < x->n_rows; r++)
        memcpy(tile_row(fields, r), machine->hidden_bias,
               padded(machine->hidden.n_units) * sizeof(double));
    (x->sparse ? add_listed : add_dense)(machine, x, fields);
}
