/* The one product of the layer family: out[r] = start[r] + sum over k of x[r][k] * panel[k].
 *
 * Fields are rows times a panel of weights. A gradient is the same with the rows transposed and a
 * panel of deltas. A row's sum does not depend on which other rows share the call. */
#pragma once

#include "layer/operand.h"
#include "layer/panels.h"

/* The accumulators of a dense tile fill three quarters of the registers. Eight of them, or more,
 * hide the latency of a multiply-add. */
enum { ACCUMULATORS = VECTOR_BYTES == 64 ? 24 : 12, MOST_ROWS = 8 };
enum { TILE_ROWS = ACCUMULATORS / PANEL_VECTORS }; /* on a whole panel */
enum { FAR_APART = 1200 };
#define ROWS_AT_ONCE MIN(MOST_ROWS, ACCUMULATORS / n_vectors)

#define EACH_VECTOR UNROLLED for (int v = 0; v < n_vectors; v++)
#define VECTOR_AT(row) ((row) + v * REAL_LANES)

/* Runs the statement with `n_vectors` a constant, so that sums stay in registers. */
#define WITH_VECTORS(width, ...)                                                                   \
    do {                                                                                           \
        switch ((width) / REAL_LANES) {                                                            \
        case 1: {                                                                                  \
            enum { n_vectors = 1 };                                                                \
            __VA_ARGS__;                                                                           \
        } break;                                                                                   \
        case 2: {                                                                                  \
            enum { n_vectors = 2 };                                                                \
            __VA_ARGS__;                                                                           \
        } break;                                                                                   \
        case 3: {                                                                                  \
            enum { n_vectors = 3 };                                                                \
            __VA_ARGS__;                                                                           \
        } break;                                                                                   \
        default: {                                                                                 \
            enum { n_vectors = 4 };                                                                \
            __VA_ARGS__;                                                                           \
        }                                                                                          \
        }                                                                                          \
    } while (0)

/* Memory that the caller needs next: `n_runs` runs of `n_bytes`, which start `gap` bytes apart. A
 * product asks for it a little at a time, so that it arrives while the arithmetic goes on. */
typedef struct {
    const void *at;
    int64_t n_bytes, n_runs, gap;
} Upcoming;

/* x * weights + sum, for a vector of weights and for one, which round alike. */
#define multiply_add(x, weights, sum) vfma(vsplat(x), weights, sum)
#if defined(__FMA__) && defined(DOUBLE_PRECISION)
#define multiply_add_one __builtin_fma
#elif defined(__FMA__)
#define multiply_add_one __builtin_fmaf
#else
#define multiply_add_one(x, weight, sum) ((x) * (weight) + (sum))
#endif

/* Each step of the tile asks for the byte at `ahead`, and moves that on by `pace`. */
INLINE void multiply_tile(const Operand *x, int64_t first, const real *panel, Tile start, Tile out,
                          uintptr_t ahead, int64_t pace, const int n_rows, const int n_vectors)
{
    vreal sums[MOST_ROWS][PANEL_VECTORS];
    const real *values = x->values + first * x->row_stride;
    const int64_t row_stride = x->row_stride, depth_stride = x->depth_stride;
    UNROLLED for (int r = 0; r < n_rows; r++) EACH_VECTOR sums[r][v] =
        vload(VECTOR_AT(tile_row(start, r)));
    const real *end = panel + x->depth * n_vectors * REAL_LANES;
    do { /* a path for depth 0 would send the sums through memory */
        vreal weights[PANEL_VECTORS];
        EACH_VECTOR weights[v] = vload(VECTOR_AT(panel));
        if (n_rows == ROWS_AT_ONCE && n_vectors > 1)
            __builtin_prefetch((const void *)(ahead += pace), 0, 2);
        UNROLLED for (int r = 0; r < n_rows; r++) EACH_VECTOR sums[r][v] =
            multiply_add(values[r * row_stride], weights[v], sums[r][v]);
        values += depth_stride;
        panel += n_vectors * REAL_LANES;
    } while (panel < end);
    UNROLLED for (int r = 0; r < n_rows; r++)
        EACH_VECTOR vstore(VECTOR_AT(tile_row(out, r)), sums[r][v]);
}

