/* The winner search: a screen with a known error names the contenders for each row, and
 * float64 decides wherever there are several. */
#pragma once

#include "winner/basis.h"
#include "winner/coarse.h"
#include "winner/exact.h"
#include "winner/groups.h"
#include "winner/pass.h"

/* Rows that wait to be scanned together. */
typedef struct {
    int n_rows;
    int64_t numbers[TILE];
    float *coordinates; /* TILE x width */
} Queue;

/* What one thread works with. */
typedef struct {
    const Codebook *codebook;
    const Screen *screen;
    const Matches *matches;
    bool unread, are_finite; /* the latter of all that has been measured exactly */
    int status;
    Arena arena;
    Reader reader;
    Scan scan;
    Scorer scorer;        /* unless the sketch is in rows */
    int64_t width, room;  /* of a row's coordinates, and of its features */
    float *features;      /* TILE x room, if there is a basis */
    Queue fresh, *queues; /* a queue per pivot */
    int64_t saving;       /* the scores that the groups have spared, less those that they cost */
    int32_t *all_units;
    int32_t *contenders; /* of a row, and the lower bounds on their scores */
    float *bounds;
    int n_named; /* the rows of a tile that have a winner and still need its distance */
    int64_t named_rows[TILE];
    int32_t named[TILE];
    Ties *ties;
} Searcher;

static void open_searcher(Searcher *self, const RowView *rows)
{
    Arena *arena = &self->arena;
    const Screen *screen = self->screen;
    int64_t n_units = self->codebook->n_units, n_features = rows->n_columns;
    self->all_units = ALLOCATE(arena, int32_t, n_units);
    for (int32_t unit = 0; self->all_units && unit < n_units; unit++)
        self->all_units[unit] = unit;
    self->reader = open_reader(arena, rows, screen ? screen->sketch.frame : (Frame){0});
    if (!screen)
        return;
    const Sketch *sketch = &screen->sketch;
    bool in_rows = sketch->layout == IN_ROWS;
    int64_t n_pivots = screen->groups.n_pivots;
    self->width = in_rows ? ROUND_UP(screen->n_coordinates, LANES) : RUN / 2;
    self->room = ROUND_UP(n_features, 2 * PANEL);
    self->scan = (Scan){
        .method = sketch->method,
        .n_rows = n_pivots ? TILE : self->matches->stop - self->matches->start,
        .rounding = rounding_of(in_rows ? n_features + 2 * screen->rank : chain_length(n_features)),
        .coordinates = ALLOCATE(arena, float, self->width *TILE),
        .scores = ALLOCATE(arena, float, (n_units + PANEL) * TILE),
        .marks = ALLOCATE(arena, vuint, CEIL_DIV(n_units, MARKED)),
    };
    if (in_rows)
        self->fresh.coordinates = ALLOCATE(arena, float, (n_pivots + 1) * TILE * self->width);
    else
        self->scorer = open_scorer(arena, self->reader, sketch, n_units);
    self->contenders = ALLOCATE(arena, int32_t, n_units);
    self->bounds = ALLOCATE(arena, float, n_units);
    if (screen->rank)
        self->features = ALLOCATE(arena, float, TILE * self->room);
    if (!n_pivots)
        return;
    self->saving = 4 * n_units; /* a trial */
    self->scan.units = ALLOCATE(arena, int32_t, n_units);
    self->queues = ALLOCATE(arena, Queue, n_pivots);
    for (int64_t pivot = 0; !arena->failed && pivot < n_pivots; pivot++)
        self->queues[pivot].coordinates =
            self->fresh.coordinates + (pivot + 1) * TILE * self->width;
}

