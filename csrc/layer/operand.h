/* The left side of a product: a block of rows, held densely or as lists of what is not 0. */
#pragma once

#include "core/memory.h"
#include "core/row_vectors.h"
#include "layer/real.h"
#include "layer/source.h"

#define REAL_ROWS (sizeof(real) == 4 ? ROWS_FLOAT32 : ROWS_FLOAT64)

/* A listed value costs a load from the second-level cache, about 2.5 times a dense multiply-add. */
#define SPARSE_BELOW 0.4

/* The rows of a panel that fit in the second cache. A dense product goes through more in parts. */
enum { DEEPEST = 2048 };

/* Lists cannot, and then pay off at lower densities. */
INLINE bool is_listed(const RowSource *source)
{
    return source->density < SPARSE_BELOW / (source->n_columns > 2 * DEEPEST ? 3 : 1);
}

typedef struct {
    int64_t n_rows, depth;
    bool sparse, binary; /* binary lists have no values */
    real *values;
    int64_t row_stride, depth_stride; /* dense */
    int32_t *indices;                 /* sparse: row r has the entries starts[r] to starts[r + 1] */
    int64_t *starts;
    real *row; /* room to read one row */
    double *wide_row;
} Operand;

static inline Operand dense_operand(Tile tile, int64_t n_rows, int64_t depth)
{
    return (Operand){n_rows, depth, .values = tile.at, .row_stride = tile.stride,
                     .depth_stride = 1};
}

/* Room for `n_rows` rows of up to `longest` entries; `longest` = `depth` allows dense rows too. */
static inline Operand new_operand(Arena *arena, int64_t n_rows, int64_t depth, int64_t longest)
{
    int64_t n_entries = n_rows * spread(longest) + 64;
    return (Operand){.depth = depth,
                     .values = ALLOCATE(arena, real, n_entries),
                     .indices = SCRATCH(arena, int32_t, n_entries),
                     .starts = ALLOCATE(arena, int64_t, n_rows + 1),
                     .row = ALLOCATE(arena, real, padded(depth)),
                     .wide_row = ALLOCATE(arena, double, depth)};
}

/* Room for `n_rows` rows of a source. */
static inline Operand new_source_operand(Arena *arena, const RowSource *source, int64_t n_rows)
{
    bool listed = !source->bits.at && is_listed(source);
    return new_operand(arena, n_rows, source->n_columns,
                       listed ? source->longest : source->n_columns);
}

/* Room for the transpose of an operand of up to `n_rows` rows of `longest` entries. */
static inline Operand new_transposed_operand(Arena *arena, int64_t n_rows, int64_t depth,
                                             int64_t longest)
{
    return (Operand){.values = SCRATCH(arena, real, n_rows * longest),
                     .indices = SCRATCH(arena, int32_t, n_rows * longest),
                     .starts = ALLOCATE(arena, int64_t, depth + 2)};
}

INLINE void start_filling(Operand *x, int64_t n_rows, bool sparse, bool binary)
{
    x->n_rows = n_rows;
    x->sparse = sparse;
    x->binary = binary;
    x->row_stride = spread(x->depth);
    x->depth_stride = 1;
}

INLINE int64_t bits_stride(int64_t n_units) { return CEIL_DIV(n_units, 64) * 8; }

INLINE uint64_t word_of(Bits bits, int64_t row, int64_t word)
{
    uint64_t value;
    memcpy(&value, bits.at + row * bits.stride + 8 * word, 8);
    return value;
}

