/* Fields are kept from sweep to sweep, and a unit sends only the change in its mean, once that has
 * passed the tolerance. Most units saturate at once, so later sweeps are short lists, and a row
 * that has settled costs nothing. No row's result depends on the others in its block. */
#include "core/threads.h"
#include "layer/product.h"
#include "meanfield/api.h"

enum { BLOCK_ROWS = 192, BLOCK_VALUES = 1 << 20, DENSE_ROWS = 4 * TILE_ROWS };

struct Solver {
    Arena arena;
    Panels from_visible, from_even, from_odd;
    float *even_bias, *odd_bias, *guess;
    float tolerance;
    int max_sweeps;
};

/* The hidden units of one side, for a block of rows. */
typedef struct {
    Panels outgoing;
    Tile fields, sent; /* `sent` holds the means as the other side's fields know them */
} Side;

/* The changes that one side sends. Each row's are either listed in its place, or gathered. */
typedef struct {
    Operand listed, gathered;
    int64_t gathered_rows[BLOCK_ROWS];
    bool settled[BLOCK_ROWS];
} Changes;

INLINE int64_t width_of(Side side) { return side.outgoing.depth; }

static Side new_side(Arena *arena, Panels outgoing, int64_t n_rows)
{
    int64_t stride = spread(outgoing.depth);
    return (Side){outgoing,
                  {ALLOCATE(arena, float, n_rows *stride), stride},
                  {ALLOCATE(arena, float, n_rows *stride), stride}};
}

/* Writes the changes that pass the tolerance, and zeros for the rest. Returns how many passed. */
INLINE int64_t find_changes(Side side, int64_t r, const float *guess, float tolerance, float *out)
{
    const float *fields = tile_row(side.fields, r);
    float *sent = tile_row(side.sent, r);
    int64_t n_changed = 0;
    for (int64_t j = 0, n = width_of(side); j < n; j += LANES) {
        vfloat field = guess ? vload(fields + j) + vload(guess + j) : vload(fields + j);
        vfloat change = vsigmoid(field) - vload(sent + j);
        uint32_t units = (1u << MIN(LANES, n - j)) - 1;
        uint32_t moved = vless(vsplat(tolerance), vabs(change)) & units;
        change = vblend(moved, change, (vfloat){0});
        vstore(out + j, change);
        vstore(sent + j, vload(sent + j) + change);
        n_changed += __builtin_popcount(moved);
    }
    return n_changed;
}

/* Returns whether any row has a change to send. A row without one has settled, if it `may`. */
static bool collect(Changes *changes, Side side, int64_t n_rows, const float *guess,
                    float tolerance, bool may_settle)
{
    Operand *listed = &changes->listed, *gathered = &changes->gathered;
    listed->depth = gathered->depth = width_of(side);
    start_filling(listed, n_rows, true, false);
    start_filling(gathered, 0, false, false);
    for (int64_t r = 0; r < n_rows; r++) {
        listed->starts[r + 1] = listed->starts[r];
        if (changes->settled[r])
            continue;
        float *row = gathered->values + gathered->n_rows * gathered->row_stride;
        int64_t n_changed = find_changes(side, r, guess, tolerance, row);
        if (n_changed >= SPARSE_BELOW * width_of(side))
            changes->gathered_rows[gathered->n_rows++] = r;
        else if (n_changed)
            list_row(listed, r, row);
        else
            changes->settled[r] = may_settle;
    }
    return gathered->n_rows || listed->starts[n_rows];
}

static void send_changes(const Changes *changes, Panels weights, Tile fields)
{
    _Alignas(64) float room[DENSE_ROWS * PANEL];
    const Operand *gathered = &changes->gathered;
    for (int64_t p = 0; p < count_panels(weights.n_units); p++) {
        Tile panel = panel_of(weights, p), to = tile_from(fields, 0, p * PANEL);
        for (int64_t first = 0; first < gathered->n_rows; first += DENSE_ROWS) {
            int64_t n_rows = MIN(DENSE_ROWS, gathered->n_rows - first);
            multiply(gathered, first, n_rows, panel, NO_START, (Tile){room, PANEL});
            for (int64_t i = 0; i < n_rows; i++) {
                float *row = tile_row(to, changes->gathered_rows[first + i]);
                for (int64_t j = 0; j < panel.stride; j += LANES)
                    vstore(row + j, vload(row + j) + vload(room + i * PANEL + j));
            }
        }
        multiply(&changes->listed, 0, changes->listed.n_rows, panel, to, to);
    }
}