/* Decides a row among the listed units, now or with other rows later. */
static void settle_row(Searcher *self, int64_t row, const int32_t *units, int64_t n_listed)
{
    Ties *ties = self->ties;
    if (self->reader.rows->starts || n_listed > AT_ONCE) {
        RowView dense = dense_span(&self->reader, row, 0, self->codebook->n_features);
        self->are_finite &= settle(self->codebook, &dense, row, units, n_listed, self->matches);
        return;
    }
    if (ties->n_pairs + n_listed > AT_ONCE)
        self->are_finite &= settle_ties(self->codebook, self->reader.rows, ties, self->matches);
    for (int64_t i = 0; i < n_listed; i++, ties->n_pairs++)
        ties->rows[ties->n_pairs] = row, ties->units[ties->n_pairs] = units[i];
}

/* Works out the distances to the winners that the screen alone has named. */
static void measure_named(Searcher *self)
{
    const Matches *matches = self->matches;
    const RowView *rows = self->reader.rows;
    double distances[TILE];
    if (!rows->starts)
        measure_exactly(self->codebook, rows,
                        (Pairs){self->named_rows, 1, self->named, self->n_named}, distances);
    for (int i = 0; i < self->n_named; i++) {
        int64_t row = self->named_rows[i], unit = self->named[i];
        double *distance = matches->distances + (row - matches->start);
        if (!rows->starts)
            *distance = distances[i];
        else if (!self->screen->sketch.sparse ||
                 !sparse_distance(self->codebook, rows, row, unit,
                                  self->screen->sketch.squares[unit], distance))
            settle_row(self, row, self->named + i, 1);
    }
}

/* Records a row's n_best winners. They stand if `is_sure`, and are overwritten later if not. */
INLINE void name_winners(Searcher *self, Matches matches, int64_t row, int32_t unit, int32_t other,
                         bool is_sure)
{
    int64_t *winners = matches.winners + (row - matches.start) * matches.n_best;
    winners[matches.n_best - 1] = other;
    winners[0] = unit;
    if (matches.distances) {
        self->named_rows[self->n_named] = row, self->named[self->n_named] = unit;
        self->n_named += is_sure;
    }
}

/* Decides row i of a scanned tile among the contenders that are marked in its lane. */
static void decide_row(Searcher *self, const Queue *tile, int i, const int32_t *units, float margin)
{
    const Scan *scan = &self->scan;
    const Screen *screen = self->screen;
    int32_t *contenders = self->contenders;
    int64_t n_units = self->codebook->n_units, count = 0, n_best = self->matches->n_best;
    float size = scan->size[i / LANES][i % LANES];
    bool is_sound = size < LARGEST_SIZE; /* no overflow, no stray NaN */
    if (self->unread && !is_sound) {
        self->status = PASS_GAVE_UP;
        return;
    }
    for (int64_t first = 0; is_sound && first < scan->n_scored; first += MARKED)
        for (uint32_t marks = scan->marks[first / MARKED][i % LANES]; marks; marks &= marks - 1) {
            int64_t place = first + __builtin_ctz(marks);
            self->bounds[count] = scan->scores[place * TILE + i];
            contenders[count++] = units[place];
        }
    if (screen->rank && count > n_best)
        count = refine(screen, self->features + i * self->room, self->room,
                       tile->coordinates[i * self->width + screen->rank], sqrtf(size), margin,
                       n_best, contenders, self->bounds, count);
    if (count == n_best && n_best < n_units) /* a blank row is equally near to all units */
        name_winners(self, *self->matches, tile->numbers[i], contenders[0], contenders[n_best - 1],
                     true);
    else if (count >= n_best)
        settle_row(self, tile->numbers[i], contenders, count);
    else
        settle_row(self, tile->numbers[i], self->all_units, n_units);
}

/* How far above `ceiling` a unit may be scored, and yet be among the nearest. */
INLINE vfloat margin_above(const Scan *scan, const Screen *screen, int v, vfloat ceiling)
{
    int layout = screen->sketch.layout;
    vfloat margin = score_margin(scan, v, ceiling);
    /* Wide rows round the most, so a second bound pays. */
    if (scan->method == BY_PRODUCT && (screen->rank || layout != IN_ROWS))
        margin = vmin(margin, margin_of_longest(scan, v, (float)screen->sketch.longest));
    return layout == IN_WORDS ? margin + word_margin(scan, screen, v, ceiling) : margin;
}

