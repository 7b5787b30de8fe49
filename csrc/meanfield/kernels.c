/* Fields are kept from sweep to sweep, and a unit sends only the change in its mean, once that has
 * passed the tolerance. Most units saturate at once, so later sweeps are sparse. No row's
 * result depends on the others in its block. */
#include "inference/sums.h"
#include "meanfield/api.h"

/* What the threads share of a hidden layer. They are counted from 0, so the first is odd. */
typedef struct {
    int64_t n_units;
    const float *biases;
    Weights up, down; /* to the next layer, and to the hidden layer below */
    float *guess;     /* of an odd layer: the field that its neighbours' activities give */
} Level;

typedef struct {
    const Problem *problem;
    const InputView *visible;
    const Level *levels;
    Solution solution;
    int64_t widest;
    Queue queue;
} Job;

typedef struct {
    float *fields, *sent; /* `sent` holds the means as the neighbours' fields know them */
} State;

typedef struct {
    const Job *job;
    Room room;
    Block block;
    State *states;
    float *changes, *sums;
} Solver;

INLINE void add_tile(const float *from, int64_t n, float *to)
{
    for (int64_t i = 0; i < n; i += LANES)
        vstore(to + i, vload(to + i) + vload(from + i));
}

/* Writes the changes that pass the tolerance, and zeros for the rest. Returns whether any did. */
static bool find_changes(const Solver *solver, int l, const float *guess, float tolerance)
{
    const State state = solver->states[l];
    const Block block = solver->block;
    float *changes = solver->changes;
    const float gain = guess && l == 0 ? solver->job->problem->gain : 1;
    const float *fields = state.fields;
    float *sent = state.sent;
    vint any = {0};
    WITH_VECTORS(block.width, {
        vfloat least[PANEL_VECTORS]; /* no change passes in a lane that has no row */
        EACH_VECTOR least[v] =
            vselect(lane_numbers() + v * LANES < block.n_rows, vsplat(tolerance), vsplat(2.0f));
        for (int64_t j = 0, n = solver->job->levels[l].n_units; j < n; j++) {
            const float guessed = guess ? guess[j] : 0;
            EACH_VECTOR
            {
                vfloat old = vload(VECTOR_AT(sent));
                vfloat change = vsigmoid(gain * vload(VECTOR_AT(fields)) + guessed) - old;
                change = (vfloat)((vint)change & (vabs(change) > least[v]));
                vstore(VECTOR_AT(changes), change);
                vstore(VECTOR_AT(sent), old + change);
                any |= (vint)change;
            }
            fields += n_vectors * LANES, sent += n_vectors * LANES, changes += n_vectors * LANES;
        }
    });
    return lit_lanes((vfloat)any);
}

/* Returns whether the layer had anything to tell its neighbours. */
static bool send_changes(Solver *solver, int l, const float *guess, float tolerance)
{
    const Level *level = &solver->job->levels[l];
    const Block block = solver->block;
    const bool moves = find_changes(solver, l, guess, tolerance);
    for (int to = l - 1; moves && to <= l + 1; to += 2) {
        Weights weights = to < l ? level->down : level->up;
        if (weights.n_units) {
            sum_tile(&solver->room, solver->changes, true, weights, block, solver->sums);
            add_tile(solver->sums, weights.n_units * block.width, solver->states[to].fields);
        }
    }
    return moves;
}

static void settle(Solver *solver)
{
    const Job *job = solver->job;
    const Problem *problem = job->problem;
    const Block block = solver->block;
    for (int l = 0; l < problem->n_layers; l++) {
        for (int64_t j = 0; j < job->levels[l].n_units; j++)
            EACH_LANE_OF (block, r)
                vstore(solver->states[l].fields + j * block.width + r,
                       vsplat(job->levels[l].biases[j]));
        memset(solver->states[l].sent, 0, job->levels[l].n_units * block.width * sizeof(float));
    }
    sum_inputs(&solver->room, job->visible, weights_of(problem->layers), block, solver->sums);
    add_tile(solver->sums, job->levels->n_units * block.width, solver->states->fields);
    for (int64_t turn = 0; turn < 2 * (int64_t)problem->max_sweeps; turn++) {
        bool moves = turn < 2; /* the guess is still in play */
        for (int l = turn % 2; l < problem->n_layers; l += 2)
            moves |=
                send_changes(solver, l, turn ? NULL : job->levels[l].guess, problem->tolerance);
        if (!moves)
            break;
    }
}

/* The odd layers are summed out, and the even ones are independent units with their means. */
static void write_energies(Solver *solver, double *out)
{
    const Job *job = solver->job;
    const Block block = solver->block;
    double energies[PANEL] = {0};
    for (int l = 1; l < job->problem->n_layers; l += 2)
        send_changes(solver, l, NULL, 0);
    for (int l = 0; l < job->problem->n_layers; l++)
        for (int64_t j = 0; j < job->levels[l].n_units; j++)
            EACH_LANE_OF (block, r) {
                const int64_t at = j * block.width + r;
                vfloat field = vload(solver->states[l].fields + at), term;
                if (l % 2) {
                    vfloat mean = vload(solver->states[l].sent + at), size = vabs(field);
                    vfloat entropy = vsoftplus(-size) + size * vmin(mean, 1 - mean);
                    term = job->levels[l].biases[j] * mean + entropy;
                } else {
                    term = vsoftplus(field);
                }
                add_widened(energies + r, term, -1);
            }
    memcpy(out + block.start, energies, block.n_rows * sizeof *out);
}

