/* Contrastive divergence, persistent or not. One parallel region spans many batches. */
#pragma once

#include "rbm/bands.h"
#include "rbm/sweep.h"

static void close_trainer(Trainer *t)
{
    for (int i = 1; t->bands && i < t->bands->n_replicas; i++)
        free_trainer(t->bands->replicas[i]);
    free_trainer(t);
}

static Trainer *open_trainer(const TrainingState *state, const Recipe *recipe,
                             const RowSource *data, int64_t largest_batch, int n_threads)
{
    int64_t n_chains = recipe->persistent ? state->n_chains : largest_batch;
    int n_bands = count_bands(state, MIN(n_chains, largest_batch));
    if (!n_bands)
        return new_trainer(state, recipe, data, largest_batch, MAX_SLABS, n_threads);
    Trainer *t = new_trainer(state, recipe, data, largest_batch, 1, 1);
    if (!t || add_bands(t, state, n_bands, n_threads))
        return t;
    close_trainer(t);
    return NULL;
}

/* `sweep` is NULL unless one is due. */
static void update_by_strips(Trainer *t, Workspace *mine, Update update, const Sweep *sweep)
{
    const Range strips = share_in(&mine->team, t->n_strips);
    fill_batch(t, mine, update);
    for (int64_t strip = strips.start; strip < strips.stop; strip++) {
        Tile means[2];
        find_means(t, mine, strip, last_step(t, update), means);
        update_strip(t, mine, strip, means, last_step(t, update));
    }
    if (sweep)
        sweep_strips(t, *sweep, strips);
    meet(&mine->team);
    if (mine->team.rank < mine->team.size - 1)
        return; /* the visible bias is not read before the next barrier */
    update_visible_bias(t, mine);
    if (sweep)
        sweep_visible_bias(t, *sweep);
}

static void update_by_bands(const Bands *bands, Team *team, Update update, const Sweep *sweep)
{
    const Range replicas = share_in(team, bands->n_replicas), own = share_in(team, bands->n_bands);
    for (int64_t band = own.start; band < own.stop; band++)
        find_gradient(bands->replicas[replicas.start], update, (int)band, bands->n_bands);
    meet(team);
    for (int64_t i = replicas.start; i < replicas.stop; i++) {
        Trainer *t = bands->replicas[i];
        add_gradients(t, bands->n_bands);
        if (sweep) {
            sweep_strips(t, *sweep, (Range){0, t->n_strips});
            sweep_visible_bias(t, *sweep);
        }
    }
    meet(team);
}

static void train(Trainer *t, const int64_t *order, const int64_t *bounds, const double *rates,
                  int64_t n_batches, const double *row_weights)
{
    int64_t n_unswept = t->n_unswept;
    double unswept_rate = t->unswept_rate;
    Barrier barrier = {0};
#pragma omp parallel num_threads(t->bands ? t->bands->n_replicas : t->n_threads)                   \
    firstprivate(n_unswept, unswept_rate)
    {
        Workspace mine = t->workspaces[t->bands ? 0 : omp_get_thread_num()];
        mine.team = join_team(&barrier);
        for (int64_t batch = 0; batch < n_batches; batch++) {
            const int64_t *bound = bounds + batch, n_done = t->n_updates + batch;
            Update update = {order + bound[0],           bound[1] - bound[0], bound[1] - bound[0],
                             n_done * (t->recipe.k + 1), rates[batch],        row_weights};
            bool sweeping = sweep_is_due(t, ++n_unswept);
            unswept_rate += update.rate;
            Sweep sweep;
            if (sweeping) {
                sweep = plan_sweep(&t->recipe, n_unswept, unswept_rate, n_done + 1);
                n_unswept = 0;
                unswept_rate = 0;
            }
            if (t->bands)
                update_by_bands(t->bands, &mine.team, update, sweeping ? &sweep : NULL);
            else
                update_by_strips(t, &mine, update, sweeping ? &sweep : NULL);
        }
        if (mine.team.rank == 0)
            t->unswept_rate = unswept_rate, t->n_unswept = n_unswept;
    }
    t->n_updates += n_batches;
}
