/* From a codebook to its points in a frame, and back. */
#pragma once

#include "core/threads.h"
#include "sketch/words.h"

/* A run of n features, from `start` on, of the units from `first` on that make one panel. */
typedef struct {
    _Alignas(64) real values[PANEL][RUN + REAL_LANES];
    real sizes[PANEL]; /* squared lengths */
    int64_t first, n_units, start, n;
} Block;

static void measure_block(Block *block)
{
    for (int unit = 0; unit < PANEL; unit += REAL_LANES) {
        vreal squares[REAL_LANES] = {{0}};
        for (int64_t j = 0; j < block->n; j += REAL_LANES)
            UNROLLED for (int i = 0; i < REAL_LANES; i++) squares[i] +=
                vload(block->values[unit + i] + j) * vload(block->values[unit + i] + j);
        vstore(block->sizes + unit, sum_each_real(squares));
    }
}

static void store_in_rows(const Block *block, const Sketch *sketch, int64_t n_features)
{
    for (int64_t i = 0, n = block->n; i < block->n_units; i++) {
        real *point = (real *)sketch->points + (block->first + i) * n_features + block->start;
        for (int64_t j = 0; j < n; j += REAL_LANES)
            vstore_part(point + j, vload(block->values[i] + j), n - j);
    }
}

static void store_in_panels(const Block *block, const Sketch *sketch)
{
    for (int64_t j = 0; j < block->n; j += REAL_LANES)
        for (int64_t i = 0; i < PANEL; i += REAL_LANES)
            transpose_part(block->values[i] + j, RUN + REAL_LANES, REAL_LANES,
                           in_panels(sketch, block->first + i) + (block->start + j) * PANEL, PANEL,
                           sketch->depth - block->start - j);
}

#ifndef DOUBLE_PRECISION
static void store_in_words(const Block *block, const Sketch *sketch, int64_t n_slots)
{
    float *steps = sketch->steps + block->start / RUN * n_slots + block->first;
    for (int i = 0; i < PANEL; i += LANES)
        vstore(steps + i, word_steps(vload(block->sizes + i)));
    for (int64_t i = 0, n = block->n; i < PANEL; i++) {
        float *words = (float *)words_of(sketch, n_slots, block->first + i, block->start, n);
        float scale = 1 / steps[i];
        for (int64_t j = 0; j < words_in(n); j += LANES)
            vstore_part(words + j, (vfloat)round_to_words(block->values[i], n, j, scale),
                        words_in(n) - j);
    }
}
#endif

/* Fills in the points of a block's units, and adds up their squared lengths. */
static void draw_dense(const Reader *reader, const Sketch *sketch, Block *block,
                       const double *factors, double *lengths)
{
    int64_t n_features = reader->rows->n_columns;
    Tile values = {(real *)block->values, RUN + REAL_LANES};
    for (block->start = 0; block->start < n_features; block->start += RUN) {
        block->n = MIN(RUN, n_features - block->start);
        read_framed_span(
            reader, (Span){block->first, block->n_units, block->start, block->n, factors, values});
        measure_block(block);
        for (int i = 0; i < PANEL; i++)
            lengths[i] += block->sizes[i];
        if (sketch->layout == IN_ROWS)
            store_in_rows(block, sketch, n_features);
        else if (sketch->layout == IN_PANELS)
            store_in_panels(block, sketch);
#ifndef DOUBLE_PRECISION
        else
            store_in_words(block, sketch, ROUND_UP(reader->rows->n_rows, PANEL));
#endif
    }
    for (int64_t j = n_features; sketch->layout == IN_PANELS && j < sketch->depth; j++)
        memset(in_panels(sketch, block->first) + j * PANEL, 0, PANEL * sizeof(real));
}

/* |scale x|^2, where |x|^2 might underflow. */
INLINE double scaled_squares(const double *x, int64_t n, double scale)
{
    vdouble sums[4] = {{0}};
    int64_t j = 0;
    for (; j + 4 * DOUBLE_LANES <= n; j += 4 * DOUBLE_LANES)
        UNROLLED for (int v = 0; v < 4; v++)
        {
            vdouble part = vload(x + j + v * DOUBLE_LANES) * scale;
            sums[v] += part * part;
        }
    for (; j < n; j += DOUBLE_LANES) {
        vdouble part = vload_part(x + j, n - j) * scale;
        sums[0] += part * part;
    }
    return vsum((sums[0] + sums[1]) + (sums[2] + sums[3]));
}

/* As draw_dense, for the listed features, each run of which is picked from the stretch of a unit
 * that has just been squared. */
static void draw_sparse(const Reader *reader, const Sketch *sketch, Block *block,
                        const double *factors, double *lengths)
{
    int64_t n_features = reader->rows->n_columns, done = 0;
    double squares[PANEL] = {0}, scale = reader->frame.scale;
    for (block->start = 0; done < n_features; block->start += RUN) {
        const int32_t *features = sketch->features + block->start;
        int64_t n = block->n = MIN(RUN, sketch->depth - block->start);
        int64_t stop = block->start + n < sketch->depth ? features[n] : n_features;
        for (int64_t i = 0; i < block->n_units; i++) {
            const double *unit =
                (const double *)reader->rows->values + (block->first + i) * n_features;
            double factor = factors[i] * scale;
            squares[i] += scaled_squares(unit + done, stop - done, scale);
            for (int64_t j = 0; j < n; j++)
                block->values[i][j] = (real)(unit[features[j]] * factor);
        }
        store_in_panels(block, sketch);
        done = stop;
    }
    for (int64_t i = 0; i < block->n_units; i++) {
        lengths[i] += squares[i] * factors[i] * factors[i];
        sketch->squares[block->first + i] = squares[i] / scale / scale;
    }
}

