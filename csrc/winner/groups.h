/* Groups of near units, and the scan that passes over most of them. For a row x at distance `best`
 * from its nearest unit so far, the triangle inequality rules out
 *   - a group of centre m, if |x - m| > best + its radius, and
 *   - all groups whose span from a pivot p exceeds best + |x - p|.
 * The first serves a young map, far from its rows; the second a grown one. */
#pragma once

#include "core/sort.h"
#include "core/threads.h"
#include "winner/scan.h"

#define SLACK 1e-4f /* exceeds the relative error of a distance between points */

/* The distance between two units whose points' gaps add up to this. */
INLINE float length_of(int method, float sum)
{
    return is_squared(method) ? sqrtf(sum) * (method == BY_PRODUCT ? 0.5f : 1) : sum;
}

INLINE float between_points(const Screen *screen, int64_t first, int64_t second)
{
    int64_t n = screen->n_coordinates;
    int method = screen->sketch.method;
    const float *a = point_of(screen, first), *b = point_of(screen, second);
    vfloat sums = {0};
    for (int64_t j = 0; j < n; j += LANES)
        sums += gap_term(method, vload_part(a + j, n - j) - vload_part(b + j, n - j));
    return length_of(method, vsum(sums));
}

/* Gives each unit its distance from a point, and returns the farthest. */
static int64_t farthest_from(const Screen *screen, int64_t point, Item *units, int64_t n)
{
    Item farthest = {0, units[0].number};
    for (int64_t i = 0; i < n; i++) {
        units[i].value = between_points(screen, point, units[i].number);
        farthest = units[i].value > farthest.value ? units[i] : farthest;
    }
    return farthest.number;
}

/* Orders the units so that each GROUP lies together, by halving them between two far ones. */
static void gather_near_units(const Screen *screen, Item *units, Item *spare, int64_t n)
{
    if (n <= GROUP)
        return;
    int64_t one_end = farthest_from(screen, units[0].number, units, n);
    int64_t other_end = farthest_from(screen, one_end, units, n);
    for (int64_t i = 0; i < n; i++) {
        double other = between_points(screen, other_end, units[i].number);
        units[i].value = units[i].value * units[i].value - other * other;
    }
    sort_items(units, spare, n);
    int64_t half = CEIL_DIV(n, GROUP) / 2 * GROUP;
#pragma omp task if (n > 256)
    gather_near_units(screen, units, spare, half);
    gather_near_units(screen, units + half, spare + half, n - half);
}

static void describe_group(Screen *screen, int64_t n_units, int64_t group)
{
    const int32_t *members = screen->groups.members + group * GROUP;
    int64_t size = MIN(GROUP, n_units - group * GROUP), number = n_units + group;
    float *centre = point_of(screen, number), radius = 0, length = 0;
    for (int64_t j = 0; j < screen->n_coordinates; j++) {
        float sum = 0;
        for (int64_t i = 0; i < size; i++)
            sum += point_of(screen, members[i])[j];
        centre[j] = sum / (float)size;
        length += centre[j] * centre[j];
    }
    ((float *)screen->sketch.lengths)[number] = length / 4; /* read by product alone */
    for (int64_t i = 0; i < size; i++)
        radius = fmaxf(radius, between_points(screen, number, members[i]));
    screen->groups.radii[group] = radius * (1 + SLACK);
}

/* Each pivot is the centre farthest from those before it. `nearest` has room for each group. */
static void choose_pivots(Screen *screen, int64_t n_units, float *nearest)
{
    Groups *groups = &screen->groups;
    for (int64_t pivot = 0, next = 0; pivot < groups->n_pivots; pivot++) {
        int64_t centre = groups->pivots[pivot] = (int32_t)(n_units + next);
        float farthest = -1;
        for (int64_t group = 0; group < groups->n_groups; group++) {
            float gap = between_points(screen, centre, n_units + group);
            nearest[group] = gap = pivot ? MIN(nearest[group], gap) : gap;
            if (gap > farthest)
                farthest = gap, next = group;
        }
    }
}

/* Fills in the spans of a tile of pivots, from `first` on, by the numbers of the groups.
 * `coordinates` has room for the tile. */
static void measure_spans(const Screen *screen, int64_t n_units, int64_t first, float *coordinates)
{
    const Groups *groups = &screen->groups;
    int method = screen->sketch.method;
    int64_t n = MIN(TILE, groups->n_pivots - first);
    Scan scan = {.method = is_squared(method) ? BY_SQUARES : BY_GAPS,
                 .n_rows = n,
                 .coordinates = coordinates};
    for (int64_t i = 0; i < n; i++)
        for (int64_t k = 0; k < screen->n_coordinates; k++)
            coordinates[k * TILE + i] = point_of(screen, groups->pivots[first + i])[k];
    for (int64_t group = 0; group < groups->n_groups; group++) {
        _Alignas(64) float scores[GROUP * TILE];
        start_scan(&scan);
        score_points(&scan, screen, groups->members + group * GROUP,
                     MIN(GROUP, n_units - group * GROUP), scores, scan.least);
        for (int64_t i = 0; i < n; i++)
            groups->spans[(first + i) * groups->n_groups + group] =
                length_of(method, scan.least[i / LANES][i % LANES]);
    }
}