INLINE void multiply_dense(const Operand *x, int64_t first, int64_t n_rows, const real *panel,
                           Tile start, Tile out, Upcoming upcoming, const int n_vectors)
{
    /* The whole tiles take the upcoming runs in turn, and a part of one each. */
    int64_t n_parts = upcoming.n_runs ? n_rows / ROWS_AT_ONCE / upcoming.n_runs : 0;
    int64_t part = n_parts ? upcoming.n_bytes / n_parts : 0;
    int64_t pace = n_parts ? MIN(64, CEIL_DIV(part, x->depth)) : 0, r = 0, run = 0;
    uintptr_t ahead = (uintptr_t)(n_parts ? upcoming.at : panel);
    int64_t gap = upcoming.gap;
    /* The columns of long rows lie so far apart that their own next lines are the more urgent. */
    if (x->row_stride == 1 && x->depth_stride > FAR_APART) {
        ahead = (uintptr_t)(x->values + first) + 192, part = ROWS_AT_ONCE * sizeof(real);
        pace = x->depth_stride * sizeof(real), gap = upcoming.n_runs = 0;
    }
#define TILE_OF(size)                                                                              \
    multiply_tile(x, first + r, panel, tile_from(start, r, 0), tile_from(out, r, 0),               \
                  ahead + run * gap, pace, size, n_vectors)
    for (; r + ROWS_AT_ONCE <= n_rows; r += ROWS_AT_ONCE) {
        TILE_OF(ROWS_AT_ONCE);
        if (++run >= upcoming.n_runs)
            run = 0, ahead += part;
    }
    UNROLLED for (int size = 1; size < ROWS_AT_ONCE; size++) if (n_rows - r == size) TILE_OF(size);
#undef TILE_OF
}

/* A sum of the panel's rows that a list names. Even and odd entries have their own accumulators,
 * which hides the latency of an addition. */
INLINE void multiply_lists(const Operand *x, int64_t first, int64_t n_rows, const real *panel,
                           Tile start, Tile out, const bool binary, const int n_vectors)
{
    const int32_t *indices = x->indices;
    const int64_t *starts = x->starts + first;
    const real *values = x->values;
#define ADD_ENTRY(sums, k)                                                                         \
    do {                                                                                           \
        const real *row = panel + (int64_t)indices[k] * (n_vectors * REAL_LANES);                  \
        EACH_VECTOR sums[v] += binary ? vload(VECTOR_AT(row)) : values[k] * vload(VECTOR_AT(row)); \
    } while (0)
    for (int64_t r = 0; r < n_rows; r++) {
        int64_t k = starts[r], stop = starts[r + 1];
        if (k == stop && start.at == out.at)
            continue;
        vreal even[PANEL_VECTORS], odd[PANEL_VECTORS];
        EACH_VECTOR even[v] = odd[v] = (vreal){0};
        for (; k + 1 < stop; k += 2) {
            ADD_ENTRY(even, k);
            ADD_ENTRY(odd, k + 1);
        }
        if (k < stop)
            ADD_ENTRY(even, k);
        EACH_VECTOR vstore(VECTOR_AT(tile_row(out, r)),
                           vload(VECTOR_AT(tile_row(start, r))) + (even[v] + odd[v]));
    }
#undef ADD_ENTRY
}

/* The arguments of `multiply_ahead`. As structs on the stack, each would be stored in words and
 * loaded whole, which stalls for longer than a narrow layer takes. */
typedef struct {
    const Operand *x;
    int64_t first, n_rows;
    Tile panel, start, out;
    Upcoming upcoming;
} Product;