/* Writes the units from `first` on that make one panel. Returns their greatest squared length. */
static double sketch_panel(const Reader *reader, const Sketch *sketch, int64_t first)
{
    Block block;
    int64_t n_units = block.n_units = MIN(PANEL, reader->rows->n_rows - first);
    double factors[PANEL], lengths[PANEL] = {0}, longest = 0;
    row_factors(reader, block.first = first, n_units, factors);
    for (int64_t i = 0; i < n_units; i++) {
        /* |x - w|^2 = 2 (1 - cos) at length 1. A unit of zeros has cos 0: by product, its length
         * makes up for that, and otherwise it turns to NaN, which asks for the exact distance. */
        if (isinf(factors[i]) && sketch->method == BY_PRODUCT)
            factors[i] = 0, lengths[i] = 4;
    }
    for (int64_t i = n_units; i < PANEL; i++)
        memset(block.values[i], 0, padded(MIN(RUN, reader->rows->n_columns)) * sizeof(real));
    (sketch->sparse ? draw_sparse : draw_dense)(reader, sketch, &block, factors, lengths);
    for (int64_t i = 0; i < PANEL; i++) {
        lengths[i] *= sketch->method == BY_PRODUCT ? 0.25 : 1;
        real length = ((real *)sketch->lengths)[first + i] = (real)lengths[i];
        longest = length < INFINITY ? MAX(lengths[i], longest) : INFINITY;
    }
    return longest;
}

/* Many rows use nearly all features, and are not worth a look. */
static void list_features(const RowView *rows, int64_t n_units, Sketch *sketch)
{
    int64_t start = rows->starts[0], stop = rows->starts[rows->n_rows], n = 0;
    bool takes_all = stop - start > rows->n_columns * n_units / 8;
    int32_t *places = memset(sketch->places, 0, rows->n_columns * sizeof *places);
    for (int64_t i = start; !takes_all && i < stop; i++)
        places[rows->columns[i]] = 1;
    for (int32_t feature = 0; feature < rows->n_columns; feature++) {
        bool is_used = takes_all | places[feature];
        sketch->features[places[feature] = (int32_t)n] = feature;
        n += is_used;
    }
    sketch->depth = n;
}

/* The calling thread's panels, cut as near as can be to an equal share of the units. */
static Range my_panels(int64_t n_units)
{
    Range units = my_share(n_units);
    int64_t start = units.start + (units.start < n_units ? PANEL / 2 : PANEL - 1);
    return (Range){start / PANEL,
                   (units.stop + (units.stop < n_units ? PANEL / 2 : PANEL - 1)) / PANEL};
}

/* Writes the calling thread's panels, and raises `longest` to theirs. */
static void sketch_share(const Codebook *codebook, const Sketch *sketch, _Atomic double *longest)
{
    RowView units = as_rows(codebook);
    Frame frame = sketch->frame;
    frame.scale *= sketch->method == BY_PRODUCT ? -2 : 1;
    Reader reader = {.rows = &units, .frame = frame, .ahead = RUN * sizeof(double)};
    unsigned mode = flush_subnormals();
    Range panels = my_panels(codebook->n_units);
    double mine = 0;
    for (int64_t panel = panels.start; panel < panels.stop; panel++)
        mine = fmax(mine, sketch_panel(&reader, sketch, panel * PANEL));
    restore_subnormals(mode);
    for (double seen = *longest;
         seen < mine && !atomic_compare_exchange_weak(longest, &seen, mine);)
        continue;
}

static void fill_sketch(const Codebook *codebook, Sketch *sketch, int n_threads)
{
    _Atomic double longest = 0;
    ON_THREADS(n_threads, sketch_share(codebook, sketch, &longest));
    sketch->longest = sqrt(longest);
}

/* The units of the panel from `first` on. */
static void read_panel(const Sketch *sketch, int64_t first, int64_t n_units, int64_t n_features,
                       double *units)
{
    const double *centre = sketch->frame.centre, inverse = 1 / sketch->frame.scale;
    for (int64_t start = 0; start < n_features; start += RUN) {
        _Alignas(64) real block[PANEL][RUN];
        int64_t n = MIN(RUN, n_features - start);
        for (int64_t j = 0; j < n; j += REAL_LANES)
            for (int64_t i = 0; i < PANEL; i += REAL_LANES)
                transpose_part(in_panels(sketch, first + i) + (start + j) * PANEL, PANEL, n - j,
                               block[i] + j, RUN, REAL_LANES);
        for (int64_t i = 0; i < MIN(PANEL, n_units - first); i++) {
            double *restrict unit = units + (first + i) * n_features + start;
            for (int64_t j = 0; j < n; j++)
                unit[j] = block[i][j] * inverse + centre[start + j];
        }
    }
}

static void read_sketch(const Sketch *sketch, int64_t n_units, int64_t n_features, double *units,
                        int n_threads)
{
    ON_THREADS(n_threads, {
        Range panels = my_panels(n_units);
        for (int64_t panel = panels.start; panel < panels.stop; panel++)
            read_panel(sketch, panel * PANEL, n_units, n_features, units);
    });
}

static bool frame_rows(const RowView *rows, Frame frame, void *out, int n_threads)
{
    Arena arena = {0};
    Reader reader = open_reader(&arena, rows, frame);
    int64_t pitch = ROUND_UP(rows->n_columns, PANEL);
#pragma omp parallel for num_threads(n_threads)
    for (int64_t row = 0; row < (arena.failed ? 0 : rows->n_rows); row++)
        read_framed(&reader, row, 1, (Tile){(real *)out + row * pitch, pitch});
    release(&arena);
    return !arena.failed;
}
