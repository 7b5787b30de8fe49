/* The field on a unit in each chain of a team, summed afresh from the team's words of bits. */
#pragma once

#include "core/simd.h"
#include "spins/api.h"

enum {
    MAX_WIDTH = MAX(2 * LANES, 16), /* chains in a team */
    NARROWEST = MAX(LANES, 8),
    TEAM_VECTORS = MAX_WIDTH / LANES,
    DENSE_ROWS = (VECTOR_BYTES == 64 ? 16 : 8) / TEAM_VECTORS, /* whose sums fit in registers */
    SUBSET_FLOATS = VECTOR_BYTES == 64 ? 4 : 0,
};

#define EACH_ROW_AND_VECTOR                                                                        \
    UNROLLED for (int r = 0; r < DENSE_ROWS; r++) UNROLLED for (int v = 0; v < n_vectors; v++)

typedef struct {
    uint32_t *up, *frozen, *best;
    vfloat *overlaps; /* with each stored pattern */
    vint *fours;      /* the bits of each four units, for each vector of chains */
    uint32_t stopped; /* the lanes that may not flip */
    bool is_synchronous;
} Team;

#if VECTOR_BYTES == 64
/* Straight from memory: GCC would go through a general register, and so take a vector port. */
INLINE __mmask16 load_mask(const uint32_t *word, int v)
{
    __mmask16 bits;
    __asm__("kmovw %1, %0" : "=k"(bits) : "m"(((const char(*)[2])word)[v]));
    return bits;
}
#else
/* Row b holds the bits of b as floats: one load does the work of three vector instructions. */
// clang-format off
#define ROW(b) {b & 1, b >> 1 & 1, b >> 2 & 1, b >> 3 & 1, b >> 4 & 1, b >> 5 & 1, b >> 6 & 1, b >> 7}
// clang-format on
_Alignas(32) static const float BITS[256][8] = EACH_SET(ROW);
#endif

/* x in the lanes of vector v whose bit of `word` is set, and 0 in the others. */
INLINE vfloat where_set(const uint32_t *word, int v, vfloat x)
{
#if VECTOR_BYTES == 64
    return X86(maskz_mov_ps)(load_mask(word, v), x);
#else
    return x * vload(BITS[((const uint8_t *)word)[v * LANES / 8]] + v * LANES % 8);
#endif
}

INLINE vfloat add_where(const uint32_t *word, int v, vfloat sum, vfloat x)
{
#if VECTOR_BYTES == 64
    return X86(mask_add_ps)(sum, load_mask(word, v), sum, x);
#else
    return sum + where_set(word, v, x);
#endif
}

/* The spins of vector v. */
INLINE vfloat spins_in(uint32_t word, int v)
{
#if VECTOR_BYTES == 64
    return vblend(word >> v * LANES, vsplat(1.0f), vsplat(-1.0f));
#else
    return where_set(&word, v, vsplat(2.0f)) - 1;
#endif
}

/* x in the lanes where a < b, and 0 in the others. */
INLINE vfloat where_less(vfloat a, vfloat b, vfloat x)
{
    return VECTOR_BYTES == 64 ? vblend(vless(a, b), x, (vfloat){0}) : (vfloat)((a < b) & (vint)x);
}

/* The most chains in a team. On a sparse graph, only 16-bit sums repay the registers of a wide one.
 */
INLINE int team_width(const GraphView *graph, int form)
{
    return form != FORM_SPARSE_LANES || (VECTOR_BYTES == 64 && graph->whole_values) ? MAX_WIDTH
                                                                                    : 16;
}

#if VECTOR_BYTES == 64
INLINE __m512i add_whole(const GraphView *graph, const uint32_t *up, int64_t at, __m512i sum)
{
    __mmask32 bits;
    __asm__("kmovd %1, %0" : "=k"(bits) : "m"(up[graph->columns[at]]));
    __m512i value = _mm512_set1_epi32((int)graph->whole_values[at]);
    __asm__("vpaddw %1, %0, %0%{%2%}"
            : "+v"(sum)
            : "v"(value), "Yk"(bits)); /* GCC adds two moves */
    return sum;
}

