/* What a block of rows leaves behind on its way through the network, and who works on it.
 *
 * In training, a team of threads shares one pass. Elsewhere each thread is a team of one, with a
 * pass of its own. No sum depends on the size of the team. */
#pragma once

#include "core/barrier.h"
#include "layer/product.h"
#include "network/parameters.h"
#include "network/subnormals.h"

/* Rows are shared out, and dropout's streams are named, in groups of this many. */
enum { GROUP = 4 };

typedef struct {
    int64_t n_inputs, n_units;
    int activation;
    bool may_list; /* some blocks of its inputs may have enough zeros to be worth listing */
    Panels weights;
    Tile inputs, outputs;  /* padded with zeros, but for plain inputs */
    Tile upper_fields;     /* of a layer that is halved: what the upper half of its inputs adds */
    Panels slopes, deltas; /* of an output by its field; of the loss by the field */
    int64_t *n_lit;        /* the inputs that are not 0, as each member of the team has counted */
} Layer;

typedef struct {
    const Shape *shape;
    const ExampleView *examples;
    Layer *layers, *top;
    bool listed_inputs; /* very sparse rows go straight to lists, and are never spread out */
    bool plain_inputs;  /* dense reals that come in order and need no scaling are read in place */
    double *losses;     /* of each row, weighted */
} Pass;

/* A thread's view of a pass, and its scratch space. */
typedef struct {
    const Pass *pass;
    int rank, team_size;
    Team team;
    const int64_t *order; /* the block is the rows order[first], ..., or if NULL, first, ... */
    int64_t first, n_rows;
    Operand source_rows, source_columns, rows, columns, delta_rows;
    real *square, *strip, *targets;
    real *lone_fields, *lone_targets; /* a real for each row, as of a top layer of one unit */
    real *lone_weights;               /* of a thin layer, or their gradient, side by side */
    double *wide_row;
} Worker;

enum { HELD_TARGETS = 1024 };    /* values, or else one row */
enum { COUNT_STRIDE = 8 };       /* one cache line */
enum { COPIED_FOR = 4 * PANEL }; /* so many units pay for a transposed copy of their inputs */

static inline Panels new_panels(Arena *arena, int64_t depth, int64_t n_units)
{
    return (Panels){ALLOCATE(arena, real, depth * padded(n_units)), depth, n_units};
}

static inline Tile new_tile(Arena *arena, int64_t n_rows, int64_t n_columns)
{
    return (Tile){ALLOCATE(arena, real, n_rows * spread(n_columns)), spread(n_columns)};
}

/* Listing a row costs as much as its dense product with one vector of units. */
INLINE double listed_below(int64_t n_units)
{
    return SPARSE_BELOW * (1 - (double)REAL_LANES / padded(n_units));
}

static inline bool is_plain(const RowSource *source, int64_t n_units)
{
    return source->rows->type == REAL_ROWS && !source->rows->starts && !source->scale &&
           source->density >= listed_below(n_units);
}

/* What a pass may assume of its rows, or must do with them. Only a team of one has them IN_ORDER.
 */
typedef enum { ANY_ORDER, IN_ORDER, SPREAD_OUT } Reading;

/* `learns` makes room for slopes and deltas. */
static Pass new_pass(Arena *arena, const Shape *shape, const real *packed,
                     const ExampleView *examples, bool learns, Reading reading, int team_size)
{
    const RowSource *source = examples->inputs;
    Pass pass = {.shape = shape,
                 .examples = examples,
                 .layers = ALLOCATE(arena, Layer, shape->n_layers),
                 .listed_inputs =
                     source->rows->starts && source->density < 0.1 && reading != SPREAD_OUT,
                 .plain_inputs = reading == IN_ORDER && is_plain(source, shape->sizes[1]),
                 .losses = ALLOCATE(arena, double, shape->block)};
    if (arena->failed)
        return pass;
    bool copies = !pass.listed_inputs && !pass.plain_inputs;
    bool lists_rows = copies && (reading == SPREAD_OUT || source->density < 2 * SPARSE_BELOW);
    Tile below = copies ? new_tile(arena, shape->block, shape->sizes[0]) : (Tile){0};
    for (int l = 0; l < shape->n_layers; l++) {
        int64_t n_units = shape->sizes[l + 1], depth = learns ? shape->block : 0;
        pass.top = &pass.layers[l];
        *pass.top = (Layer){.n_inputs = shape->sizes[l],
                            .n_units = n_units,
                            .activation = shape->activations[l],
                            .may_list = n_units > REAL_LANES && (l || lists_rows),
                            .weights = weights_of(shape, packed, l),
                            .inputs = below,
                            .outputs = new_tile(arena, shape->block, n_units),
                            .slopes = new_panels(arena, depth, n_units),
                            .deltas = new_panels(arena, depth, n_units),
                            .n_lit = ALLOCATE(arena, int64_t, team_size * COUNT_STRIDE)};
        below = pass.top->outputs;
    }
    return pass;
}