/* Sorts a pivot's spans. `list` has room for twice the groups. */
static void order_groups(const Screen *screen, int64_t n_units, int64_t pivot, Item *list)
{
    const Groups *groups = &screen->groups;
    int64_t n_groups = groups->n_groups, centre = groups->pivots[pivot];
    for (int64_t group = 0; group < n_groups; group++)
        list[group] =
            (Item){n_units + group == centre ? -1 : groups->spans[pivot * n_groups + group],
                   n_units + group};
    sort_items(list, list + n_groups, n_groups);
    for (int64_t i = 0; i < n_groups; i++) {
        groups->orders[pivot * n_groups + i] = (int32_t)list[i].number;
        groups->spans[pivot * n_groups + i] = (float)list[i].value * (1 - SLACK);
    }
}

static bool group_units(Screen *screen, int64_t n_units, bool has_nan, Arena *arena, int n_threads)
{
    int64_t n_groups = CEIL_DIV(n_units, GROUP);
    int64_t n_pivots = GROUP * lround(0.5 + 1.5 * sqrt(n_units) / GROUP);
    n_pivots = MIN(MIN(n_pivots, n_groups), 1 + (1 << 21) / n_units); /* each meets every unit */
    Groups groups = {n_groups,
                     n_pivots,
                     ALLOCATE(arena, int32_t, n_units),
                     ALLOCATE(arena, float, n_groups),
                     ALLOCATE(arena, int32_t, n_pivots),
                     ALLOCATE(arena, int32_t, n_pivots * n_groups),
                     ALLOCATE(arena, float, n_pivots *n_groups),
                     has_nan};
    Item *list = ALLOCATE(arena, Item, 2 * MAX(n_units, n_threads * n_groups));
    float *nearest = ALLOCATE(arena, float, n_groups);
    float *tiles = ALLOCATE(arena, float, ROUND_UP(n_pivots, TILE) * screen->n_coordinates);
    if (arena->failed)
        return false;
    screen->groups = groups;
    for (int32_t unit = 0; unit < n_units; unit++)
        list[unit].number = unit;
#pragma omp parallel num_threads(n_threads)
    {
#pragma omp single
        gather_near_units(screen, list, list + n_units, n_units);
#pragma omp single
        {
            for (int64_t i = 0; i < n_units; i++)
                groups.members[i] = (int32_t)list[i].number;
            for (int64_t group = 0; group < n_groups; group++)
                describe_group(screen, n_units, group);
            choose_pivots(screen, n_units, nearest);
        }
#pragma omp for
        for (int64_t first = 0; first < n_pivots; first += TILE)
            measure_spans(screen, n_units, first, tiles + first * screen->n_coordinates);
#pragma omp for nowait
        for (int64_t pivot = 0; pivot < n_pivots; pivot++)
            order_groups(screen, n_units, pivot, list + 2 * n_groups * omp_get_thread_num());
    }
    return true;
}

/* The distance that a score stands for, rounded up. */
INLINE vfloat distance_above(const Scan *scan, int v, vfloat score)
{
    vfloat distance = score_distance(scan, v, score) + score_margin(scan, v, score);
    return is_squared(scan->method) ? vsqrt(distance) : distance;
}

/* Appends a group's members to the scanned units. */
static void scan_group(Scan *scan, const Screen *screen, int64_t n_units, int64_t group)
{
    int64_t size = MIN(GROUP, n_units - group * GROUP);
    const int32_t *members = screen->groups.members + group * GROUP;
    for (int64_t i = 0; i < size; i++)
        scan->units[scan->n_scored + i] = members[i];
    score_points(scan, screen, members, size, scan->scores + scan->n_scored * TILE, scan->least);
    scan->n_scored += size;
}

/* Scores the units that may be among the n_best of a tile whose rows lie near a pivot. Returns the
 * number of centres that it scored on the way. */
static int64_t scan_groups(Scan *scan, const Screen *screen, int64_t n_units, int64_t pivot,
                           int n_best)
{
    const Groups *groups = &screen->groups;
    int64_t n_groups = groups->n_groups, first = 0;
    const int32_t *order = groups->orders + pivot * n_groups;
    const float *spans = groups->spans + pivot * n_groups;
    _Alignas(64) float scores[GROUP * TILE];
    vfloat reach[TILE_VECTORS] = {{0}}, best[TILE_VECTORS], unused[TILE_VECTORS] = {{0}};
    start_scan(scan);
    scan_group(scan, screen, n_units, order[0] - n_units);
    for (; first < n_groups; first += GROUP) {
        int64_t size = MIN(GROUP, n_groups - first);
        if (!first) {
            score_points(scan, screen, order, size, scores, unused);
            EACH_VECTOR(v) reach[v] = distance_above(scan, v, vload(scores + v * LANES));
        }
        vfloat farthest = {0};
        EACH_VECTOR(v)
        {
            best[v] = distance_above(scan, v, score_ceiling(scan, screen, v, scan->units, n_best));
            farthest = vmax(reach[v] + best[v], farthest);
        }
        /* A missing value shortens a row's distances, but not the spans. */
        float horizon = groups->has_nan ? INFINITY : -least_lane(-farthest);
        if (spans[first] > horizon)
            break;
        if (first)
            score_points(scan, screen, order + first, size, scores, unused);
        uint32_t needed = 0;
        for (int64_t i = !first; i < size; i++) {
            uint32_t lanes = 0;
            EACH_VECTOR(v)
            {
                vfloat score = vload(scores + i * TILE + v * LANES);
                vfloat limit = best[v] + groups->radii[order[first + i] - n_units];
                lanes |= vless(score_distance(scan, v, score) - score_margin(scan, v, score),
                               is_squared(scan->method) ? limit * limit : limit);
            }
            needed |= (uint32_t)((lanes != 0) & (spans[first + i] <= horizon)) << i;
        }
        for (; needed; needed &= needed - 1)
            scan_group(scan, screen, n_units, order[first + __builtin_ctz(needed)] - n_units);
    }
    return first;
}
