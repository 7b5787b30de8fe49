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
    bool unread;
    int status;
    Arena arena;
    Reader reader;
    Scan scan;
    Scorer scorer;        /* unless the sketch is in rows */
    int64_t width, room;  /* of a row's coordinates, and of its features */
    float *features;      /* TILE x room, if there is a basis */
    Queue fresh, *queues; /* a queue per pivot */
    int64_t saving;       /* the scores that the groups have spared, less those that they cost */
    double *squares;      /* |w|^2 of the units that sparse rows have met; 0 for the others */
    int32_t *all_units;
    int32_t *contenders; /* LANES x units, and the lower bounds on their scores */
    float *bounds;
    int32_t *places; /* those with a contender in some lane */
    int n_named;     /* the rows of a tile that have a winner and still need its distance */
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
    };
    if (in_rows)
        self->fresh.coordinates = ALLOCATE(arena, float, (n_pivots + 1) * TILE * self->width);
    else
        self->scorer = open_scorer(arena, self->reader, sketch, n_units);
    if (screen->rank)
        self->features = ALLOCATE(arena, float, TILE * self->room);
    if (sketch->sparse)
        self->squares = ALLOCATE(arena, double, n_units);
    if (!n_pivots)
        return;
    self->saving = 4 * n_units; /* a trial */
    self->scan.units = ALLOCATE(arena, int32_t, n_units);
    self->queues = ALLOCATE(arena, Queue, n_pivots);
    for (int64_t pivot = 0; !arena->failed && pivot < n_pivots; pivot++)
        self->queues[pivot].coordinates =
            self->fresh.coordinates + (pivot + 1) * TILE * self->width;
}

/* Makes room for the contenders, which a search of a few rows mostly does without. */
static bool open_contest(Searcher *self)
{
    int64_t n_units = self->codebook->n_units;
    if (!self->places) {
        self->contenders = ALLOCATE(&self->arena, int32_t, LANES * n_units);
        self->bounds = ALLOCATE(&self->arena, float, LANES *n_units);
        self->places = ALLOCATE(&self->arena, int32_t, n_units);
    }
    return !self->arena.failed;
}

/* Decides a row among the listed units, now or with other rows later. */
static void settle_row(Searcher *self, int64_t row, const int32_t *units, int64_t n_listed)
{
    Ties *ties = self->ties;
    if (self->reader.rows->starts || n_listed > AT_ONCE) {
        RowView dense = dense_span(&self->reader, row, 0, self->codebook->n_features);
        settle(self->codebook, &dense, row, units, n_listed, self->matches);
        return;
    }
    if (ties->n_pairs + n_listed > AT_ONCE)
        settle_ties(self->codebook, self->reader.rows, ties, self->matches);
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
                 !sparse_distance(self->codebook, rows, row, unit, self->squares + unit, distance))
            settle_row(self, row, self->named + i, 1);
    }
}

/* Records a row's n_best winners, which no other unit contends with. */
INLINE void name_winners(Searcher *self, Matches matches, int64_t row, int32_t unit, int32_t other)
{
    int64_t *winners = matches.winners + (row - matches.start) * matches.n_best;
    winners[matches.n_best - 1] = other;
    winners[0] = unit;
    if (matches.distances)
        self->named_rows[self->n_named] = row, self->named[self->n_named++] = unit;
}

