/* The Gibbs steps of one update, which a team takes together. */
#pragma once

#include "rbm/gradient.h"

/* What is asked of one update. */
typedef struct {
    const int64_t *rows;
    int64_t n_rows, n_whole, first_step; /* see `Batch` */
    double rate;
    const double *row_weights;
} Update;

INLINE int64_t last_step(const Trainer *t, Update update)
{
    return update.first_step + t->recipe.k;
}

INLINE Tile means_of(const Trainer *t, const Workspace *mine, Side side, int64_t strip)
{
    float *at = side == CHAINS         ? tile_row(mine->means, t->largest_batch)
                : t->recipe.persistent ? mine->means.at
                                       : t->data_means + strip * t->largest_batch * STRIP;
    return (Tile){at, STRIP};
}

/* Samples the chains' hidden units from the visible ones of `side`. */
static void step_up(const Trainer *t, Workspace *mine, Side side, int64_t step)
{
    Range strips = share_in(&mine->team, t->n_strips);
    for (int64_t strip = strips.start; strip < strips.stop; strip++)
        upward(t, &mine->batch, side, strip, means_of(t, mine, side, strip), step);
    meet(&mine->team);
}

static void step_down(const Trainer *t, Workspace *mine, int64_t step, double restart_chance)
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

/* Fills the batch with the data, and with the visible states of the chains after their k steps. */
static void fill_batch(const Trainer *t, Workspace *mine, Update update)
{
    Batch *batch = &mine->batch;
    batch->n_whole = update.n_whole;
    load_data(t, mine, update.rows, update.n_rows, update.first_step);
    set_steps(t, batch, update.rows, t->recipe.memory > 0 ? 1 : update.rate, update.row_weights);
    for (int64_t step = 0; step < t->recipe.k; step++) {
        if (step > 0 || !t->recipe.persistent)
            step_up(t, mine, step ? CHAINS : DATA, update.first_step + step);
        step_down(t, mine, update.first_step + step, step ? 0 : t->recipe.turnover * update.rate);
    }
    if (is_discrete(t->visible))
        batch->n_touched =
            list_columns(batch->columns, batch->states, batch->n_data + batch->n_chains,
                         t->n_visible, mine->bits_room, batch->touched);
}

/* The last step up, which gives a strip's means of both sides. */
static void find_means(const Trainer *t, Workspace *mine, int64_t strip, int64_t step,
                       Tile means[2])
{
    for (Side side = DATA; side <= CHAINS; side++)
        means[side] = means_of(t, mine, side, strip);
    upward(t, &mine->batch, CHAINS, strip, means[CHAINS], t->recipe.persistent ? step : NO_DRAW);
    if (t->recipe.persistent)
        upward(t, &mine->batch, DATA, strip, means[DATA], NO_DRAW);
}