INLINE void decide_vector(Searcher *self, const Queue *tile, int v, const int32_t *units,
                          const int n_best)
{
    Scan *scan = &self->scan;
    Matches matches = *self->matches;
    matches.n_best = n_best;
    vfloat ceiling = score_ceiling(scan, self->screen, v, units, n_best);
    vfloat margin = margin_above(scan, self->screen, v, ceiling);
    Uncontested clear = mark_contenders(scan, v, ceiling + margin, n_best);
    clear.lanes &=
        n_best < self->codebook->n_units ? vless(scan->size[v], vsplat(LARGEST_SIZE)) : 0;
    int n_rows = MIN(tile->n_rows - v * LANES, LANES);
    for (int lane = 0; lane < n_rows; lane++) /* no branch to mispredict */
        name_winners(self, matches, tile->numbers[v * LANES + lane], units[clear.places[0][lane]],
                     units[clear.places[1][lane]], clear.lanes >> lane & 1);
    for (uint32_t open = ~clear.lanes & ((1u << n_rows) - 1); open; open &= open - 1)
        decide_row(self, tile, v * LANES + __builtin_ctz(open), units, margin[__builtin_ctz(open)]);
}

/* Finds the winners of a scanned tile's rows, and empties it. */
static void decide_tile(Searcher *self, Queue *tile, const int32_t *units)
{
    self->n_named = 0;
    for (int v = 0; v * LANES < tile->n_rows; v++)
        self->matches->n_best == 1 ? decide_vector(self, tile, v, units, 1)
                                   : decide_vector(self, tile, v, units, 2);
    if (self->n_named)
        measure_named(self);
    tile->n_rows = 0;
}

static void match_queue(Searcher *self, int64_t pivot)
{
    Scan *scan = &self->scan;
    const Screen *screen = self->screen;
    int64_t n_units = self->codebook->n_units;
    load_tile(scan, self->queues[pivot].coordinates, self->width);
    int64_t n_centres = scan_groups(scan, screen, n_units, pivot, self->matches->n_best);
    self->saving += n_units - scan->n_scored - 2 * (n_centres + screen->groups.n_pivots);
    decide_tile(self, self->queues + pivot, scan->units);
}

/* Queues each fresh row at its nearest pivot, so that the rows of a tile need the same groups. */
static void queue_rows(Searcher *self)
{
    Scan *scan = &self->scan;
    const Screen *screen = self->screen;
    int64_t width = self->width;
    load_tile(scan, self->fresh.coordinates, width);
    scan_points(scan, screen, screen->groups.pivots, screen->groups.n_pivots);
    float nearest[TILE];
    EACH_VECTOR(v)
    {
        vfloat best = {0}, number = {0};
        for (int64_t pivot = 0; pivot < scan->n_scored; pivot++, number += 1)
            best = if_less(scan->least[v], vload(scan->scores + pivot * TILE + v * LANES), best,
                           number);
        vstore(nearest + v * LANES, best);
    }
    for (int i = 0; i < self->fresh.n_rows; i++) {
        Queue *queue = self->queues + (int)nearest[i];
        const float *from = self->fresh.coordinates + i * width;
        float *to = queue->coordinates + queue->n_rows * width;
        for (int64_t k = 0; k < width; k += LANES)
            vstore(to + k, vload(from + k));
        queue->numbers[queue->n_rows++] = self->fresh.numbers[i];
        if (queue->n_rows == TILE)
            match_queue(self, (int)nearest[i]);
    }
}

