/* The ranks of one dimension's draws. A Metropolis chain stays put at most steps, so what is sorted
 * is its stays: the runs of equal draws. */
#pragma once

#include <math.h>

#include "core/sort.h"
#include "mixing/api.h"

typedef int32_t Places __attribute__((vector_size(VECTOR_BYTES / 2)));

typedef struct {
    int64_t n_values, n_stays;
    int64_t *stay_of;     /* per value */
    int64_t *starts;      /* per stay and one more: the number of values before it */
    double *scores;       /* per stay; at first its value */
    Item *sorted, *spare; /* the stays' values and numbers */
} Ranks;

/* The caller's memory, since NumPy's comes in huge pages and is not cleared first. */
static Ranks new_ranks(double *scratch, int64_t n)
{
    return (Ranks){
        .n_values = n,
        .sorted = (Item *)scratch,
        .spare = (Item *)(scratch + 2 * n),
        .scores = scratch + 4 * n,
        .stay_of = (int64_t *)(scratch + 5 * n),
        .starts = (int64_t *)(scratch + 6 * n),
    };
}

/* The first draw of a half chain. */
INLINE const double *half_of(Draws draws, int64_t half, int64_t dim)
{
    int64_t skipped = half % 2 * (draws.n_draws - draws.n_draws / 2);
    return draws.values + half / 2 * draws.chain_stride + skipped * draws.draw_stride +
           dim * draws.dim_stride;
}

INLINE int64_t length_of(const Ranks *ranks, Item stay)
{
    return ranks->starts[stay.number + 1] - ranks->starts[stay.number];
}

static void find_stays(Ranks *ranks, Draws draws, int64_t dim)
{
    int64_t stay = -1, n_seen = 0, *starts = ranks->starts, *stay_of = ranks->stay_of;
    int64_t n_halves = 2 * draws.n_chains, n_values = ranks->n_values;
    double last = NAN, *values = ranks->scores;
    starts[0] = 0;
    for (int64_t half = 0; half < n_halves; half++) {
        const double *from = half_of(draws, half, dim);
        for (int64_t at = half; at < n_values; at += n_halves, from += draws.draw_stride) {
            stay += *from != last;
            values[stay] = last = *from;
            starts[stay + 1] = ++n_seen;
            stay_of[at] = stay;
        }
    }
    ranks->n_stays = stay + 1;
}

/* Sorts by the place of each value in their range, a number of two digits. Unless the tails are
 * long, some 32 places a value leave few that share one. What is out of range, or NaN, is clamped.
 */
static void sort_roughly(const double *values, int64_t n, Item *sorted, Item *spare)
{
    vdouble lows = vsplat(values[0]), highs = lows;
    for (int64_t i = 0; i + DOUBLE_LANES <= n; i += DOUBLE_LANES) {
        lows = vmin(lows, vload(values + i));
        highs = vmax(highs, vload(values + i));
    }
    double low = lows[0], high = highs[0];
    for (int lane = 1; lane < DOUBLE_LANES; lane++)
        low = MIN(low, lows[lane]), high = MAX(high, highs[lane]);

    const int n_bits = MIN(MAX_BUCKET_BITS, (69 - __builtin_clzll(n)) / 2), base = 1 << n_bits;
    const double last = base * base - 1, scale = last / (high - low);
    int64_t next[2][base];
    memset(next, 0, sizeof next);
    uint32_t *places = (uint32_t *)sorted;
    for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
        vdouble place =
            vmin(vmax((vload_part(values + i, n - i) - low) * scale, vsplat(0.0)), vsplat(last));
        Places whole = __builtin_convertvector(place, Places);
        memcpy(places + i, &whole, sizeof whole);
    }
    for (int64_t i = 0; i < n; i++)
        next[0][places[i] & (base - 1)]++, next[1][places[i] >> n_bits]++;
    for (int64_t digit = 0, totals[2] = {0}; digit < base; digit++)
        UNROLLED for (int k = 0; k < 2; k++) next[k][digit] =
            (totals[k] += next[k][digit]) - next[k][digit];
    uint64_t *halfway = (uint64_t *)spare;
    for (int64_t i = 0; i < n; i++)
        halfway[next[0][places[i] & (base - 1)]++] = i << MAX_BUCKET_BITS | places[i] >> n_bits;
    for (int64_t k = 0; k < n; k++) {
        int64_t i = halfway[k] >> MAX_BUCKET_BITS;
        sorted[next[1][halfway[k] % (1 << MAX_BUCKET_BITS)]++] = (Item){values[i], i};
    }
}

static void sort_stays(Ranks *ranks)
{
    Item *items = ranks->sorted;
    int64_t n = ranks->n_stays, n_moves = 0;
    sort_roughly(ranks->scores, n, items, ranks->spare);
    for (int64_t i = 1; i < n && n_moves < 2 * n; i++)
        for (int64_t place = i; place > 0 && items[place].value < items[place - 1].value;
             place--, n_moves++) {
            Item item = items[place];
            items[place] = items[place - 1];
            items[place - 1] = item;
        }
    if (n_moves >= 2 * n)
        sort_items(items, ranks->spare, n);
}

/* Ties share their mean rank. */
static void write_scores(const Ranks *ranks, const Item *order, const double *quantiles,
                         double *values)
{
    for (int64_t k = 0, first = 0, n = ranks->n_stays; k < n; k++) {
        int64_t start = k, n_equal = length_of(ranks, order[k]);
        while (__builtin_expect(k + 1 < n && order[k + 1].value == order[k].value, 0))
            n_equal += length_of(ranks, order[++k]);
        double score = ranks->scores[order[k].number] = quantiles[2 * first + n_equal - 1];
        while (__builtin_expect(start < k, 0))
            ranks->scores[order[start++].number] = score;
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