/* Appends first + i for each set bit i of `word`. May write up to 16 entries past the new end. */
INLINE int32_t *list_bits(int32_t *end, uint64_t word, int n_bits, int64_t first)
{
#if VECTOR_BYTES == 64
    UNROLLED for (int at = 0; at < n_bits; at += 16)
    {
        vint numbers = lane_numbers() + (int32_t)first + at;
        uint16_t part = (uint16_t)(word >> at);
        _mm512_storeu_si512(end,
                            _mm512_mask_compress_epi32((__m512i)numbers, part, (__m512i)numbers));
        end += __builtin_popcount(part);
    }
#else
#if VECTOR_BYTES == 32
    if (n_bits <= LANES || __builtin_popcountll(word) > 2) { /* a loop would mispredict its end */
        UNROLLED for (int at = 0; at < n_bits; at += LANES)
        {
            vint numbers = members_of(word >> at) + (int32_t)first + at;
            memcpy(end, &numbers, sizeof numbers);
            end += __builtin_popcount(word >> at & 255);
        }
        return end;
    }
#endif
    (void)n_bits;
    for (; word; word &= word - 1)
        *end++ = (int32_t)first + __builtin_ctzll(word);
#endif
    return end;
}

/* Appends the lanes of x that `bits` names. May write a whole vector. */
INLINE void list_lanes(real *end, uint32_t bits, vreal x)
{
#if VECTOR_BYTES == 64 && defined(DOUBLE_PRECISION)
    vstore(end, (vreal)_mm512_mask_compress_pd(x, (__mmask8)bits, x));
#elif VECTOR_BYTES == 64
    vstore(end, (vreal)_mm512_mask_compress_ps(x, (__mmask16)bits, x));
#elif VECTOR_BYTES == 32
    if (sizeof(real) == 8) /* as pairs of words */
        bits = 3 * (bits & 1) + 6 * (bits & 2) + 12 * (bits & 4) + 24 * (bits & 8);
    vstore(end, (vreal)_mm256_permutevar8x32_ps((vfloat)x, (__m256i)members_of(bits)));
#else
    for (; bits; bits &= bits - 1)
        *end++ = x[__builtin_ctz(bits)];
#endif
}

/* Row r of the operand becomes row `order[r]` of the bits, or row r where `order` is NULL. */
static inline void load_bits(Operand *x, Bits bits, const int64_t *order, int64_t n_rows)
{
    start_filling(x, n_rows, true, true);
    int32_t *end = x->indices;
    for (int64_t r = 0; r < n_rows; r++) {
        for (int64_t w = 0; 64 * w < x->depth; w++)
            end = list_bits(end, word_of(bits, order ? order[r] : r, w), 64, 64 * w);
        x->starts[r + 1] = end - x->indices;
    }
}

/* Sets row r of a sparse operand from dense values, which are padded with zeros. */
INLINE void list_row(Operand *x, int64_t r, const real *values)
{
    int64_t end = x->starts[r], depth = x->depth;
    int32_t *indices = x->indices;
    real *listed = x->values;
    for (int64_t i = 0; i < depth; i += REAL_LANES) {
        vreal value = vload(values + i);
        uint32_t bits = vless((vreal){0}, vabs(value));
        list_lanes(listed + end, bits, value);
        end = list_bits(indices + end, bits, REAL_LANES, i) - indices;
    }
    x->starts[r + 1] = end;
}

INLINE void store_doubles(real *to, vdouble x, int64_t n)
{
#ifdef DOUBLE_PRECISION
    vstore_part(to, x, n);
#else
    const vfloat narrow = to_floats(x, (vdouble){0});
    if (n >= DOUBLE_LANES)
        memcpy(to, &narrow, sizeof narrow / 2);
    else
        vstore_part(to, narrow, n);
#endif
}

enum { SHORT_ROW = 32 }; /* what lies after such a row is of no use if the rows are shuffled */

/* The shift is taken off in double precision: a float near 1e6 has no digits left for the rest. */
INLINE void read_source_row(const RowSource *source, int64_t row, double *restrict wide,
                            real *restrict out)
{
    const double *restrict shift = source->shift, *restrict scale = source->scale;
    const int64_t n = source->n_columns;
    if (!scale && (source->rows->starts || n > SHORT_ROW)) {
        read_row(source->rows, row, out);
        return;
    }
    RowView view = *source->rows;
    if (view.starts) {
        read_row(&view, row, wide);
        view = (RowView){ROWS_FLOAT64, .values = wide};
    }
    for (int64_t i = 0; i < n; i += DOUBLE_LANES) {
        const int64_t at = row * view.stride + i;
        vdouble x = n > SHORT_ROW ? load_doubles(&view, at, n - i) : pick_doubles(&view, at, n - i);
        if (shift)
            x -= vload_part(shift + i, n - i);
        store_doubles(out + i, scale ? x * vload_part(scale + i, n - i) : x, n - i);
    }
}

