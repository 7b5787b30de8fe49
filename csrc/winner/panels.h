/* Scores of a few rows against every unit. A unit has a lane and rows are broadcast, so a row may
 * be of any width: dense ones come a run of features at a time, sparse ones a value at a time. */
#pragma once

#include "sketch/frame.h"
#include "winner/api.h"

enum { SHARING_ROWS = VECTOR_BYTES == 64 ? 8 : 4 }; /* that share each load of the units */
enum { MOST_VECTORS = VECTOR_BYTES == 64 ? 3 : 2, SPARSE_VECTORS = 8 };
enum { PITCH = RUN + REAL_LANES }; /* between rows' runs: constant, which spares registers */

/* The terms that a score adds in turn, which bound its rounding error. */
INLINE int64_t chain_length(int64_t n_features) { return MIN(n_features, RUN) + n_features / RUN; }

typedef struct {
    Reader reader;
    const Sketch *sketch;
    int64_t n_units, n_slots; /* the slots pad the units to whole panels */
    real *runs;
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
    self.reader.ahead = 0; /* see next_runs */
    self.runs = ALLOCATE(arena, real, MOST_ROWS * PITCH);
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
    UNROLLED for (int i = 0; i < n_rows; i++) UNROLLED for (int v = 0; v < n_vectors; v++)
    {
        real *score = self->scores + (row + i) * self->n_slots + piece.unit + v * REAL_LANES;
        const real *lengths = (const real *)self->sketch->lengths + piece.unit + v * REAL_LANES;
        if (piece.start || method == BY_PRODUCT)
            sums[i][v] += vload(piece.start ? score : lengths);
        vstore(score, sums[i][v]);
    }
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

/* Adds to some vectors of `scores` the multiples x of n features of the units from `unit` on. */
INLINE void add_features(int n_vectors, const Sketch *sketch, int64_t unit, const int32_t *columns,
                         const real *x, int64_t n, const real *from, real *scores)
{
    const real *points[SPARSE_VECTORS];
    vreal sums[SPARSE_VECTORS];
    UNROLLED for (int v = 0; v < n_vectors; v++) points[v] =
        in_panels(sketch, unit + v * REAL_LANES),
                                                 sums[v] = (vreal){0};
    for (int64_t j = 0; j < n; j++)
        UNROLLED for (int v = 0; v < n_vectors; v++) sums[v] +=
            x[j] * vload(points[v] + (int64_t)columns[j] * PANEL);
    UNROLLED for (int v = 0; v < n_vectors; v++)
        vstore(scores + unit + v * REAL_LANES, vload(from + unit + v * REAL_LANES) + sums[v]);
}

/* Each stored value adds its multiple of one feature of the units. */
static void score_sparse_row(Scorer *self, int64_t row, int64_t i)
{
    const RowView *rows = self->reader.rows;
    int64_t start = row_start(rows, row), n = row_length(rows, row);
    double factors[DOUBLE_LANES];
    row_factors(&self->reader, row, 1, factors);
    double factor = factors[0] * self->sketch->frame.scale, size = 0 * factor;
    real *scores = self->scores + i * self->n_slots, *x = self->runs;
    if (!n)
        memcpy(scores, self->sketch->lengths, self->n_slots * sizeof *scores);
    for (int64_t done = 0; done < n; done += RUN) {
        int64_t count = MIN(RUN, n - done);
        vstore(x + padded(count) - REAL_LANES, (vreal){0});
        WITH_VALUES(rows, for (int64_t j = 0; j < count; j++) x[j] =
                              (real)(values[start + done + j] * factor));
        for (int64_t unit = 0; unit < self->n_units; unit += SPARSE_VECTORS * REAL_LANES) {
            int64_t n_vectors = MIN(CEIL_DIV(self->n_units - unit, REAL_LANES), SPARSE_VECTORS);
            UNROLLED for (int v = 1; v <= SPARSE_VECTORS; v++) if (v == n_vectors)
                add_features(v, self->sketch, unit, rows->columns + start + done, x, count,
                             done ? scores : self->sketch->lengths, scores);
        }
        size += size_of(BY_PRODUCT, x, count);
    }
    self->sizes[i] = (real)size;
}

/* Fills the scores and the sizes of up to MOST_ROWS rows. */
static void score_rows(Scorer *self, int64_t first, int64_t n_rows)
{
    if (self->sketch->sparse)
        for (int64_t i = 0; i < n_rows; i++)
            score_sparse_row(self, first + i, i);
    else
        WITH_METHOD(self->sketch->method, score_dense_rows(method, self, first, n_rows));
}