__attribute__((noinline, unused)) static void multiply_product(const Product *p)
{
    const Operand *x = p->x;
    WITH_VECTORS(p->panel.stride, {
        if (!x->sparse)
            for (int64_t k = 0; k < x->depth; k += DEEPEST) {
                const Operand part = {.depth = MIN(DEEPEST, x->depth - k),
                                      .values = x->values + k * x->depth_stride,
                                      .row_stride = x->row_stride,
                                      .depth_stride = x->depth_stride};
                multiply_dense(&part, p->first, p->n_rows, tile_row(p->panel, k),
                               k ? p->out : p->start, p->out, p->upcoming, n_vectors);
            }
        else if (x->binary)
            multiply_lists(x, p->first, p->n_rows, p->panel.at, p->start, p->out, true, n_vectors);
        else
            multiply_lists(x, p->first, p->n_rows, p->panel.at, p->start, p->out, false, n_vectors);
    });
}

/* Rows `first` to `first + n_rows` of x, times a panel, into the first rows of `out`. `start` may
 * be `out` itself, a bias, or NO_START. */
INLINE void multiply_ahead(const Operand *x, int64_t first, int64_t n_rows, Tile panel, Tile start,
                           Tile out, Upcoming upcoming)
{
    multiply_product(&(Product){x, first, n_rows, panel, start, out, upcoming});
}

INLINE void multiply(const Operand *x, int64_t first, int64_t n_rows, Tile panel, Tile start,
                     Tile out)
{
    multiply_ahead(x, first, n_rows, panel, start, out, (Upcoming){0});
}

static const real zero_row[2 * PANEL] = {0};
#define NO_START ((Tile){(real *)zero_row, 0})

/* weights[k] += x[r][k] * deltas[r], entry by entry: for lists too few to be worth transposing. */
__attribute__((noinline, unused)) static void scatter(const Operand *x, Tile deltas, Tile weights)
{
    const int32_t *indices = x->indices;
    const real *values = x->binary ? NULL : x->values;
    WITH_VECTORS(
        weights.stride, for (int64_t r = 0; r < x->n_rows; r++) {
            vreal delta[PANEL_VECTORS];
            EACH_VECTOR delta[v] = vload(VECTOR_AT(tile_row(deltas, r)));
            for (int64_t k = x->starts[r], stop = x->starts[r + 1]; k < stop; k++) {
                real *row = weights.at + (int64_t)indices[k] * (n_vectors * REAL_LANES);
                real value = values ? values[k] : 1;
                EACH_VECTOR vstore(VECTOR_AT(row), vload(VECTOR_AT(row)) + value * delta[v]);
            }
        });
}

/* The dot product of row r with a padded vector. The rows of a dense x must be contiguous. */
static inline real dot_row(const Operand *x, int64_t r, const real *vector)
{
    if (!x->sparse) {
        vreal sum = {0};
        for (int64_t i = 0; i < x->depth; i += REAL_LANES)
            sum += vload_part(x->values + r * x->row_stride + i, x->depth - i) * vload(vector + i);
        return vsum(sum);
    }
    real sums[4] = {0};
    int64_t k = x->starts[r], stop = x->starts[r + 1];
#define TERM(k) (x->binary ? vector[x->indices[k]] : x->values[k] * vector[x->indices[k]])
    for (; k + 4 <= stop; k += 4)
        UNROLLED for (int i = 0; i < 4; i++) sums[i] += TERM(k + i);
    for (; k < stop; k++)
        sums[0] += TERM(k);
#undef TERM
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

/* vector += factor * row r. The rows of a dense x must be contiguous. */
static inline void add_row(const Operand *x, int64_t r, real factor, real *restrict vector)
{
    if (!x->sparse)
        for (int64_t i = 0; i < x->depth; i++)
            vector[i] += factor * x->values[r * x->row_stride + i];
    else
        for (int64_t k = x->starts[r], stop = x->starts[r + 1]; k < stop; k++)
            vector[x->indices[k]] += x->binary ? factor : factor * x->values[k];
}