/* As `sparse_fields`, to the last bit, with one addition for all 32 chains. */
INLINE void whole_fields(const GraphView *graph, const uint32_t *up, int64_t row, vfloat *fields)
{
    __m512i even = {0}, odd = {0};
    int64_t at = graph->starts[row], stop = graph->starts[row + 1];
#pragma GCC unroll 2
    for (; at + 2 <= stop; at += 2)
        even = add_whole(graph, up, at, even), odd = add_whole(graph, up, at + 1, odd);
    __m512i sums = _mm512_add_epi16(at < stop ? add_whole(graph, up, at, even) : even, odd);
    __m256i halves[2] = {_mm512_castsi512_si256(sums), _mm512_extracti64x4_epi64(sums, 1)};
    UNROLLED for (int v = 0; v < 2; v++) fields[v] =
        graph->biases[row] + 2.0f / WHOLE_SCALE * to_float((vint)_mm512_cvtepi16_epi32(halves[v]));
}
#endif

/* Turning a neighbour from down to up adds 2 J. Two running sums hide the adder's latency. */
INLINE void sparse_fields(const GraphView *graph, const uint32_t *up, int64_t row, int n_vectors,
                          vfloat *fields)
{
#if VECTOR_BYTES == 64
    if (n_vectors == 2) {
        whole_fields(graph, up, row, fields);
        return;
    }
#endif
    vfloat even[TEAM_VECTORS] = {{0}}, odd[TEAM_VECTORS] = {{0}};
    const int32_t *columns = graph->columns;
    const float *values = graph->values;
    int64_t at = graph->starts[row], stop = graph->starts[row + 1];
    for (; at + 2 <= stop; at += 2)
        UNROLLED for (int v = 0; v < n_vectors; v++)
        {
            even[v] = add_where(up + columns[at], v, even[v], vsplat(values[at]));
            odd[v] = add_where(up + columns[at + 1], v, odd[v], vsplat(values[at + 1]));
        }
    if (at < stop)
        UNROLLED for (int v = 0; v < n_vectors; v++) even[v] =
            add_where(up + columns[at], v, even[v], vsplat(values[at]));
    UNROLLED for (int v = 0; v < n_vectors; v++) fields[v] =
        graph->biases[row] + 2 * (even[v] + odd[v]);
}

INLINE void sum_columns(const float *rows, int64_t stride, const uint32_t *up, int64_t n,
                        int n_vectors, vfloat out[DENSE_ROWS][TEAM_VECTORS])
{
    vfloat sums[DENSE_ROWS][TEAM_VECTORS] = {{{0}}};
    for (int64_t j = 0; j < n; j++)
        UNROLLED for (int v = 0; v < n_vectors; v++)
        {
            vfloat ones = where_set(up + j, v, vsplat(1.0f));
            UNROLLED for (int r = 0; r < DENSE_ROWS; r++) sums[r][v] += rows[r * stride + j] * ones;
        }
    EACH_ROW_AND_VECTOR out[r][v] = 2 * sums[r][v];
}

/* In a function of its own, a long loop has all the registers. */
__attribute__((noinline)) static void sum_many_columns(const float *rows, int64_t stride,
                                                       const uint32_t *up, int64_t n, int n_vectors,
                                                       vfloat out[DENSE_ROWS][TEAM_VECTORS])
{
    if (n_vectors == TEAM_VECTORS)
        sum_columns(rows, stride, up, n, TEAM_VECTORS, out);
    else
        sum_columns(rows, stride, up, n, NARROWEST / LANES, out);
}

#if VECTOR_BYTES == 64
/* Four units have 16 states, so one vector holds all that they can add to a field, and one
 * permutation looks that up for every chain: two instructions in place of four, which can use all
 * the vector ports. The vectors lie as (group of rows, four units, row). */
INLINE vfloat *subsets_of(const GraphView *graph, int64_t start)
{
    return (vfloat *)graph->subsets + start * CEIL_DIV(graph->n_units, 4);
}

