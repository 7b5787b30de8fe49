/* The sum over visible sites of log p(site | all the others), for a block of rows. */
#pragma once

#include <math.h>

#include "rbm/exact_fields.h"

enum { FLIPS = MIN(4, DOUBLE_LANES) };

typedef struct {
    const PlainMachine *machine;
    int64_t n_rows;
    Tile values, fields; /* the rows, densely, and their hidden fields */
    Tile on, off;        /* binary hidden units: sigmoid(field) and sigmoid(-field) */
    Tile weights;        /* of the inputs in hand */
    double *moved;       /* a row of fields */
    double *totals;      /* of each row's log-normalisers */
} Block;

static void gather_weights(const PlainMachine *machine, int64_t input, double *out)
{
    widen(weights_from(machine, input), machine->hidden.n_units, out);
}

/* The hidden log-normalisers of a row, once its fields have moved by `change` times the weights
 * `to`, less the weights `from`. */
static double moved_total(const Block *block, int64_t r, double change, const double *to,
                          const double *from)
{
    const double *fields = tile_row(block->fields, r);
    for (int64_t j = 0; j < block->machine->hidden.n_units; j += DOUBLE_LANES)
        vstore(block->moved + j,
               vload(fields + j) +
                   change * (from ? vload(to + j) - vload(from + j) : vload(to + j)));
    return log_normalizers(block->machine->hidden, block->moved);
}

/* A sum of exponentials, as exp(peak) * sum. */
typedef struct {
    double peak, sum;
} LogSum;

INLINE void add_term(LogSum *total, double term)
{
    double peak = MAX(total->peak, term);
    *total = (LogSum){peak, total->sum * exp(total->peak - peak) + exp(term - peak)};
}

/* Given the others, a Gaussian unit is a mixture of normals of variance 1, which the trapezoid
 * rule with steps of 1 integrates to 6e-9. The nodes run outward from its mean given the hidden
 * means until nothing more can come: with binary hidden units no normal is centred beyond `ends`,
 * and with the others the density has one peak. */
static void score_gaussian(const Block *block, int64_t site, double *out)
{
    enum { MOST_NODES = 1000, NEGLIGIBLE = 25 };
    Units hidden = block->machine->hidden;
    const double *weights = block->weights.at;
    double bias = block->machine->visible_bias[site], ends[2] = {bias, bias};
    gather_weights(block->machine, site, block->weights.at);
    for (int64_t j = 0; j < hidden.n_units; j++)
        ends[weights[j] > 0] += weights[j];
    for (int64_t r = 0; r < block->n_rows; r++) {
        vdouble pull = {0};
        for (int64_t j = 0; j < hidden.n_units; j += DOUBLE_LANES)
            pull +=
                vload(weights + j) * unit_mean(hidden.kind, vload(tile_row(block->fields, r) + j));
        double own = tile_row(block->values, r)[site], centre = bias + vsum(pull);
        LogSum total = {-INFINITY, 0};
        for (int side = 0; side < 2; side++)
            for (int node = side; node < MOST_NODES; node++) {
                double x = centre + (side ? node : -node),
                       beyond = side ? ends[1] - x : x - ends[0];
                double term = (x - own) * (bias - (x + own) / 2) - block->totals[r] +
                              moved_total(block, r, x - own, weights, NULL);
                double room = hidden.kind == BINARY && beyond > 0 ? beyond * beyond / 2 : 0;
                add_term(&total, term);
                if (!(term + room > total.peak - NEGLIGIBLE))
                    break;
            }
        out[r] -= total.peak + log(total.sum);
    }
}

/* For n inputs, `step` apart from `first`: their weights w, then exp(w), then exp(-w). Returns the
 * largest magnitude among the weights. */
static double tabulate(const PlainMachine *machine, int64_t first, int64_t step, int64_t n,
                       Tile factors)
{
    vdouble largest = {0};
    for (int64_t f = 0; f < n; f++) {
        gather_weights(machine, MIN(first + f * step, machine->visible.n_units - 1),
                       tile_row(factors, f));
        for (int64_t j = 0; j < machine->hidden.n_units; j += DOUBLE_LANES) {
            vdouble w = vload(tile_row(factors, f) + j), factor = vexp(w);
            vstore(tile_row(factors, n + f) + j, factor);
            vstore(tile_row(factors, 2 * n + f) + j, 1 / factor);
            largest = vmax(largest, vabs(w));
        }
    }
    double most = 0;
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        most = MAX(most, largest[lane]);
    return most;
}

/* For fields that move by up to `reach`: the units whose factors a vector of doubles can take. 0
 * means that the logarithms must be taken one by one. */
INLINE int64_t product_span(Units hidden, double reach)
{
    return hidden.kind == BINARY && reach < 300 ? (int64_t)(600 / (reach + 1e-3)) * DOUBLE_LANES
                                                : 0;
}

/* When an input moves by +-1, a binary hidden unit's log-normaliser gains log(off + on exp(+-w)):
 * a product with one logarithm per `span` units. */