INLINE bool is_large(const Layer *layer) { return layer->n_units * layer->n_inputs > 1 << 16; }

/* One unit with many inputs. In a panel, its weights would leave all lanes but one idle. */
INLINE bool is_thin(const Layer *layer) { return layer->n_units == 1 && layer->n_inputs >= 16; }

/* On the way down, a thread owns a range of inputs. If it reads only their weights on the way up
 * too, no weight ever moves between cores. So in training, a large layer's fields are the sum of
 * two halves: always two, so that the sum does not depend on the team. */
static inline void halve_large_layers(Arena *arena, Pass *pass)
{
    for (Layer *layer = pass->layers + pass->listed_inputs; layer <= pass->top; layer++)
        if (is_large(layer) && !is_thin(layer) && layer->n_inputs >= 4 * PANEL)
            layer->upper_fields = new_tile(arena, pass->shape->block, layer->n_units);
}

static Worker new_worker(Arena *arena, const Pass *pass, int rank, int team_size, bool updates)
{
    const Shape *shape = pass->shape;
    const RowSource *source = pass->examples->inputs;
    int64_t block = shape->block, widest = 0;
    bool lists = false; /* a narrow network has no use for them */
    for (const Layer *layer = pass->layers; layer <= pass->top; layer++) {
        bool is_listed = layer == pass->layers && pass->listed_inputs;
        if (layer->may_list || (layer->n_units >= COPIED_FOR && !is_listed))
            widest = MAX(widest, layer->n_inputs);
        lists |= layer->n_units > REAL_LANES;
    }
    Worker worker = {.pass = pass,
                     .rank = rank,
                     .team_size = team_size,
                     .team = {.size = 1},
                     .square = ALLOCATE(arena, real, PANEL * PANEL),
                     .targets =
                         ALLOCATE(arena, real, MAX(HELD_TARGETS, padded(pass->top->n_units))),
                     .lone_fields = ALLOCATE(arena, real, block + REAL_LANES),
                     .lone_targets = ALLOCATE(arena, real, block + REAL_LANES),
                     .wide_row = ALLOCATE(arena, double, MAX(shape->sizes[0], pass->top->n_units))};
    if (is_thin(pass->top))
        worker.lone_weights = ALLOCATE(arena, real, padded(pass->top->n_inputs));
    if (pass->listed_inputs)
        worker.source_rows = new_source_operand(arena, source, block);
    if (lists)
        worker.rows = new_operand(arena, block, widest, widest);
    if (lists && pass->top->deltas.depth) {
        worker.columns = new_operand(arena, widest / team_size + 2 * PANEL, block, block);
        worker.delta_rows = new_operand(arena, block, PANEL, PANEL);
        worker.strip = ALLOCATE(arena, real, REAL_LANES * padded(block));
    }
    if (pass->listed_inputs && updates)
        worker.source_columns =
            new_transposed_operand(arena, block, shape->sizes[0], source->longest);
    return worker;
}

INLINE int64_t row_number(const Worker *worker, int64_t r)
{
    return worker->order ? worker->order[worker->first + r] : worker->first + r;
}

/* One of `n_parts` shares of n items, in whole runs of `grain`. */
INLINE Range part_of(int64_t n, int64_t grain, int part, int n_parts)
{
    Range runs = near_equal_part(CEIL_DIV(n, grain), part, n_parts);
    return (Range){MIN(n, runs.start * grain), MIN(n, runs.stop * grain)};
}

INLINE Range share_of(const Worker *worker, int64_t n, int64_t grain)
{
    return part_of(n, grain, worker->rank, worker->team_size);
}

/* The inputs of layer l are shared out in runs of this many. */
INLINE int64_t input_grain(int l) { return l ? PANEL : REAL_LANES; }

INLINE void wait_for_team(Worker *worker) { meet(&worker->team); }

/* Whether the layer's inputs have enough zeros to be worth listing. */
static inline bool is_sparse(const Worker *worker, const Layer *layer)
{
    int64_t n_lit = 0;
    for (int rank = 0; rank < worker->team_size; rank++)
        n_lit += layer->n_lit[rank * COUNT_STRIDE];
    return layer->may_list &&
           n_lit < listed_below(layer->n_units) * worker->n_rows * layer->n_inputs;
}

INLINE int count_lit(vreal x) { return __builtin_popcount(vless((vreal){0}, vabs(x))); }

/* Lists the rows of a tile, which is padded with zeros, in `room`. */
static inline Operand list_tile(Operand room, Tile tile, int64_t n_rows, int64_t depth)
{
    room.depth = depth;
    start_filling(&room, n_rows, true, false);
    for (int64_t r = 0; r < n_rows; r++)
        list_row(&room, r, tile_row(tile, r));
    return room;
}
