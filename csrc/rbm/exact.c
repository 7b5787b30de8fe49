/* Free energy and pseudo-likelihood, in double precision. */
#define DOUBLE_PRECISION

#include <math.h>

#include "rbm/conditional.h"

enum { BLOCK = 48, FLIPS = MIN(4, DOUBLE_LANES) };

/* A block of rows with their fields. The last four serve the pseudo-likelihood alone. */
typedef struct {
    Operand x;
    Tile fields;
    Tile values, on, off; /* the rows, densely; sigmoid(field) and sigmoid(-field) */
    Tile factors;         /* for FLIPS inputs: their weights w, then exp(w), then exp(-w) */
} Block;

typedef void ScoreBlock(const Conditional *layer, const double *input_bias, Block *block,
                        double *out);

/* F(v) = -b . v - sum over units of softplus(field). */
static void free_energy_of(const Conditional *layer, const double *input_bias, Block *block,
                           double *out)
{
    for (int64_t r = 0; r < block->x.n_rows; r++) {
        vdouble sum = {0};
        for (int64_t j = 0; j < layer->n_units; j += DOUBLE_LANES)
            sum += vblend(real_units(j, layer->n_units),
                          vsoftplus(vload(tile_row(block->fields, r) + j)), (vdouble){0});
        out[r] = -dot_row(&block->x, r, input_bias) - vsum(sum);
    }
}

/* Tabulates the inputs from `first`, and returns the largest magnitude among their weights. */
static double tabulate(const Conditional *layer, int64_t first, Tile factors)
{
    vdouble largest = {0};
    for (int f = 0; f < FLIPS; f++)
        for (int64_t j = 0; j < layer->n_units; j += DOUBLE_LANES) {
            Tile panel = panel_of(weights_of(layer), j / PANEL);
            vdouble w = vload(tile_row(panel, MIN(first + f, layer->n_inputs - 1)) + j % PANEL);
            vdouble factor = vexp(w);
            vstore(tile_row(factors, f) + j, w);
            vstore(tile_row(factors, FLIPS + f) + j, factor);
            vstore(tile_row(factors, 2 * FLIPS + f) + j, 1 / factor);
            largest = vmax(largest, vabs(w));
        }
    double most = 0;
    for (int lane = 0; lane < DOUBLE_LANES; lane++)
        most = MAX(most, largest[lane]);
    return most;
}

/* How much the units' log-normalisers gain when an input moves by `change`. */
static double gain_of_move(const double *fields, const double *weights, double change, int64_t n)
{
    vdouble sum = {0};
    for (int64_t j = 0; j < n; j += DOUBLE_LANES)
        sum += vsoftplus(vload(fields + j) + change * vload(weights + j)) -
               vsoftplus(vload(fields + j));
    return vsum(sum);
}

/* The same for moves of +-1, where softplus(f + w) - softplus(f) = log(off + on exp(w)): a product
 * with one logarithm per `span` units. */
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

/* The sum over inputs of log sigmoid(F(v with that input flipped to 1 - v) - F(v)). */
static void pseudo_likelihood_of(const Conditional *layer, const double *input_bias, Block *block,
                                 double *out)
{
    int64_t n_units = layer->n_units, n_rows = block->x.n_rows;
    for (int64_t r = 0; r < n_rows; r++) {
        out[r] = 0;
        memset(tile_row(block->values, r), 0, layer->n_inputs * sizeof(double));
        add_row(&block->x, r, 1, tile_row(block->values, r));
        for (int64_t j = 0; j < n_units; j += DOUBLE_LANES) {
            vdouble field = vload(tile_row(block->fields, r) + j);
            vstore(tile_row(block->on, r) + j, vsigmoid(field));
            vstore(tile_row(block->off, r) + j, vsigmoid(-field));
        }
    }
    for (int64_t first = 0; first < layer->n_inputs; first += FLIPS) {
        /* A factor lies between exp(-|w|) and exp(|w|), and a lane's product must stay a double. */
        int64_t span =
            (int64_t)(600 / (tabulate(layer, first, block->factors) + 1e-3)) * DOUBLE_LANES;
        for (int64_t r = 0; r < n_rows; r++) {
            const double *values = tile_row(block->values, r) + first, *factors[FLIPS];
            for (int f = 0; f < FLIPS; f++)
                factors[f] = tile_row(block->factors, (values[f] == 0 ? 1 : 2) * FLIPS + f);
            vdouble gains = gains_of_flips(tile_row(block->on, r), tile_row(block->off, r), factors,
                                           span ? n_units : 0, span);
            int n_flips = (int)MIN(FLIPS, layer->n_inputs - first);
            for (int f = 0; f < n_flips; f++) {
                double change = 1 - 2 * values[f];
                if (!span || fabs(change) != 1)
                    gains[f] = gain_of_move(tile_row(block->fields, r), tile_row(block->factors, f),
                                            change, n_units);
                gains[f] += change * input_bias[first + f];
            }
            out[r] -= vsum(vblend((1u << n_flips) - 1, vsoftplus(gains), (vdouble){0}));
        }
    }
}

static Tile new_tile(Arena *arena, int64_t n_rows, int64_t n_columns)
{
    return (Tile){ALLOCATE(arena, double, n_rows *spread(n_columns)), spread(n_columns)};
}

static bool score(ScoreBlock *score_block, const Conditional *layer, const double *input_bias,
                  const RowSource *inputs, int64_t start, int64_t stop, double *out, int n_threads)
{
    bool failed = false;
    (void)n_threads;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        Arena arena = {0};
        Range share = my_share(stop - start);
        int64_t n_rows = MIN(BLOCK, share.stop - share.start), n_units = layer->n_units;
        int64_t n_flipped = score_block == pseudo_likelihood_of ? n_rows : 0;
        Block block = {
            new_source_operand(&arena, inputs, n_rows),   new_tile(&arena, n_rows, n_units),
            new_tile(&arena, n_flipped, layer->n_inputs), new_tile(&arena, n_flipped, n_units),
            new_tile(&arena, n_flipped, n_units),         new_tile(&arena, 3 * FLIPS, n_units)};
        failed = arena.failed;
        for (int64_t row = start + share.start; row < start + share.stop && !failed; row += BLOCK) {
            load_rows(&block.x, inputs, NULL, row, MIN(BLOCK, start + share.stop - row));
            for (int64_t panel = 0; panel < count_panels(n_units); panel++)
                compute_fields(layer, panel, &block.x, 0, block.x.n_rows,
                               tile_from(block.fields, 0, panel * PANEL));
            score_block(layer, input_bias, &block, out + row);
        }
        release(&arena);
    }
    return !failed;
}

static bool free_energy(const Conditional *layer, const double *input_bias, const RowSource *inputs,
                        int64_t start, int64_t stop, double *out, int n_threads)
{
    return score(free_energy_of, layer, input_bias, inputs, start, stop, out, n_threads);
}

static bool pseudo_likelihood(const Conditional *layer, const double *input_bias,
                              const RowSource *inputs, int64_t start, int64_t stop, double *out,
                              int n_threads)
{
    return score(pseudo_likelihood_of, layer, input_bias, inputs, start, stop, out, n_threads);
}

DEFINE_KERNELS(ExactKernels, exact_kernels) = {pack, free_energy, pseudo_likelihood};
