/* Scores of a few rows against every unit. A unit has a lane and rows are broadcast, so a row may
 * be of any width: dense ones come a run of features at a time, sparse ones a value at a time. */
#pragma once

#include "core/threads.h"
#include "sketch/frame.h"
#include "winner/api.h"

enum { SHARING_ROWS = VECTOR_BYTES == 64 ? 8 : 4 }; /* that share each load of the units */
enum { MOST_VECTORS = VECTOR_BYTES == 64 ? 3 : 2, SPARSE_VECTORS = 10 };
enum { BAND = 128 };               /* features that crowded sparse rows go through together */
enum { PITCH = RUN + REAL_LANES }; /* between rows' runs: constant, which spares registers */

/* The terms that a score adds in turn, which bound its rounding error. */
INLINE int64_t chain_length(int64_t n_features) { return MIN(n_features, RUN) + n_features / BAND; }

typedef struct {
    Reader reader;
    const Sketch *sketch;
    int64_t n_units, n_slots; /* the slots pad the units to whole panels */
    real *runs;
    int32_t *places;       /* of the features in runs of sparse rows */
    uintptr_t next_runs;   /* where dense rows go on: asked for while the scores are summed */
    real *scores;          /* MOST_ROWS x n_slots */
    real sizes[MOST_ROWS]; /* a row's score against the centre; |x|^2 by product */
} Scorer;

static Scorer open_scorer(Arena *arena, Reader reader, const Sketch *sketch, int64_t n_units)
{
    Scorer self = {.reader = reader,
                   .sketch = sketch,
                   .n_units = n_units,
                   .n_slots = ROUND_UP(n_units, PANEL)};
    self.runs = ALLOCATE(arena, real, MOST_ROWS * PITCH);
    if (sketch->sparse)
        self.places = ALLOCATE(arena, int32_t, MOST_ROWS * PITCH);
    if (sketch->layout == IN_PANELS)
        self.scores = ALLOCATE(arena, real, MOST_ROWS * self.n_slots);
    return self;
}

/* A run of n features from `start` on, of some vectors of units from `unit` on. */
typedef struct {
    int64_t unit, start, n;
} Piece;

/* Asks for this piece's share of the rows that are read next. Returns a vector of later units. */
INLINE uintptr_t look_ahead(const Scorer *self, Piece piece, int64_t row, int n_rows, int n_vectors)
{
    enum { WIDEST = MOST_VECTORS * REAL_LANES };
    int64_t size = value_size(self->reader.rows), stride = self->reader.rows->stride * size;
    for (int64_t at = piece.unit / WIDEST * 64; at < MIN(RUN * size, stride);
         at += CEIL_DIV(self->n_units, WIDEST) * 64)
        UNROLLED for (int i = 0; i < n_rows; i++)
            __builtin_prefetch((void *)(self->next_runs + (row + i) * stride + at), 0, 2);
    int64_t later = piece.unit + (n_vectors + row / SHARING_ROWS % MOST_VECTORS) * REAL_LANES;
    int64_t start = later < self->n_slots ? piece.start : piece.start + RUN;
    return (uintptr_t)in_panels(self->sketch,
                                later < self->n_slots ? later : later % self->n_slots) +
           start * PANEL * sizeof(real);
}