static bool are_finite(const float *values, int64_t n)
{
    vint marks = {0};
    for (int64_t i = 0; i < n; i += LANES)
        marks |= mark_not_finite(vload_part(values + i, n - i));
    return !lit_lanes((vfloat)marks);
}

/* Returns whether all fields are finite. */
static bool solve_block(Solver *solver)
{
    const Job *job = solver->job;
    settle(solver);
    for (int l = 0; l < job->problem->n_layers; l++) {
        const float *fields = solver->states[l].fields;
        const int64_t n_units = job->levels[l].n_units, n = n_units * solver->block.width;
        if (!are_finite(fields, n))
            return false;
        if (!job->solution.means[l])
            continue;
        for (int64_t i = 0; i < n; i += LANES)
            vstore(solver->sums + i, vsigmoid(vload(fields + i)));
        write_rows(solver->block, solver->sums, n_units, job->solution.means[l]);
    }
    if (job->solution.energies)
        write_energies(solver, job->solution.energies);
    return true;
}

static void solve_blocks(Job *job)
{
    const int64_t width = job->queue.size;
    Solver solver = {.job = job};
    open_room(&solver.room, weights_of(job->problem->layers), job->widest, width);
    Arena *arena = &solver.room.arena;
    solver.changes = SCRATCH(arena, float, width * job->widest);
    solver.sums = SCRATCH(arena, float, width * job->widest);
    solver.states = ALLOCATE(arena, State, job->problem->n_layers);
    for (int l = 0; solver.states && l < job->problem->n_layers; l++)
        solver.states[l] = (State){SCRATCH(arena, float, width * job->levels[l].n_units),
                                   SCRATCH(arena, float, width * job->levels[l].n_units)};
    Range mine = {0};
    bool finite = true;
    while (finite && !has_failed(&solver.room) && take_block(&job->queue, &mine, &solver.block))
        finite = solve_block(&solver);
    close_room(&solver.room, &job->queue, finite ? ALL_ANSWERED : solver.block.start);
}

static Weights transposed_copy(Arena *arena, Weights weights)
{
    Tile copy = {ALLOCATE(arena, float, weights.n_units *spread(weights.n_inputs)),
                 spread(weights.n_inputs)};
    if (copy.at)
        transpose(weights.values, weights.n_inputs, weights.n_units, copy);
    return (Weights){copy, weights.n_units, weights.n_inputs, false};
}

static void add_field(const float *activities, Weights weights, float *restrict field)
{
    for (int64_t i = 0; i < weights.n_inputs; i++)
        for (int64_t j = 0; j < weights.n_units; j++)
            field[j] += activities[i] * tile_row(weights.values, i)[j];
}

/* Returns whether the guesses are finite, and so all weights between hidden layers. */
static bool set_levels(Arena *arena, const Problem *problem, Level *levels)
{
    const int n = problem->n_layers;
    for (int l = 0; l < n; l++) {
        const PlainLayer *layer = problem->layers + l;
        levels[l].n_units = layer->n_units;
        levels[l].biases = layer->biases;
        levels[l].guess = ALLOCATE(arena, float, layer->n_units);
        const Weights given = weights_of(layer);
        if (l && given.transposed) {
            levels[l].down = (Weights){given.values, given.n_units, given.n_inputs, false};
            levels[l - 1].up = transposed_copy(arena, levels[l].down);
        } else if (l) {
            levels[l - 1].up = given;
            levels[l].down = transposed_copy(arena, given);
        }
    }
    bool finite = true;
    for (int l = 0; l < n && !arena->failed; l += 2) {
        if (l)
            add_field(problem->activities[l - 1], levels[l - 1].up, levels[l].guess);
        if (l + 1 < n)
            add_field(problem->activities[l + 1], levels[l + 1].down, levels[l].guess);
        for (int64_t j = 0; l == 0 && problem->lean && j < levels->n_units; j++)
            levels->guess[j] += problem->lean[j];
        finite &= are_finite(levels[l].guess, levels[l].n_units);
    }
    return finite;
}

static int64_t solve(const Problem *problem, const InputView *visible, int64_t start, int64_t stop,
                     Solution solution, int n_threads)
{
    int64_t widest = 0;
    for (int l = 0; l < problem->n_layers; l++)
        widest = MAX(widest, problem->layers[l].n_units);
    Arena arena = {0};
    Level *levels = ALLOCATE(&arena, Level, problem->n_layers);
    Job job = {problem,  visible, levels,
               solution, widest,  new_queue(start, stop, widest, n_threads)};
    bool finite = levels && set_levels(&arena, problem, levels);
    if (finite && !arena.failed)
        ON_THREADS(n_threads, solve_blocks(&job));
    release(&arena);
    return arena.failed ? OUT_OF_MEMORY : finite ? job.queue.outcome : start;
}

DEFINE_KERNELS(MeanFieldKernels, mean_field_kernels) = {solve};
