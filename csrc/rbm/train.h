/* Contrastive divergence, persistent or not. One parallel region spans many batches. */
#pragma once

#include "rbm/gradient.h"
#include "rbm/sweep.h"

INLINE Tile means_of(const Trainer *t, const Workspace *mine, Side side, int64_t panel)
{
    float *at = side == CHAINS         ? tile_row(mine->means, t->largest_batch)
                : t->recipe.persistent ? mine->means.at
                                       : t->data_means + panel * t->largest_batch * PANEL;
    return (Tile){at, panel_width(t->n_hidden, panel)};
}

/* Samples the chains' hidden units from the visible ones of `side`. */
static void step_up(Trainer *t, Workspace *mine, Side side, int64_t step)
{
    Range panels = my_share(t->n_panels);
    for (int64_t panel = panels.start; panel < panels.stop; panel++) {
        Tile means = means_of(t, mine, side, panel);
        upward(t, &mine->batch, side, panel, means);
        sample_hidden(t, means, mine->batch.n_chains, panel, step);
    }
#pragma omp barrier
}

static void step_down(Trainer *t, Workspace *mine, int64_t step)
{
    downward(t, mine, mine->batch.n_chains);
#pragma omp barrier
    sample_visible(t, mine->batch.n_chains, step);
#pragma omp barrier
    load_chains(t, &mine->batch);
}

/* The last step up, and the update of this thread's panels. */
static void learn(Trainer *t, Workspace *mine, int64_t step)
{
    Range share = my_share(t->n_panels);
    list_batch_columns(t, mine);
    for (int64_t panel = share.start; panel < share.stop; panel++) {
        Tile means[] = {means_of(t, mine, DATA, panel), means_of(t, mine, CHAINS, panel)};
        upward(t, &mine->batch, CHAINS, panel, means[CHAINS]);
        if (t->recipe.persistent) {
            sample_hidden(t, means[CHAINS], t->n_chains, panel, step);
            upward(t, &mine->batch, DATA, panel, means[DATA]);
        }
        update_panel(t, &mine->batch, panel, means, deltas_of(mine, 0), step);
        add_outer_products(t, mine, (Range){panel, panel + 1});
    }
}

static void train(Trainer *t, const int64_t *order, const int64_t *bounds, const double *rates,
                  int64_t n_batches, const double *row_weights)
{
    int64_t n_unswept = t->n_unswept, k = t->recipe.k;
    double unswept_rate = t->unswept_rate;
#pragma omp parallel num_threads(t->n_threads) firstprivate(n_unswept, unswept_rate)
    {
        Workspace mine = t->workspaces[omp_get_thread_num()];
        Range panels = my_share(t->n_panels);
        bool is_last = omp_get_thread_num() == omp_get_num_threads() - 1;
        for (int64_t batch = 0; batch < n_batches; batch++) {
            const int64_t *rows = order + bounds[batch];
            int64_t first_step = (t->n_updates + batch) * (k + 1);
            load_data(t, &mine, rows, bounds[batch + 1] - bounds[batch]);
            set_steps(t, &mine.batch, rows, rates[batch], row_weights);
            if (batch + 1 < n_batches && t->data->bits.at)
                for (int64_t at = bounds[batch + 1]; at < bounds[batch + 2]; at++)
                    for (int64_t byte = 0; byte < t->data->bits.stride + 63; byte += 64)
                        __builtin_prefetch(bits_from(t->data->bits, order[at]).at + byte, 0, 2);
            for (int64_t step = 0; step < k; step++) {
                if (step > 0 || !t->recipe.persistent)
                    step_up(t, &mine, step ? CHAINS : DATA, first_step + step);
                step_down(t, &mine, first_step + step);
            }
            learn(t, &mine, first_step + k);

            bool sweeping = sweep_is_due(t, ++n_unswept);
            unswept_rate += rates[batch];
            Sweep sweep = {0};
            if (sweeping) {
                sweep = plan_sweep(&t->recipe, n_unswept, unswept_rate);
                for (int64_t panel = panels.start; panel < panels.stop; panel++)
                    sweep_panel(t, sweep, panel);
                n_unswept = 0;
                unswept_rate = 0;
            }
#pragma omp barrier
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
