/* Scores of a tile of rows against a list of units. A row has a lane and units are broadcast, so
 * that the minimum needs no step across lanes and the units can come in any order. */
#pragma once

#include "sketch/frame.h"
#include "winner/api.h"

enum { TILE_VECTORS = 2, TILE = TILE_VECTORS * LANES };
enum { GROUP = VECTOR_BYTES == 64 ? 8 : 5 }; /* units whose sums fit the registers */
enum { MARKED = 32 };                        /* in a lane */

#define MARGIN_FLOOR 1e-13f /* covers underflow, and the ties of float64 itself */
#define EACH_VECTOR(v) UNROLLED for (int v = 0; v < TILE_VECTORS; v++)

/* The two lowest upper bounds among the first n scores. */
typedef struct {
    vfloat first, second;
    int64_t n;
} Ranked;

typedef struct {
    int method;
    int64_t n_rows;     /* no tile has more */
    float rounding;     /* rounding_of a score */
    float *coordinates; /* coordinates x TILE */
    float *scores;      /* places in the list x TILE: lower bounds, but for rounding */
    vuint *marks;       /* a bit for each place that contends, in one vector of rows */
    int32_t *units;     /* room for a list of its own */
    int64_t n_scored;
    vfloat size[TILE_VECTORS];  /* the row's distance from the centre, on the scale of the scores */
    vfloat least[TILE_VECTORS]; /* the lowest score */
    Ranked ranked[TILE_VECTORS];
} Scan;

/* The relative error of a float32 sum of n products, with that of its inputs. */
INLINE float rounding_of(int64_t n) { return (float)(n + 6) * 0x1p-24f; }

INLINE float *point_of(const Screen *screen, int64_t number)
{
    return (float *)screen->sketch.points + number * screen->n_coordinates;
}

INLINE void load_tile_by(int method, Scan *scan, const float *rows, int64_t width)
{
    EACH_VECTOR(v)
    {
        float *to = scan->coordinates + v * LANES;
        vfloat sizes[4] = {{0}};
        for (int64_t k = 0; k < width; k += LANES) {
            transpose(rows + v * LANES * width + k, width, to + k * TILE, TILE);
            UNROLLED for (int i = 0; i < LANES; i++) sizes[i % 4] +=
                gap_term(method, vload(to + (k + i) * TILE));
        }
        scan->size[v] = (sizes[0] + sizes[1]) + (sizes[2] + sizes[3]);
    }
}

/* Takes in a tile of rows, which zeros pad to `width`. */
static void load_tile(Scan *scan, const float *rows, int64_t width)
{
    WITH_METHOD(scan->method, load_tile_by(method, scan, rows, width));
}

/* The (squared, unless of gaps) distance that a score stands for. */
INLINE vfloat score_distance(const Scan *scan, int v, vfloat score)
{
    return vmax(scan->method == BY_PRODUCT ? score + scan->size[v] : score, (vfloat){0});
}

/* How far rounding can move two scores near `score` against each other. The terms of a score add
 * up to at most |w|^2 + 2 |x| |w|, and a unit at distance d has |w| <= |x| + d, which gives
 * 3 |x|^2 + 4 |x| d + d^2 <= 4 |x|^2 + 5 d^2. */
INLINE vfloat score_margin(const Scan *scan, int v, vfloat score)
{
    return 2 * scan->rounding * (4 * scan->size[v] + 5 * score_distance(scan, v, score)) +
           MARGIN_FLOOR;
}

/* The same from |w| <= longest, which is tighter while the map is small. */
INLINE vfloat margin_of_longest(const Scan *scan, int v, float longest)
{
    return 2 * scan->rounding * longest * (longest + 2 * vsqrt(scan->size[v])) + MARGIN_FLOOR;
}

/* A unit's remainder e adds -2 x.e to its score, where only x's own remainder counts. The last
 * coordinates hold the two lengths, so the scan subtracted 2 |x| |e|; the truth is at most twice
 * that above. */
INLINE vfloat remainder_doubt(const Scan *scan, const Screen *screen, int v, int64_t unit)
{
    float length = point_of(screen, unit)[screen->rank];
    return vload(scan->coordinates + screen->rank * TILE + v * LANES) * (-2 * length);
}

INLINE void score_points_by(int method, int n_vectors, const Scan *scan, const Screen *screen,
                            const int32_t *numbers, int64_t n_listed, float *scores, vfloat *least)
{
    const float *lengths = screen->sketch.lengths, *coordinates = scan->coordinates;
    const float *first_point = screen->sketch.points;
    int64_t n = screen->n_coordinates;
    vfloat lowest[TILE_VECTORS];
    EACH_VECTOR(v) lowest[v] = least[v];
    for (int64_t place = 0; place < n_listed; place += GROUP) {
        const float *points[GROUP];
        vfloat sums[GROUP][TILE_VECTORS];
        UNROLLED for (int g = 0; g < GROUP; g++)
        {
            int64_t number = numbers[MIN(place + g, n_listed - 1)];
            points[g] = first_point + number * n;
            EACH_VECTOR(v) sums[g][v] = vsplat(method == BY_PRODUCT ? lengths[number] : 0.0f);
        }
        for (int64_t k = 0; k < n; k++)
            UNROLLED for (int g = 0; g < GROUP; g++) EACH_VECTOR(v) if (v < n_vectors)
            {
                vfloat x = vload(coordinates + k * TILE + v * LANES);
                float w = points[g][k];
                sums[g][v] = add_term(method, sums[g][v], x, vsplat(w));
            }
        UNROLLED for (int g = 0; g < GROUP; g++) EACH_VECTOR(v)
        {
            vstore(scores + (place + g) * TILE + v * LANES, sums[g][v]);
            lowest[v] = vmin(sums[g][v], lowest[v]);
        }
    }
    EACH_VECTOR(v) least[v] = lowest[v];
}

