/* Mini-batch training: one team of threads takes each block up and down together. */
#pragma once

#include "network/backward.h"
#include "network/forward.h"
#include "network/loss.h"

static void train_piece(Worker *worker, real *packed, const Optimizer *optimizer,
                        const Epoch *epoch, int64_t number)
{
    int64_t batch = number / epoch->n_pieces, piece = number % epoch->n_pieces;
    int64_t first = epoch->batches.bounds[batch], n_rows = epoch->batches.bounds[batch + 1] - first;
    int64_t update = epoch->n_updates_before + batch, size = packed_size(worker->pass->shape);
    Dropout dropout = {optimizer->input_dropout, optimizer->dropout, optimizer->key,
                       update * epoch->n_pieces + piece};
    forward(worker, epoch->batches.order + first, near_equal_part(n_rows, piece, epoch->n_pieces),
            &dropout);
    double loss = score(worker, (real)1 / n_rows);
    if (worker->rank == 0)
        epoch->losses[number] = loss;
    Step step = plan_step(optimizer, epoch->rates[batch], update + 1, n_rows, size);
    backward(worker, (Use){piece == epoch->n_pieces - 1 ? &step : NULL,
                           packed + GRADIENT_SO_FAR * size, piece > 0});
}

static bool train(const Shape *shape, void *packed, const ExampleView *examples,
                  const Optimizer *optimizer, const Epoch *epoch, int64_t start, int64_t stop,
                  int n_threads)
{
    Arena shared = {0};
    Reading reading = optimizer->input_dropout > 0 ? SPREAD_OUT : ANY_ORDER;
    Pass pass = new_pass(&shared, shape, packed, examples, true, reading, n_threads);
    if (!shared.failed)
        halve_large_layers(&shared, &pass);
    Barrier barrier = {0};
    bool failed = shared.failed;
    if (!failed) {
#pragma omp parallel num_threads(n_threads)
        {
            Arena arena = {0};
            Worker worker =
                new_worker(&arena, &pass, omp_get_thread_num(), omp_get_num_threads(), true);
            worker.team = join_team(&barrier);
            if (arena.failed) {
#pragma omp atomic write
                failed = true;
            }
            wait_for_team(&worker);
            unsigned mode = flush_subnormals();
            for (int64_t piece = start; piece < stop && !failed; piece++)
                train_piece(&worker, packed, optimizer, epoch, piece);
            restore_subnormals(mode);
            release(&arena);
        }
    }
    release(&shared);
    return !failed;
}