static void settle(const Solver *solver, const Operand *visible, Side even, Side odd,
                   Changes *changes)
{
    int64_t n_rows = visible->n_rows;
    for (int64_t p = 0; p < count_panels(width_of(odd)); p++)
        multiply(visible, 0, n_rows, panel_of(solver->from_visible, p),
                 (Tile){solver->odd_bias + p * PANEL, 0}, tile_from(odd.fields, 0, p * PANEL));
    for (int64_t r = 0; r < n_rows; r++)
        memcpy(tile_row(even.fields, r), solver->even_bias, width_of(even) * sizeof(float));
    memset(even.sent.at, 0, n_rows * even.sent.stride * sizeof(float));
    memset(odd.sent.at, 0, n_rows * odd.sent.stride * sizeof(float));
    memset(changes->settled, 0, sizeof changes->settled);

    for (int64_t turn = 0; turn < 2 * (int64_t)solver->max_sweeps; turn++) {
        Side from = turn % 2 ? even : odd, to = turn % 2 ? odd : even;
        bool may_settle = turn >= 2; /* the guess is out of play */
        if (collect(changes, from, n_rows, turn ? NULL : solver->guess, solver->tolerance,
                    may_settle))
            send_changes(changes, from.outgoing, to.fields);
        else if (may_settle)
            break;
    }
}

static void write_means(Side side, int64_t n_rows, float *out)
{
    for (int64_t r = 0, n = width_of(side); r < n_rows; r++)
        for (int64_t j = 0; j < n; j += LANES)
            vstore_part(out + r * n + j, vsigmoid(vload(tile_row(side.fields, r) + j)), n - j);
}

static bool solve(const Solver *solver, const RowSource *source, int64_t start, int64_t stop,
                  float *even_means, float *odd_means, int n_threads)
{
    int64_t n_even = solver->from_even.depth, n_odd = solver->from_odd.depth;
    int64_t widest = MAX(n_even, n_odd);
    int64_t most = MAX(TILE_ROWS, MIN(BLOCK_ROWS, BLOCK_VALUES / MAX(widest, source->longest)));
    int64_t n_blocks = MIN(stop - start, ROUND_UP(CEIL_DIV(stop - start, most), n_threads));
    bool failed = false;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        Arena arena = {0};
        int64_t block = CEIL_DIV(stop - start, n_blocks);
        Operand visible = new_source_operand(&arena, source, block);
        Side even = new_side(&arena, solver->from_even, block);
        Side odd = new_side(&arena, solver->from_odd, block);
        Changes changes = {.listed = new_operand(&arena, block, widest, widest),
                           .gathered = new_operand(&arena, block, widest, widest)};
        failed = arena.failed;
#pragma omp for schedule(dynamic)
        for (int64_t b = 0; b < n_blocks; b++) {
            Range rows = near_equal_part(stop - start, b, n_blocks);
            if (failed)
                continue;
            load_rows(&visible, source, NULL, start + rows.start, rows.stop - rows.start);
            settle(solver, &visible, even, odd, &changes);
            write_means(even, visible.n_rows, even_means + rows.start * n_even);
            write_means(odd, visible.n_rows, odd_means + rows.start * n_odd);
        }
        release(&arena);
    }
    return !failed;
}

static Panels new_panels(Arena *arena, const float *matrix, int64_t depth, int64_t n_units,
                         bool transposed, int n_threads)
{
    Panels panels = {ALLOCATE(arena, float, depth *padded(n_units)), depth, n_units};
    if (panels.values) {
#pragma omp parallel for num_threads(n_threads)
        for (int64_t p = 0; p < count_panels(n_units); p++)
            pack_panel(panels, p, matrix, transposed);
    }
    return panels;
}

static float *new_padded(Arena *arena, const float *values, int64_t n)
{
    float *copy = ALLOCATE(arena, float, padded(n));
    return copy ? memcpy(copy, values, n * sizeof *copy) : NULL;
}

static void close_solver(Solver *solver)
{
    Arena arena = solver->arena; /* holds the solver itself */
    release(&arena);
}

static Solver *open_solver(const Problem *problem, int n_threads)
{
    int64_t n_visible = problem->n_visible, n_even = problem->n_even, n_odd = problem->n_odd;
    const float *between = problem->weights + n_visible * n_odd;
    Arena arena = {0};
    Solver solver = {.from_visible =
                         new_panels(&arena, problem->weights, n_visible, n_odd, false, n_threads),
                     .from_even = new_panels(&arena, between, n_even, n_odd, false, n_threads),
                     .from_odd = new_panels(&arena, between, n_odd, n_even, true, n_threads),
                     .even_bias = new_padded(&arena, problem->even_bias, n_even),
                     .odd_bias = new_padded(&arena, problem->odd_bias, n_odd),
                     .guess = new_padded(&arena, problem->guess, n_odd),
                     .tolerance = problem->tolerance,
                     .max_sweeps = problem->max_sweeps};
    Solver *kept = ALLOCATE(&arena, Solver, 1);
    if (arena.failed) {
        release(&arena);
        return NULL;
    }
    solver.arena = arena;
    return memcpy(kept, &solver, sizeof solver);
}

DEFINE_KERNELS(MeanFieldKernels, mean_field_kernels) = {open_solver, solve, close_solver};