/* Writes the scores of the listed points, up to a whole GROUP, and lowers `least` to them. */
static void score_points(const Scan *scan, const Screen *screen, const int32_t *numbers,
                         int64_t n_listed, float *scores, vfloat *least)
{
    if (scan->method == BY_PRODUCT && scan->n_rows <= LANES)
        score_points_by(BY_PRODUCT, 1, scan, screen, numbers, n_listed, scores, least);
    else
        WITH_METHOD(scan->method, score_points_by(method, TILE_VECTORS, scan, screen, numbers,
                                                  n_listed, scores, least));
}

INLINE void start_scan(Scan *scan)
{
    scan->n_scored = 0;
    vfloat none = vsplat(INFINITY);
    EACH_VECTOR(v) scan->least[v] = none, scan->ranked[v] = (Ranked){none, none, 0};
}

static void scan_points(Scan *scan, const Screen *screen, const int32_t *numbers, int64_t n_listed)
{
    start_scan(scan);
    score_points(scan, screen, numbers, n_listed, scan->scores, scan->least);
    scan->n_scored = n_listed;
}

/* Leaves in `scan` what a scan of all units would, from the scores of each row, n_slots apart. */
static void load_scores(Scan *scan, const float *scores, const float *sizes, int64_t n_slots,
                        int64_t n_units)
{
    EACH_VECTOR(v)
    {
        for (int64_t unit = 0; unit < n_units; unit += LANES)
            transpose(scores + v * LANES * n_slots + unit, n_slots,
                      scan->scores + unit * TILE + v * LANES, TILE);
        scan->size[v] = vload(sizes + v * LANES);
    }
    start_scan(scan);
    vfloat least[TILE_VECTORS];
    EACH_VECTOR(v) least[v] = scan->least[v];
    for (int64_t unit = 0; unit < n_units; unit++)
        EACH_VECTOR(v) least[v] = vmin(vload(scan->scores + unit * TILE + v * LANES), least[v]);
    EACH_VECTOR(v) scan->least[v] = least[v];
    scan->n_scored = n_units;
}

/* The score that the n_best nearest units are sure not to exceed, but for rounding. */
static vfloat score_ceiling(Scan *scan, const Screen *screen, int v, const int32_t *units,
                            int n_best)
{
    if (n_best == 1 && !screen->rank)
        return scan->least[v];
    vfloat first = scan->ranked[v].first, second = scan->ranked[v].second;
    for (int64_t place = scan->ranked[v].n; place < scan->n_scored; place++) {
        vfloat upper = vload(scan->scores + place * TILE + v * LANES);
        if (screen->rank)
            upper += remainder_doubt(scan, screen, v, units[place]);
        second = vmin(second, vmax(first, upper));
        first = vmin(first, upper);
    }
    scan->ranked[v] = (Ranked){first, second, scan->n_scored};
    return n_best == 1 ? first : second;
}

/* For each lane, the n <= MARKED places from `first` on whose score is under the limit, as bits. */
INLINE vuint marks_under(const Scan *scan, int v, vfloat limit, int64_t first, int64_t n)
{
    const float *scores = scan->scores + first * TILE + v * LANES;
    vuint marks = {0};
    for (int64_t place = (n - 1) & -4; place >= 0; place -= 4) {
        vuint four = {0};
        UNROLLED for (int i = 3; i >= 0; i--) four =
            count_if_less(vload(scores + (place + i) * TILE), limit, four + four);
        marks = marks << 4 | four;
    }
    return marks & ~0u >> (MARKED - n);
}

/* The lanes that have just as many contenders as winners, and the places of those. */
typedef struct {
    uint32_t lanes;
    vint places[2];
} Uncontested;

/* Marks the contenders of vector v: the places that are scored under the limit. */
INLINE Uncontested mark_contenders(const Scan *scan, int v, vfloat limit, const int n_best)
{
    vint counts = {0}, places[2] = {{0}};
    vuint extra = {0};
    for (int32_t first = 0, n = (int32_t)scan->n_scored; first < n; first += MARKED) {
        vuint marks = marks_under(scan, v, limit, first, MIN(MARKED, n - first));
        scan->marks[first / MARKED] = marks;
        UNROLLED for (int i = 0; i < n_best; i++)
        {
            vuint lowest = marks & -marks; /* whose number is the exponent of its float */
            vint place = ((vint)to_float((vint)lowest) >> 23 & 255) + (first - 127);
            vint found = lowest != 0;
            places[1] = (found & places[0]) | (~found & places[1]);
            places[0] = (found & place) | (~found & places[0]);
            counts -= found, marks -= lowest;
        }
        extra |= marks;
    }
    uint32_t lanes = vless(to_float((counts == n_best) & (extra == 0)), (vfloat){0});
    return (Uncontested){lanes, {places[0], places[n_best - 1]}};
}
