/* Contrastive divergence, persistent or not. One parallel region spans many batches. */
#pragma once

#include "rbm/gradient.h"
#include "rbm/sweep.h"

INLINE Tile means_of(const Trainer *t, const Workspace *mine, Side side, int64_t strip)
{
    float *at = side == CHAINS         ? tile_row(mine->means, t->largest_batch)
                : t->recipe.persistent ? mine->means.at
                                       : t->data_means + strip * t->largest_batch * STRIP;
    return (Tile){at, STRIP};
}

/* Samples the chains' hidden units from the visible ones of `side`. */
static void step_up(Trainer *t, Workspace *mine, Side side, int64_t step)
{
    Range strips = my_share(t->n_strips);
    for (int64_t strip = strips.start; strip < strips.stop; strip++)
        upward(t, &mine->batch, side, strip, means_of(t, mine, side, strip), step);
    meet(&mine->team);
}

static void step_down(Trainer *t, Workspace *mine, int64_t step, double restart_chance)
{
    int64_t n_chains = mine->batch.n_chains, n_parts = CEIL_DIV(n_chains, t->n_at_once);
    for (int64_t part = 0; part < n_parts; part++) {
        Range chains = near_equal_part(n_chains, part, n_parts);
        downward(t, mine, chains);
        meet(&mine->team);
        sample_visible(t, mine, chains, step, restart_chance);
        meet(&mine->team);
    }
    load_chains(t, &mine->batch);
}

/* The last step up, and the update of this thread's strips. */
static void learn(Trainer *t, Workspace *mine, int64_t step)
{
    Range share = my_share(t->n_strips);
    Batch *batch = &mine->batch;
    if (is_discrete(t->visible))
        batch->n_touched =
            list_columns(batch->columns, batch->states, batch->n_data + batch->n_chains,
                         t->n_visible, mine->bits_room, batch->touched);
    for (int64_t strip = share.start; strip < share.stop; strip++) {
        Tile means[] = {means_of(t, mine, DATA, strip), means_of(t, mine, CHAINS, strip)};
        upward(t, batch, CHAINS, strip, means[CHAINS], t->recipe.persistent ? step : NO_DRAW);
        if (t->recipe.persistent)
            upward(t, batch, DATA, strip, means[DATA], NO_DRAW);
        update_strip(t, mine, strip, means, step);
    }
}

static void train(Trainer *t, const int64_t *order, const int64_t *bounds, const double *rates,
                  int64_t n_batches, const double *row_weights)
{
    int64_t n_unswept = t->n_unswept, k = t->recipe.k;
    double unswept_rate = t->unswept_rate;
    Barrier barrier = {0};
#pragma omp parallel num_threads(t->n_threads) firstprivate(n_unswept, unswept_rate)
    {
        Workspace mine = t->workspaces[omp_get_thread_num()];
        mine.team = join_team(&barrier);
        bool is_last = omp_get_thread_num() == omp_get_num_threads() - 1;
        for (int64_t batch = 0; batch < n_batches; batch++) {
            const int64_t *rows = order + bounds[batch];
            int64_t first_step = (t->n_updates + batch) * (k + 1);
            load_data(t, &mine, rows, bounds[batch + 1] - bounds[batch], first_step);
            set_steps(t, &mine.batch, rows, t->recipe.memory > 0 ? 1 : rates[batch], row_weights);
            if (batch + 1 < n_batches && t->data->bits.at)
                for (int64_t at = bounds[batch + 1]; at < bounds[batch + 2]; at++)
                    for (int64_t byte = 0; byte < t->data->bits.stride + 63; byte += 64)
                        __builtin_prefetch(bits_from(t->data->bits, order[at]).at + byte, 0, 2);
            for (int64_t step = 0; step < k; step++) {
                if (step > 0 || !t->recipe.persistent)
                    step_up(t, &mine, step ? CHAINS : DATA, first_step + step);
                step_down(t, &mine, first_step + step,
                          step ? 0 : t->recipe.turnover * rates[batch]);
            }
            learn(t, &mine, first_step + k);

            bool sweeping = sweep_is_due(t, ++n_unswept);
            unswept_rate += rates[batch];
            Sweep sweep = {0};
            if (sweeping) {
                sweep = plan_sweep(&t->recipe, n_unswept, unswept_rate, t->n_updates + batch + 1);
                sweep_strips(t, sweep, my_share(t->n_strips));
                n_unswept = 0;
                unswept_rate = 0;
            }
            meet(&mine.team);
            /* The others go on: the visible bias is not read before the next barrier. */
            if (is_last)
                update_visible_bias(t, &mine);
            if (is_last && sweeping)
                sweep_visible_bias(t, sweep);
        }
        if (is_last) {
            t->n_unswept = n_unswept;
            t->unswept_rate = unswept_rate;
        }
    }
    t->n_updates += n_batches;
}