/* Adds a piece to the scores of n_rows rows from `row` on. */
INLINE void score_tile(int method, const Scorer *self, Piece piece, int64_t row, const int n_rows,
                       const int n_vectors)
{
    const real *points[MOST_VECTORS], *runs = self->runs + row * PITCH;
    UNROLLED for (int v = 0; v < n_vectors; v++) points[v] =
        in_panels(self->sketch, piece.unit + v * REAL_LANES) + piece.start * PANEL;
    bool is_large = self->n_slots * self->sketch->depth * sizeof(real) > 1 << 19; /* for L2 */
    uintptr_t next_points = look_ahead(self, piece, row, n_rows, n_vectors);
    next_points = is_large ? next_points : (uintptr_t)points[0];
    vreal sums[MAX(SHARING_ROWS, 6)][MOST_VECTORS] = {{{0}}};
    for (int64_t j = 0; j < piece.n; j++) {
        __builtin_prefetch((void *)(next_points + j * PANEL * sizeof(real)), 0, 2);
        UNROLLED for (int i = 0; i < n_rows; i++) UNROLLED for (int v = 0; v < n_vectors; v++)
        {
            vreal w = vload(points[v] + j * PANEL);
            sums[i][v] = add_term(method, sums[i][v], vsplat(runs[i * PITCH + j]), w);
        }
    }
    Tile scores = tile_from((Tile){self->scores, self->n_slots}, row, piece.unit);
    Tile before = piece.start ? scores : (Tile){(real *)self->sketch->lengths + piece.unit, 0};
    bool adds = piece.start || method == BY_PRODUCT;
    UNROLLED for (int i = 0; i < n_rows; i++) UNROLLED for (int v = 0; v < n_vectors; v++)
        vstore(tile_row(scores, i) + v * REAL_LANES,
               adds ? sums[i][v] + vload(tile_row(before, i) + v * REAL_LANES) : sums[i][v]);
}

/* With 16 registers, a product leaves room for tiles of six rows, which hide more of the latency.
 */
INLINE void score_block(int method, int n_vectors, const Scorer *self, int64_t n_rows, Piece piece)
{
    int64_t row = 0;
    if (SHARING_ROWS < 6 && method == BY_PRODUCT)
        for (; row < 24 && row + SHARING_ROWS < n_rows; row += 6)
            score_tile(method, self, piece, row, 6, n_vectors);
    for (; row < n_rows; row += SHARING_ROWS)
        score_tile(method, self, piece, row, SHARING_ROWS, n_vectors);
}

/* Reads a run of features from `start` on, of some rows. Returns how many there are. */
INLINE int64_t read_run(Scorer *self, int64_t first, int64_t n_rows, int64_t start,
                        const double *factors)
{
    const RowView *rows = self->reader.rows;
    int64_t n = MIN(RUN, rows->n_columns - start);
    read_framed_span(&self->reader, (Span){first, n_rows, start, n, factors, {self->runs, PITCH}});
    int64_t next = start + n < rows->n_columns ? first * rows->stride + start + n
                                               : (first + n_rows) * rows->stride;
    self->next_runs = (uintptr_t)rows->values + value_size(rows) * next;
    return n;
}

INLINE void score_dense_rows(int method, Scorer *self, int64_t first, int64_t n_rows)
{
    double factors[MOST_ROWS];
    row_factors(&self->reader, first, n_rows, factors);
    memset(self->sizes, 0, sizeof self->sizes);
    for (int64_t start = 0; start < self->reader.rows->n_columns; start += RUN) {
        int64_t n = read_run(self, first, n_rows, start, factors);
        for (int64_t i = 0; i < n_rows; i++)
            self->sizes[i] += size_of(method, self->runs + i * PITCH, n);
        for (int64_t unit = 0, n_vectors; unit < self->n_units; unit += n_vectors * REAL_LANES) {
            int64_t left = CEIL_DIV(self->n_units - unit, REAL_LANES);
            n_vectors = left == 4 ? 2 : MIN(left, MOST_VECTORS);
            UNROLLED for (int v = 1; v <= MOST_VECTORS; v++) if (v == n_vectors)
                score_block(method, v, self, n_rows, (Piece){unit, start, n});
        }
    }
}

/* Some stored values of a row, and where the features that they multiply lie in a panel. */
typedef struct {
    real *values;
    const int32_t *places;
    int64_t n;
} Entries;

/* Adds to some vectors of scores the entries' multiples of the units from `unit` on. */
INLINE void add_entries(int n_vectors, const Sketch *sketch, int64_t unit, const Entries *entries,
                        int64_t n_rows, Tile from, Tile scores)
{
    enum { IN_PANEL = PANEL / REAL_LANES };
    const real *points[SPARSE_VECTORS];
    UNROLLED for (int v = 0; v < n_vectors; v++) points[v] =
        v % IN_PANEL ? points[v - 1] + REAL_LANES : in_panels(sketch, unit + v * REAL_LANES);
    for (int64_t i = 0; i < n_rows; i++) {
        Entries row = entries[i];
        vreal sums[SPARSE_VECTORS] = {{0}};
        for (int64_t j = 0; j < row.n; j++)
            UNROLLED for (int v = 0; v < n_vectors; v++) sums[v] +=
                row.values[j] * vload(points[v] + (int64_t)row.places[j] * PANEL);
        UNROLLED for (int v = 0; v < n_vectors; v++)
            vstore(tile_row(scores, i) + unit + v * REAL_LANES,
                   vload(tile_row(from, i) + unit + v * REAL_LANES) + sums[v]);
    }
}

