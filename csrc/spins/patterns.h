/* The fields of stored patterns in each chain of a team, from its overlaps with them:
 * f_i = n_patterns s_i - sum over patterns of x_i overlap. These are whole numbers, and so exact.
 *
 * A cell of X or of the overlaps is a float. Where overlaps fit in 16 bits it is a pair of those
 * instead, and one instruction serves two patterns. */
#pragma once

#include "spins/bits.h"
#include "spins/lane_fields.h"

enum { FORM_PAIRED_LANES = FORM_PATTERN_LANES + 1 };

#ifdef X86
typedef long long vnative __attribute__((vector_size(VECTOR_BYTES)));
#define HAS_PAIRS(graph) ((graph)->n_units <= INT16_MAX)
#define DOT_PAIRS(a, b) (vint) X86(madd_epi16)((vnative)(a), (vnative)(b))
#else
#define HAS_PAIRS(graph) false
#define DOT_PAIRS(a, b) ((vint)(a) * (vint)(b))
#endif

INLINE int64_t count_cells(const GraphView *graph, bool in_pairs)
{
    return in_pairs ? CEIL_DIV(graph->stride, 2) : graph->stride;
}

INLINE vint load_cell(const float *cell)
{
    int32_t bits;
    memcpy(&bits, cell, sizeof bits);
    return bits + (vint){0};
}

/* The cells of `size` patterns that are up where a bit is set, from pattern `first` on. */
INLINE vfloat cells_of(uint32_t up, int first, int size, bool in_pairs)
{
    if (!in_pairs)
        return spins_in(up >> first, 0);
    vint numbers = first + 2 * lane_numbers(), down = (vint)((~up + (vuint){0}) >> (vuint)numbers);
    vint low = (-(down & 1) | 1) & 0xffff, high = (vint)((vuint)(-(down >> 1 & 1) | 1) << 16);
    return (vfloat)(low | (high & (numbers + 1 < size)));
}

/* Turns X a tile at a time, by way of a word of bits for each unit. */
static void fill_patterns(const int8_t *patterns, const GraphView *graph)
{
    enum { TILE = MAX((int)LANES, PATTERN_BLOCK) };
    int64_t n = graph->n_units, n_patterns = graph->stride;
    int shift = HAS_PAIRS(graph);
    int64_t n_cells = count_cells(graph, shift);
    memset(graph->values + n * n_cells, 0, (-n & (PATTERN_BLOCK - 1)) * n_cells * sizeof(float));
    for (int64_t start = 0; start < n; start += TILE)
        for (int64_t first = 0; first < n_patterns; first += 32) {
            int size = (int)MIN(32, n_patterns - first), n_rows = (int)MIN(TILE, n - start);
            uint32_t up[TILE] = {0};
            for (int r = 0; r < n_rows; r += LANES)
                pack_vector(patterns + first * n, size, n, 1, start + r, up + r);
            for (int r = 0; r < n_rows; r++) {
                float *x = graph->values + (start + r) * n_cells + (first >> shift);
                for (int p = 0; p < size; p += LANES << shift)
                    vstore_part(x + (p >> shift), cells_of(up[r], p, size, shift),
                                (size - p + shift) >> shift);
                float *later = graph->diagonal_blocks + (start + r) * PATTERN_BLOCK;
                for (int c = r + 1; c % PATTERN_BLOCK; c++)
                    later[c % PATTERN_BLOCK] +=
                        2 * __builtin_popcount((up[r] ^ up[c]) << (32 - size)) - size;
            }
        }
}

INLINE void pattern_fields(const GraphView *graph, const Team *team, int64_t start, bool in_pairs,
                           int n_vectors, vfloat fields[DENSE_ROWS][TEAM_VECTORS])
{
    int64_t n_cells = count_cells(graph, in_pairs);
    const float *x = graph->values + start * n_cells;
    vint sums[DENSE_ROWS][TEAM_VECTORS] = {{{0}}};
    for (int64_t c = 0; c < n_cells; c++)
        EACH_ROW_AND_VECTOR
        {
            vint cell = load_cell(x + r * n_cells + c);
            vfloat overlaps = team->overlaps[c * n_vectors + v];
            sums[r][v] = in_pairs ? sums[r][v] + DOT_PAIRS(cell, overlaps)
                                  : (vint)((vfloat)sums[r][v] + (vfloat)cell * overlaps);
        }
    EACH_ROW_AND_VECTOR fields[r][v] = (float)graph->stride * spins_in(team->up[start + r], v) -
                                       (in_pairs ? to_float(sums[r][v]) : (vfloat)sums[r][v]);
}

/* Tells the overlaps how the units of a group moved. Pairs may wrap around on the way. */
INLINE void add_to_overlaps(const GraphView *graph, const Team *team, int64_t start,
                            vfloat moves[DENSE_ROWS][TEAM_VECTORS], bool in_pairs, int n_vectors)
{
    typedef uint16_t vpairs __attribute__((vector_size(VECTOR_BYTES)));
    int64_t n_cells = count_cells(graph, in_pairs);
    const float *x = graph->values + start * n_cells;
    vfloat steps[DENSE_ROWS][TEAM_VECTORS], *overlaps = team->overlaps;
    EACH_ROW_AND_VECTOR
    {
        vuint whole = (vuint) __builtin_convertvector(moves[r][v], vint);
        steps[r][v] = in_pairs ? (vfloat)((whole & 0xffff) | whole << 16) : moves[r][v];
    }
    for (int64_t c = 0; c < n_cells; c++, overlaps += n_vectors) {
        vfloat sums[TEAM_VECTORS];
        UNROLLED for (int v = 0; v < n_vectors; v++) sums[v] = overlaps[v];
        EACH_ROW_AND_VECTOR
        {
            vint cell = load_cell(x + r * n_cells + c);
            sums[v] = in_pairs ? (vfloat)((vpairs)sums[v] + (vpairs)cell * (vpairs)steps[r][v])
                               : sums[v] + (vfloat)cell * steps[r][v];
        }
        UNROLLED for (int v = 0; v < n_vectors; v++) overlaps[v] = sums[v];
    }
}

INLINE void find_overlaps(const GraphView *graph, const Team *team, bool in_pairs, int n_vectors)
{
    memset(team->overlaps, 0, count_cells(graph, in_pairs) * n_vectors * sizeof(vfloat));
    for (int64_t start = 0; start < graph->n_units; start += DENSE_ROWS) {
        vfloat spins[DENSE_ROWS][TEAM_VECTORS];
        EACH_ROW_AND_VECTOR spins[r][v] = spins_in(team->up[start + r], v);
        add_to_overlaps(graph, team, start, spins, in_pairs, n_vectors);
    }
}