INLINE void copy_csr_row(Operand *x, int64_t r, const RowSource *source, int64_t row)
{
    int64_t from = row_start(source->rows, row), n = row_length(source->rows, row);
    int64_t to = x->starts[r];
    memcpy(x->indices + to, source->rows->columns + from, n * sizeof *x->indices);
    read_values(source->rows, from, n, x->wide_row);
    for (int64_t k = 0; k < n; k++)
        x->values[to + k] =
            (real)(x->wide_row[k] * (source->scale ? source->scale[x->indices[to + k]] : 1));
    x->starts[r + 1] = to + n;
}

INLINE void list_codes(Operand *x, int64_t r, const RowView *codes, int64_t row)
{
    int64_t n_sites = codes->n_columns;
    read_row(codes, row, x->row);
    for (int64_t i = 0; i < n_sites; i++)
        x->indices[r * n_sites + i] = (int32_t)x->row[i] * (int32_t)n_sites + (int32_t)i;
    x->starts[r + 1] = (r + 1) * n_sites;
}

/* Loads the rows order[first], order[first + 1], ..., or the rows from `first` if order is NULL. */
static inline void load_rows(Operand *x, const RowSource *source, const int64_t *order,
                             int64_t first, int64_t n_rows)
{
    enum { AHEAD = 2 };
    if (source->bits.at) {
        Bits bits = {source->bits.at + (order ? 0 : first * source->bits.stride),
                     source->bits.stride};
        load_bits(x, bits, order ? order + first : NULL, n_rows);
        return;
    }
    start_filling(x, n_rows, source->one_hot || is_listed(source), source->one_hot);
    for (int64_t r = 0; r < n_rows; r++) {
        int64_t row = order ? order[first + r] : first + r;
        if (order && r + AHEAD < n_rows)
            prefetch_row(source->rows, order[first + r + AHEAD]);
        if (source->one_hot) {
            list_codes(x, r, source->rows, row);
        } else if (!x->sparse) {
            read_source_row(source, row, x->wide_row, x->values + r * x->row_stride);
        } else if (source->rows->starts && !source->shift) {
            copy_csr_row(x, r, source, row);
        } else {
            read_source_row(source, row, x->wide_row, x->row);
            list_row(x, r, x->row);
        }
    }
}

/* The columns of x as rows. Dense rows are viewed in place; lists are sorted into `room`. */
static inline Operand transposed(const Operand *x, const Operand *room)
{
    if (!x->sparse)
        return (Operand){x->depth, x->n_rows, .values = x->values, .row_stride = x->depth_stride,
                         .depth_stride = x->row_stride};
    int64_t *restrict next = room->starts + 1, n_entries = x->starts[x->n_rows];
    const int32_t *restrict columns = x->indices;
    int32_t *restrict rows = room->indices;
    memset(room->starts, 0, (x->depth + 2) * sizeof *next);
    for (int64_t k = 0; k < n_entries; k++)
        next[columns[k] + 1]++;
    for (int64_t i = 0, total = 0; i < x->depth; i++)
        next[i + 1] = total += next[i + 1];
    for (int64_t r = 0; r < x->n_rows; r++)
        for (int64_t k = x->starts[r], stop = x->starts[r + 1]; k < stop; k++) {
            int64_t to = next[columns[k]]++;
            rows[to] = (int32_t)r;
            if (!x->binary)
                room->values[to] = x->values[k];
        }
    return (Operand){x->depth,
                     x->n_rows,
                     .sparse = true,
                     .binary = x->binary,
                     .values = room->values,
                     .indices = room->indices,
                     .starts = room->starts};
}