static Ahead rows_after(const RowView *rows, int64_t row)
{
    int64_t n_bytes;
    uintptr_t start = (uintptr_t)row_bytes(rows, row, &n_bytes);
    return (Ahead){start + n_bytes, SHARING_ROWS * n_bytes / rows->n_columns};
}

static void search_rows(Searcher *self, int64_t first, int n_rows)
{
    const Screen *screen = self->screen;
    const RowView *rows = self->reader.rows;
    Queue *tile = &self->fresh;
    int64_t n_units = self->codebook->n_units;
    if (!screen) {
        for (int i = 0; i < n_rows; i++)
            if (self->unread && !is_ordinary(rows, first + i))
                self->status = PASS_GAVE_UP;
            else
                settle_row(self, first + i, self->all_units, n_units);
        return;
    }
    int64_t width = self->width, room = self->room;
    tile->n_rows = n_rows;
    for (int i = 0; i < n_rows; i++)
        tile->numbers[i] = first + i;
    if (screen->sketch.layout != IN_ROWS) {
        Scorer *scorer = &self->scorer;
        if (screen->sketch.layout == IN_WORDS) {
            scan_words(&self->scan, scorer, n_units, first, n_rows);
        } else {
            score_rows(scorer, first, n_rows);
            load_scores(&self->scan, scorer->scores, scorer->sizes, scorer->n_slots, n_units);
        }
        decide_tile(self, tile, self->all_units);
        return;
    }
    if (!screen->rank)
        read_framed(&self->reader, first, n_rows, (Tile){tile->coordinates, width});
    for (int i = 0; screen->rank && i < n_rows; i += SHARING_ROWS) {
        int n = MIN(SHARING_ROWS, n_rows - i);
        read_framed(&self->reader, first + i, n, (Tile){self->features + i * room, room});
        project(screen, self->scan.rounding, self->features + i * room, room,
                self->codebook->n_features, tile->coordinates + i * width, width,
                rows_after(rows, first + i + n - 1));
    }
    if (screen->groups.n_pivots && self->saving > 0) {
        queue_rows(self);
        return;
    }
    load_tile(&self->scan, tile->coordinates, width);
    scan_points(&self->scan, screen, self->all_units, n_units);
    decide_tile(self, tile, self->all_units);
}

/* One thread's part in a pass. */
static void search_share(Searcher self, const RowView *rows, Pass *pass)
{
    Ties ties;
    ties.n_pairs = 0, self.ties = &ties, self.are_finite = true;
    open_searcher(&self, rows);
    self.status = self.arena.failed ? PASS_NO_MEMORY : PASS_DONE;
    unsigned mode = flush_subnormals();
    for (Range run; !self.status && take_run(pass, &run);)
        for (int64_t row = run.start; !self.status && row < run.stop; row += TILE)
            search_rows(&self, row, (int)MIN(TILE, run.stop - row));
    int64_t n_pivots = self.screen ? self.screen->groups.n_pivots : 0;
    for (int64_t pivot = 0; !self.status && pivot < n_pivots; pivot++)
        if (self.queues[pivot].n_rows)
            match_queue(&self, pivot);
    if (ties.n_pairs)
        self.are_finite &= settle_ties(self.codebook, rows, &ties, self.matches);
    if (self.unread && !self.are_finite)
        self.status = PASS_GAVE_UP;
    restore_subnormals(mode);
    release(&self.arena);
    if (self.status)
        pass->status = self.status;
}

static int search(const RowView *rows, bool unread, const Codebook *codebook, const Screen *screen,
                  const Matches *matches, int n_threads)
{
    if (unread && screen && screen->sketch.method != BY_PRODUCT)
        return PASS_GAVE_UP;
    Pass pass = plan_pass(matches->start, matches->stop, TILE, 8, n_threads);
    Searcher self = {.codebook = codebook, .screen = screen, .matches = matches, .unread = unread};
    ON_THREADS(n_threads, search_share(self, rows, &pass));
    return pass.status;
}
