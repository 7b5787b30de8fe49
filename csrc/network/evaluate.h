/* Work that changes no parameter. Each thread takes its own rows, or its own candidates. */
#pragma once

#include "network/curvature.h"
#include "network/forward.h"

/* A thread that works alone. It must not be moved: the worker points at the pass. */
typedef struct {
    Arena arena;
    Pass pass;
    Worker worker;
    unsigned mode;
} Solo;

static void begin_solo(Solo *solo, const Shape *shape, const real *packed,
                       const ExampleView *examples, bool learns, Reading reading)
{
    solo->mode = flush_subnormals();
    solo->pass = new_pass(&solo->arena, shape, packed, examples, learns, reading, 1);
    if (!solo->arena.failed)
        solo->worker = new_worker(&solo->arena, &solo->pass, 0, 1, false);
}

/* Returns whether memory ran out. */
static bool end_solo(Solo *solo)
{
    restore_subnormals(solo->mode);
    release(&solo->arena);
    return solo->arena.failed;
}

/* The loss of batch b, and its packed gradient and its curvature where there is room for them. */
static double sum_batch(Worker *worker, BatchList batches, int64_t b, real *gradient,
                        Curvature curvature)
{
    int64_t first = batches.bounds[b], n_rows = batches.bounds[b + 1] - first;
    int64_t n_blocks = CEIL_DIV(n_rows, worker->pass->shape->block);
    double loss = 0;
    for (int64_t block = 0; block < n_blocks; block++) {
        Range rows = near_equal_part(n_rows, block, n_blocks);
        forward(worker, batches.order, (Range){first + rows.start, first + rows.stop}, NO_DROPOUT);
        loss += score(worker, 1);
        if (gradient)
            backward(worker, (Use){NULL, gradient, block > 0});
        if (curvature.rows.at)
            add_curvature(worker, curvature, block > 0);
    }
    return loss;
}

/* Adds panels to a row-major matrix; if `upper`, only as far down as each meets the diagonal. */
static void add_panels(Panels panels, bool upper, double *restrict matrix)
{
    for (int64_t p = 0; p < count_panels(panels.n_units); p++) {
        Tile panel = panel_of(panels, p);
        int64_t first = p * PANEL, n = MIN(PANEL, panels.n_units - first);
        for (int64_t i = 0; i < (upper ? first + n : panels.depth); i++)
            for (int64_t j = 0; j < n; j++)
                matrix[i * panels.n_units + first + j] += tile_row(panel, i)[j];
    }
}

static bool evaluate(const Shape *shape, const void *packed, const ExampleView *examples,
                     BatchList batches, Sums sums, void *room, int n_threads)
{
    bool failed = false;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        Solo solo = {0};
        begin_solo(&solo, shape, packed, examples, sums.gradient || sums.curvature,
                   sums.curvature  ? SPREAD_OUT
                   : batches.order ? ANY_ORDER
                                   : IN_ORDER);
        real *gradient =
            sums.gradient ? (real *)room + omp_get_thread_num() * packed_size(shape) : NULL;
        Curvature curvature = sums.curvature ? new_curvature(&solo.arena, shape) : (Curvature){0};
#pragma omp for ordered schedule(static, 1)
        for (int64_t b = 0; b < batches.n_batches; b++) {
            if (solo.arena.failed)
                continue;
            double loss = sum_batch(&solo.worker, batches, b, gradient, curvature);
#pragma omp ordered
            {
                *sums.loss += loss;
                for (int l = 0; gradient && l < shape->n_layers; l++)
                    add_panels(weights_of(shape, gradient, l), false,
                               sums.gradient + count_parameters(shape, l, false));
                add_panels(curvature.matrix, true, sums.curvature);
            }
        }
        failed = end_solo(&solo);
    }
    return !failed;
}

static bool compare(const Shape *shape, const void *candidates, int64_t n_candidates,
                    const ExampleView *examples, BatchList batches, double *losses, int n_threads)
{
    int64_t n_parameters = count_parameters(shape, shape->n_layers, false);
    bool failed = false;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        Solo solo = {0};
        real *packed = ALLOCATE(&solo.arena, real, packed_size(shape));
        begin_solo(&solo, shape, packed, examples, false, batches.order ? ANY_ORDER : IN_ORDER);
        Range mine = my_share(n_candidates);
        for (int64_t c = mine.start; c < mine.stop && !solo.arena.failed; c++) {
            pack(shape, (const real *)candidates + c * n_parameters, packed);
            for (int64_t b = 0; b < batches.n_batches; b++)
                losses[c] += sum_batch(&solo.worker, batches, b, NULL, (Curvature){0});
        }
        failed = end_solo(&solo);
    }
    return !failed;
}