INLINE vdouble gains_of_flips(const double *on, const double *off, const double *factors[FLIPS],
                              int64_t n, int64_t span)
{
    vdouble gains = {0};
    for (int64_t first = 0; first < n; first += span) {
        vdouble products[FLIPS];
        UNROLLED for (int f = 0; f < FLIPS; f++) products[f] = vsplat(1.0);
        for (int64_t j = first; j < MIN(n, first + span); j += DOUBLE_LANES)
            UNROLLED for (int f = 0; f < FLIPS; f++) products[f] *=
                vload(off + j) + vload(on + j) * vload(factors[f] + j);
        UNROLLED for (int f = 0; f < FLIPS; f++) gains[f] += vsum(vlog(products[f]));
    }
    return gains;
}

/* For FLIPS inputs: log sigmoid(F(v with that input flipped to 1 - v) - F(v)). */
static void score_flips(const Block *block, int64_t first, double *out)
{
    Units hidden = block->machine->hidden;
    int n_flips = (int)MIN(FLIPS, block->machine->visible.n_units - first);
    int64_t span = product_span(hidden, tabulate(block->machine, first, 1, FLIPS, block->weights));
    for (int64_t r = 0; r < block->n_rows; r++) {
        const double *values = tile_row(block->values, r) + first, *factors[FLIPS];
        for (int f = 0; f < FLIPS; f++)
            factors[f] = tile_row(block->weights, (values[f] == 0 ? 1 : 2) * FLIPS + f);
        vdouble gains = gains_of_flips(tile_row(block->on, r), tile_row(block->off, r), factors,
                                       span ? hidden.n_units : 0, span);
        for (int f = 0; f < n_flips; f++) {
            double change = 1 - 2 * values[f];
            if (!span || fabs(change) != 1)
                gains[f] = moved_total(block, r, change, tile_row(block->weights, f), NULL) -
                           block->totals[r];
            gains[f] += change * block->machine->visible_bias[first + f];
        }
        out[r] -= vsum(vblend((1u << n_flips) - 1, vsoftplus(gains), (vdouble){0}));
    }
}

/* The gain of a row's hidden log-normalisers, when a site goes from its own category to each. */
static void gains_of_categories(const Block *block, int64_t r, int64_t own, int64_t span,
                                double *gains)
{
    const int64_t n = count_categories(block->machine->visible),
                  n_hidden = block->machine->hidden.n_units;
    const Tile weights = block->weights;
    for (int64_t q = 0; q < n && !span; q++)
        gains[q] = moved_total(block, r, 1, tile_row(weights, q), tile_row(weights, own)) -
                   block->totals[r];
    for (int64_t j = 0; j < n_hidden && span; j += DOUBLE_LANES)
        vstore(block->moved + j,
               vload(tile_row(block->on, r) + j) * vload(tile_row(weights, 2 * n + own) + j));
    for (int64_t q = 0; q < n && span; q += FLIPS) {
        const double *factors[FLIPS];
        for (int f = 0; f < FLIPS; f++)
            factors[f] = tile_row(weights, n + MIN(q + f, n - 1));
        vstore(gains + q,
               gains_of_flips(block->moved, tile_row(block->off, r), factors, n_hidden, span));
    }
}

static void score_category(const Block *block, int64_t site, double *out)
{
    const PlainMachine *machine = block->machine;
    const int64_t n_sites = machine->visible.n_sites, n = count_categories(machine->visible);
    const int64_t span =
        product_span(machine->hidden, 2 * tabulate(machine, site, n_sites, n, block->weights));
    const double *bias = machine->visible_bias + site;
    double gains[n + DOUBLE_LANES];
    for (int64_t r = 0; r < block->n_rows; r++) {
        int64_t own = 0;
        while (own + 1 < n && tile_row(block->values, r)[own * n_sites + site] == 0)
            own++;
        gains_of_categories(block, r, own, span, gains);
        gains[own] = 0;
        double peak = 0;
        for (int64_t q = 0; q < n; q++) {
            gains[q] += bias[q * n_sites] - bias[own * n_sites];
            peak = MAX(peak, gains[q]);
        }
        vdouble sum = {0};
        for (int64_t q = 0; q < n; q += DOUBLE_LANES)
            sum +=
                vblend(real_units(q, n), vexp(vload_part(gains + q, n - q) - peak), (vdouble){0});
        out[r] -= peak + log(vsum(sum));
    }
}

static void pseudo_likelihood(const Block *block, const Operand *x, int64_t every, double *out)
{
    Units visible = block->machine->visible, hidden = block->machine->hidden;
    for (int64_t r = 0; r < block->n_rows; r++) {
        out[r] = 0;
        memset(tile_row(block->values, r), 0, visible.n_units * sizeof(double));
        add_row(x, r, 1, tile_row(block->values, r));
        for (int64_t j = 0; j < hidden.n_units && hidden.kind == BINARY; j += DOUBLE_LANES) {
            vdouble field = vload(tile_row(block->fields, r) + j);
            vstore(tile_row(block->on, r) + j, vsigmoid(field));
            vstore(tile_row(block->off, r) + j, vsigmoid(-field));
        }
    }
    int64_t at_once = visible.kind == BINARY ? FLIPS : 1, n_scored = 0;
    for (int64_t site = (every - 1) / 2 * at_once % visible.n_sites; site < visible.n_sites;
         site += every * at_once) {
        n_scored += MIN(at_once, visible.n_sites - site);
        (visible.kind == BINARY        ? score_flips
         : visible.kind == CATEGORICAL ? score_category
                                       : score_gaussian)(block, site, out);
    }
    for (int64_t r = 0; r < block->n_rows; r++)
        out[r] *= (double)visible.n_sites / n_scored;
}
