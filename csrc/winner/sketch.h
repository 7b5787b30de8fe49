/* From a codebook to its points in a frame, and back. */
#pragma once

#include "core/threads.h"
#include "winner/frame.h"

enum { SKETCH_RUN = 256 }; /* features of a panel's units that are held at a time */

/* Writes the units from `first` on that make one panel. Returns their greatest squared length. */
static double sketch_panel(const Reader *reader, const Sketch *sketch, int64_t first)
{
    _Alignas(64) real block[PANEL][SKETCH_RUN];
    int64_t n_features = reader->rows->n_columns,
            n_units = MIN(PANEL, reader->rows->n_rows - first);
    double factors[PANEL], lengths[PANEL] = {0}, longest = 0;
    row_factors(reader, first, n_units, factors);
    for (int64_t i = 0; i < n_units; i++) {
        /* |x - w|^2 = 2 (1 - cos) at length 1. A unit of zeros has cos 0: by product, its length
         * makes up for that, and otherwise it turns to NaN, which asks for the exact distance. */
        if (isinf(factors[i]) && sketch->method == BY_PRODUCT)
            factors[i] = 0, lengths[i] = 4;
    }
    if (sketch->depth)
        memset(block + n_units, 0, (PANEL - n_units) * sizeof block[0]);
    for (int64_t start = 0; start < n_features; start += SKETCH_RUN) {
        int64_t n = MIN(SKETCH_RUN, n_features - start);
        read_framed_span(reader,
                         (Span){first, n_units, start, n, factors, {(real *)block, SKETCH_RUN}});
        for (int64_t i = 0; i < n_units; i++) {
            lengths[i] += size_of(BY_SQUARES, block[i], n);
            real *point = (real *)sketch->points + (first + i) * n_features + start;
            for (int64_t j = 0; !sketch->depth && j < n; j += REAL_LANES)
                vstore_part(point + j, vload(block[i] + j), n - j);
        }
        for (int64_t j = 0; sketch->depth && j < n; j += REAL_LANES)
            for (int64_t i = 0; i < PANEL; i += REAL_LANES)
                transpose_part(block[i] + j, SKETCH_RUN, REAL_LANES,
                               in_panels(sketch, first + i) + (start + j) * PANEL, PANEL,
                               sketch->depth - start - j);
    }
    for (int64_t j = n_features; j < sketch->depth; j++)
        memset(in_panels(sketch, first) + j * PANEL, 0, PANEL * sizeof(real));
    for (int64_t i = 0; i < PANEL; i++) {
        lengths[i] /= sketch->method == BY_PRODUCT ? 4 : 1;
        ((real *)sketch->lengths)[first + i] = (real)lengths[i];
        longest = lengths[i] > longest ? lengths[i] : longest;
    }
    return longest;
}

static bool fill_sketch(const Codebook *codebook, Sketch *sketch, int n_threads)
{
    RowView units = as_rows(codebook);
    Frame frame = sketch->frame;
    frame.scale *= sketch->method == BY_PRODUCT ? -2 : 1;
    double longest = 0;
    bool failed = false;
#pragma omp parallel num_threads(n_threads) reduction(|| : failed) reduction(max : longest)
    {
        Arena arena = {0};
        Reader reader = open_reader(&arena, &units, frame);
        failed = arena.failed;
        unsigned mode = flush_subnormals();
        Range panels = my_share(CEIL_DIV(codebook->n_units, PANEL));
        for (int64_t panel = panels.start; !failed && panel < panels.stop; panel++)
            longest = fmax(longest, sketch_panel(&reader, sketch, panel * PANEL));
        restore_subnormals(mode);
        release(&arena);
    }
    sketch->longest = sqrt(longest);
    return !failed;
}

/* The units that panels stand for. */
static inline void read_sketch(const Sketch *sketch, int64_t n_units, int64_t n_features,
                               double *units, int n_threads)
{
    const double *centre = sketch->frame.centre, inverse = 1 / sketch->frame.scale;
#pragma omp parallel for num_threads(n_threads)
    for (int64_t first = 0; first < n_units; first += PANEL)
        for (int64_t start = 0; start < n_features; start += SKETCH_RUN) {
            _Alignas(64) real block[PANEL][SKETCH_RUN];
            int64_t n = MIN(SKETCH_RUN, n_features - start);
            for (int64_t j = 0; j < n; j += REAL_LANES)
                for (int64_t i = 0; i < PANEL; i += REAL_LANES)
                    transpose_part(in_panels(sketch, first + i) + (start + j) * PANEL, PANEL, n - j,
                                   block[i] + j, SKETCH_RUN, REAL_LANES);
            for (int64_t i = 0; i < MIN(PANEL, n_units - first); i++) {
                double *restrict unit = units + (first + i) * n_features + start;
                for (int64_t j = 0; j < n; j++)
                    unit[j] = block[i][j] * inverse + centre[start + j];
            }
        }
}

/* Dense rows in a frame. Each has room for whole panels. */
static inline bool frame_rows(const RowView *rows, Frame frame, real *out, int n_threads)
{
    Arena arena = {0};
    Reader reader = open_reader(&arena, rows, frame);
    int64_t pitch = ROUND_UP(rows->n_columns, PANEL);
#pragma omp parallel for num_threads(n_threads)
    for (int64_t row = 0; row < (arena.failed ? 0 : rows->n_rows); row++)
        read_framed(&reader, row, 1, (Tile){out + row * pitch, pitch});
    release(&arena);
    return !arena.failed;
}
