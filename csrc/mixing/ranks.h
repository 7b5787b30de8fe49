/* The ranks of one dimension's draws. A Metropolis chain stays put at most steps, so what is sorted
 * is its stays: the runs of equal draws. */
#pragma once

#include <math.h>

#include "core/memory.h"
#include "core/sort.h"

typedef struct {
    int64_t n_values, n_stays;
    int64_t *stay_of;     /* per value */
    int64_t *starts;      /* per stay and one more: the number of values before it */
    double *scores;       /* per stay */
    Item *sorted, *spare; /* the stays' values and numbers */
} Ranks;

static Ranks new_ranks(Arena *arena, int64_t n_values)
{
    return (Ranks){
        .n_values = n_values,
        .stay_of = ALLOCATE(arena, int64_t, n_values),
        .starts = ALLOCATE(arena, int64_t, n_values + 1),
        .scores = ALLOCATE(arena, double, n_values),
        .sorted = ALLOCATE(arena, Item, n_values),
        .spare = ALLOCATE(arena, Item, n_values),
    };
}

INLINE int64_t length_of(const Ranks *ranks, Item stay)
{
    return ranks->starts[stay.number + 1] - ranks->starts[stay.number];
}

static void sort_stays(Ranks *ranks, const double *values, int64_t n_draws, int64_t n_chains)
{
    int64_t stay = -1, n_seen = 0, *starts = ranks->starts, *stay_of = ranks->stay_of;
    Item *sorted = ranks->sorted;
    double last = NAN;
    for (int64_t chain = 0; chain < n_chains; chain++)
        for (int64_t at = chain; at < n_draws * n_chains; at += n_chains) {
            stay += values[at] != last;
            last = values[at];
            sorted[stay] = (Item){last, stay};
            starts[stay + 1] = ++n_seen;
            stay_of[at] = stay;
        }
    ranks->n_stays = stay + 1;
    sort_items(ranks->sorted, ranks->spare, ranks->n_stays);
}

/* Ties share their mean rank. */
static void write_scores(const Ranks *ranks, const Item *order, const double *quantiles,
                         double *values)
{
    for (int64_t start = 0, stop = 0, first = 0; start < ranks->n_stays;) {
        int64_t n_equal = 0;
        do
            n_equal += length_of(ranks, order[stop++]);
        while (stop < ranks->n_stays && order[stop].value == order[start].value);
        while (start < stop)
            ranks->scores[order[start++].number] = quantiles[2 * first + n_equal - 1];
        first += n_equal;
    }
    for (int64_t at = 0; at < ranks->n_values; at++)
        values[at] = ranks->scores[ranks->stay_of[at]];
}

/* The number of values is even. */
static double median(const Ranks *ranks)
{
    const Item *stay = ranks->sorted;
    int64_t n_left = ranks->n_values / 2;
    while ((n_left -= length_of(ranks, *stay)) > 0)
        stay++;
    return (stay->value + stay[n_left == 0].value) / 2;
}

/* The stays in the order of their distances from the median: a merge from both ends. */
static const Item *fold(const Ranks *ranks)
{
    const Item *sorted = ranks->sorted;
    double middle = median(ranks);
    for (int64_t left = 0, right = ranks->n_stays - 1; left <= right;) {
        double below = fabs(sorted[left].value - middle),
               above = fabs(sorted[right].value - middle);
        int64_t take_left = below > above, taken = right + (-take_left & (left - right));
        ranks->spare[right - left] = (Item){MAX(below, above), sorted[taken].number};
        left += take_left;
        right -= 1 - take_left;
    }
    return ranks->spare;
}