/* Takes up to RUN of the values that are left of row i, from the columns under `limit`. */
INLINE Entries take_entries(Scorer *self, const RowView *rows, int64_t i, Range *left,
                            int64_t limit, double factor)
{
    const int32_t *columns = rows->columns + left->start;
    int64_t start = left->start, n = MIN(RUN, left->stop - start);
    if (limit < rows->n_columns) {
        int32_t n_under = 0;
        for (int64_t j = 0, most = MIN(n, BAND); j < most; j++)
            n_under += columns[j] < (int32_t)limit;
        n = n_under;
    }
    real *values = self->runs + i * PITCH;
    vdouble squares = {0};
    for (int64_t j = 0; j < n; j += DOUBLE_LANES) {
        vdouble x = pick_doubles(rows, start + j, MIN(n - j, DOUBLE_LANES)) * factor;
        store_doubles(values + j, x);
        squares += x * x;
    }
    self->sizes[i] += (real)vsum(squares);
    left->start += n;
    if (self->sketch->depth == rows->n_columns)
        return (Entries){values, columns, n};
    int32_t *places = self->places + i * PITCH;
    for (int64_t j = 0; j < n; j++)
        places[j] = self->sketch->places[columns[j]];
    return (Entries){values, places, n};
}

/* Each stored value adds its multiple of one feature of the units. Rows that share many features
 * go through a band of them together, while it is in the first cache. */
static void score_sparse_rows(Scorer *self, int64_t first, int64_t n_rows)
{
    const RowView *rows = self->reader.rows;
    const Sketch *sketch = self->sketch;
    bool are_crowded =
        rows->starts[rows->n_rows] - rows->starts[0] > rows->n_rows * rows->n_columns / 8;
    int64_t band = are_crowded ? BAND : rows->n_columns, limit = 0;
    double factors[MOST_ROWS];
    Range left[MOST_ROWS];
    Entries entries[MOST_ROWS];
    row_factors(&self->reader, first, n_rows, factors);
    for (int64_t i = 0; i < n_rows; i++) {
        left[i] = (Range){rows->starts[first + i], rows->starts[first + i + 1]};
        self->sizes[i] = (real)(0 * (factors[i] *= sketch->frame.scale));
    }
    Tile from = {sketch->lengths, 0}, scores = {self->scores, self->n_slots};
    for (bool goes_on = true; goes_on; from = scores) {
        goes_on = false, limit += band;
        for (int64_t i = 0; i < n_rows; i++) {
            WITH_TYPED(rows,
                       entries[i] = take_entries(self, &typed, i, left + i, limit, factors[i]));
            goes_on |= left[i].start < left[i].stop;
        }
        int64_t n_parts = CEIL_DIV(self->n_slots, SPARSE_VECTORS * REAL_LANES / PANEL * PANEL);
        for (int64_t part = 0; part < n_parts; part++) {
            Range panels = near_equal_part(self->n_slots / PANEL, part, n_parts);
            int64_t unit = panels.start * PANEL;
            int64_t n_vectors =
                CEIL_DIV(MIN(panels.stop * PANEL, self->n_units) - unit, REAL_LANES);
            UNROLLED for (int v = 1; v <= SPARSE_VECTORS; v++) if (v == n_vectors)
                add_entries(v, sketch, unit, entries, n_rows, from, scores);
        }
    }
}

/* Fills the scores and the sizes of up to MOST_ROWS rows. */
static void score_rows(Scorer *self, int64_t first, int64_t n_rows)
{
    if (self->sketch->sparse)
        score_sparse_rows(self, first, n_rows);
    else
        WITH_METHOD(self->sketch->method, score_dense_rows(method, self, first, n_rows));
}