static void fill_subsets(const GraphView *graph, int64_t row)
{
    const float *couplings = graph->values + row * graph->stride;
    vfloat *subsets = subsets_of(graph, row - row % DENSE_ROWS) + row % DENSE_ROWS;
    for (int64_t j = 0; j < graph->n_units; j += 4, subsets += DENSE_ROWS) {
        vfloat sums = {0};
        UNROLLED for (int k = 0; k < 4; k++) sums +=
            couplings[j + k] * to_float(2 * (lane_numbers() >> k & 1));
        *subsets = sums;
    }
}

/* Tells `fours` of the group of DENSE_ROWS units from `start` on. */
INLINE void note_group(const Team *team, int64_t start, int n_vectors)
{
    UNROLLED for (int64_t j = start; j < start + DENSE_ROWS; j += 4)
        UNROLLED for (int v = 0; v < n_vectors; v++)
    {
        __m512i bits = {0};
        UNROLLED for (int k = 0; k < 4; k++) bits = _mm512_mask_or_epi32(
            bits, (__mmask16)(team->up[j + k] >> v * LANES), bits, _mm512_set1_epi32(1 << k));
        team->fours[j / 4 * n_vectors + v] = (vint)bits;
    }
}

INLINE void add_subsets(const GraphView *graph, const Team *team, int64_t start, int n_vectors,
                        vfloat sums[DENSE_ROWS][TEAM_VECTORS])
{
    const vfloat *subsets = subsets_of(graph, start);
    for (int64_t j = 0; j < CEIL_DIV(graph->n_units, 4); j++, subsets += DENSE_ROWS)
        UNROLLED for (int r = 0; r < DENSE_ROWS; r++)
        {
            vfloat choices = subsets[r];
            __asm__("" : "+v"(choices)); /* or GCC would load it for each vector */
            UNROLLED for (int v = 0; v < n_vectors; v++) sums[r][v] +=
                _mm512_permutexvar_ps((__m512i)team->fours[j * n_vectors + v], choices);
        }
}

#endif

/* The fields of a group of DENSE_ROWS units from `start` on: a matrix product. False if all are
 * frozen, and need none. */
INLINE bool dense_fields(const GraphView *graph, const Team *team, int64_t start, int n_vectors,
                         vfloat fields[DENSE_ROWS][TEAM_VECTORS])
{
    uint32_t free = team->frozen ? 0 : ~0u;
    for (int r = 0; team->frozen && r < DENSE_ROWS; r++)
        free |= ~team->frozen[start + r];
    vfloat sums[DENSE_ROWS][TEAM_VECTORS] = {{{0}}};
    const float *rows = graph->values + start * graph->stride;
    if (free && !graph->subsets && graph->n_units < 16) {
        sum_columns(rows, graph->stride, team->up, graph->n_units, n_vectors, sums);
    } else if (free && !graph->subsets) {
        vfloat found[DENSE_ROWS][TEAM_VECTORS];
        sum_many_columns(rows, graph->stride, team->up, graph->n_units, n_vectors, found);
        EACH_ROW_AND_VECTOR sums[r][v] = found[r][v];
    }
#if VECTOR_BYTES == 64
    if (graph->subsets) {
        /* At the first group all are noted, and then only the one before has moved. */
        for (int64_t group = start ? start - DENSE_ROWS : 0;
             group < (start ? start : graph->n_units); group += DENSE_ROWS)
            note_group(team, group, n_vectors);
        if (free)
            add_subsets(graph, team, start, n_vectors, sums);
    }
#endif
    EACH_ROW_AND_VECTOR fields[r][v] = graph->biases[start + r] + sums[r][v];
    return free;
}

/* Tells the later units of that group how the one in place `moved` did. */
INLINE void correct_fields(const GraphView *graph, int form, int64_t start, int moved,
                           const vfloat *steps, int n_vectors,
                           vfloat fields[DENSE_ROWS][TEAM_VECTORS])
{
    const float *couplings =
        form >= FORM_PATTERN_LANES
            ? graph->diagonal_blocks + (start + moved) * PATTERN_BLOCK + start % PATTERN_BLOCK
            : graph->values + (start + moved) * graph->stride + start;
    EACH_ROW_AND_VECTOR if (r > moved) fields[r][v] += couplings[r] * steps[v];
}