/* Decides the given lanes of a scanned tile's vector v, among the units scored under `limit`. */
static void decide_lanes(Searcher *self, const Queue *tile, int v, uint32_t lanes,
                         const int32_t *units, vfloat limit, vfloat margin)
{
    const Scan *scan = &self->scan;
    const Screen *screen = self->screen;
    int64_t n_units = self->codebook->n_units, counts[LANES] = {0};
    uint32_t sound = vless(scan->size[v], vsplat(LARGEST_SIZE)); /* no overflow, no stray NaN */
    if (self->unread && lanes & ~sound)
        self->status = PASS_GAVE_UP;
    if (!open_contest(self))
        self->status = PASS_NO_MEMORY;
    if (self->status)
        return;
    int64_t n_places = 0, n_scored = scan->n_scored;
    for (int32_t place = 0; place < n_scored; place++) { /* no branch to mispredict */
        self->places[n_places] = place;
        n_places += (vless(vload(scan->scores + place * TILE + v * LANES), limit) & lanes) != 0;
    }
    for (int64_t i = 0; i < n_places; i++) {
        int64_t place = self->places[i];
        const float *scores = scan->scores + place * TILE + v * LANES;
        for (uint32_t bits = vless(vload(scores), limit) & lanes & sound; bits; bits &= bits - 1) {
            int lane = __builtin_ctz(bits);
            int64_t at = lane * n_units + counts[lane]++;
            self->contenders[at] = units[place];
            self->bounds[at] = scores[lane];
        }
    }
    for (; lanes; lanes &= lanes - 1) {
        int lane = __builtin_ctz(lanes), i = v * LANES + lane, n_best = self->matches->n_best;
        int32_t *contenders = self->contenders + lane * n_units;
        int64_t count = counts[lane];
        if (screen->rank && count > n_best)
            count = refine(screen, self->features + i * self->room, self->room,
                           tile->coordinates[i * self->width + screen->rank],
                           sqrtf(scan->size[v][lane]), margin[lane], n_best, contenders,
                           self->bounds + lane * n_units, count);
        if (count == n_best && n_best < n_units) /* a blank row is equally near to all units */
            name_winners(self, *self->matches, tile->numbers[i], contenders[0],
                         contenders[n_best - 1]);
        else if (count >= n_best)
            settle_row(self, tile->numbers[i], contenders, count);
        else
            settle_row(self, tile->numbers[i], self->all_units, n_units);
    }
}

/* Finds the winners of a scanned tile's rows, and empties it. */
static void decide_tile(Searcher *self, Queue *tile, const int32_t *units)
{
    Scan *scan = &self->scan;
    Matches matches = *self->matches;
    self->n_named = 0;
    for (int v = 0; v * LANES < tile->n_rows; v++) {
        vfloat ceiling = score_ceiling(scan, self->screen, v, units, matches.n_best);
        vfloat margin = score_margin(scan, v, ceiling);
        /* Wide rows round the most, so a second bound pays. */
        if (scan->method == BY_PRODUCT &&
            (self->screen->rank || self->screen->sketch.layout != IN_ROWS))
            margin = vmin(margin, margin_of_longest(scan, v, (float)self->screen->sketch.longest));
        if (self->screen->sketch.layout == IN_WORDS)
            margin += word_margin(scan, self->screen, v, ceiling);
        uint32_t open = (1u << MIN(tile->n_rows - v * LANES, LANES)) - 1;
        if (!self->screen->rank && matches.n_best < self->codebook->n_units) {
            /* Most rows have no more contenders than winners. */
            vfloat first = tally_under(scan, v, scan->least[v] + margin) - TALLY, second = first;
            if (matches.n_best == 2)
                second = tally_under(scan, v, ceiling + margin) - 2 * TALLY - first;
            uint32_t clear = open & is_place(first) & is_place(second) &
                             vless(scan->size[v], vsplat(LARGEST_SIZE));
            vint firsts = __builtin_convertvector(first, vint),
                 seconds = __builtin_convertvector(second, vint);
            for (open &= ~clear; clear; clear &= clear - 1) {
                int lane = __builtin_ctz(clear);
                name_winners(self, matches, tile->numbers[v * LANES + lane], units[firsts[lane]],
                             units[seconds[lane]]);
            }
        }
        if (open)
            decide_lanes(self, tile, v, open, units, ceiling + margin, margin);
    }
    if (self->n_named)
        measure_named(self);
    tile->n_rows = 0;
}

static void match_queue(Searcher *self, int64_t pivot)
{
    Scan *scan = &self->scan;
    const Screen *screen = self->screen;
    int64_t n_units = self->codebook->n_units;
    load_tile(scan, screen, self->queues[pivot].coordinates, self->width);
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
    load_tile(scan, screen, self->fresh.coordinates, width);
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
    load_tile(&self->scan, screen, tile->coordinates, width);
    scan_points(&self->scan, screen, self->all_units, n_units);
    decide_tile(self, tile, self->all_units);
}

/* One thread's part in a pass. */
static void search_share(Searcher self, const RowView *rows, Pass *pass)
{
    Ties ties;
    ties.n_pairs = 0, self.ties = &ties;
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
        settle_ties(self.codebook, rows, &ties, self.matches);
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
    Pass pass = plan_pass(matches->start, matches->stop, TILE, n_threads);
    Searcher self = {.codebook = codebook, .screen = screen, .matches = matches, .unread = unread};
    ON_THREADS(n_threads, search_share(self, rows, &pass));
    return pass.status;
}
