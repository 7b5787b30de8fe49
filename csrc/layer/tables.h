/* The product of many 0/1 rows with weights, four inputs at a time.
 *
 * Four inputs have sixteen states, so a table of their sums of weights serves all rows with one
 * load where a dense product takes four multiply-adds (Arlazarov et al. 1970). The tables of 32
 * inputs and 128 bytes of units fill 16 KB; with AVX-512, whose first cache is larger, they
 * take 64. They are made just before their use, from weights that lie as the user holds them. */
#pragma once

#include "layer/product.h"
#include "layer/states.h"

enum { TABLE_VECTORS = 128 / VECTOR_BYTES, TABLE_UNITS = TABLE_VECTORS * REAL_LANES };

enum { N_TABLES = VECTOR_BYTES == 64 ? 16 : 8, TABLED = 4 * N_TABLES }; /* inputs at a time */

typedef struct {
    vreal sums[16][TABLE_VECTORS];
} Table;

/* Of up to four inputs, whose weights lie `stride` apart, and of the first n units. */
INLINE void fill_table(Table *table, const float *weights, int64_t stride, int64_t n_inputs,
                       int64_t n)
{
    UNROLLED for (int v = 0; v < TABLE_VECTORS; v++)
    {
        vreal sums[16] = {{0}};
        UNROLLED for (int i = 0; i < 4; i++)
        {
            vreal weight = {0};
            if (i < n_inputs && v * REAL_LANES < n)
                weight = load_floats_as_reals(VECTOR_AT(weights + i * stride), n - v * REAL_LANES);
            UNROLLED for (int state = 0; state < 1 << i; state++) sums[state + (1 << i)] =
                sums[state] + weight;
        }
        UNROLLED for (int state = 0; state < 16; state++) table->sums[state][v] = sums[state];
    }
}

/* Meanwhile it asks for as many weights from `upcoming` as made the tables, unless that is 0. */
INLINE void look_up(const Table *tables, int n_tables, Bits x, int64_t input, int64_t n_rows,
                    Tile start, Tile fields, uintptr_t upcoming)
{
    enum { n_vectors = TABLE_VECTORS };
    for (int64_t r = 0; r < n_rows; r++) {
        const uint64_t states = word_of(x, r, input / 64) >> input % 64;
        if (upcoming && r < TABLED * TABLE_UNITS * (int)sizeof(float) / 128)
            UNROLLED for (int line = 0; line < 2; line++)
                __builtin_prefetch((const void *)(upcoming + 128 * r + 64 * line), 0, 2);
        vreal sums[TABLE_VECTORS];
        EACH_VECTOR sums[v] = vload(VECTOR_AT(tile_row(start, r)));
        UNROLLED for (int k = 0; k < N_TABLES; k++) if (k < n_tables) EACH_VECTOR sums[v] +=
            tables[k].sums[states >> 4 * k & 15][v];
        EACH_VECTOR vstore(VECTOR_AT(tile_row(fields, r)), sums[v]);
    }
}

/* Goes through some rows of a source: enough at a time to pay for the tables, while their fields
 * stay in cache. */
typedef struct {
    Arena arena;
    const RowSource *source;
    int64_t n_units, size, stop;
    int64_t first, n_rows; /* of the block in hand */
    Bits states;
    Tile fields;
} TabledBlocks;

static inline TabledBlocks open_blocks(const RowSource *source, Range rows, int64_t n_units)
{
    int64_t most = MAX(64, MIN(512, (1 << 19) / (n_units * (int64_t)sizeof(real))));
    int64_t n_rows = rows.stop - rows.start, size = CEIL_DIV(n_rows, n_rows / most + 1);
    int64_t stride = spread(ROUND_UP(n_units, TABLE_UNITS));
    Arena arena = {0};
    Bits states = new_bits(&arena, size, source->n_columns);
    Tile fields = {ALLOCATE(&arena, real, size * stride), stride};
    return (TabledBlocks){arena, source, n_units, size, rows.stop, rows.start, 0, states, fields};
}

/* Moves on to the next block, if there is one, and sets its fields. The weights are inputs by
 * units, and the bias is padded to 128 bytes. */
static bool next_fields(TabledBlocks *blocks, const float *weights, const real *bias)
{
    const int64_t depth = blocks->source->n_columns, n_units = blocks->n_units;
    const int64_t first = blocks->first += blocks->n_rows;
    const int64_t n_rows = blocks->n_rows = MIN(blocks->size, blocks->stop - first);
    if (!n_rows || blocks->arena.failed)
        return false;
    read_bit_rows(blocks->source, (Range){first, first + n_rows}, blocks->states);
    Table tables[N_TABLES];
    for (int64_t i = 0; i < depth; i += TABLED)
        for (int64_t j = 0; j < n_units; j += TABLE_UNITS) {
            const int n_tables = (int)CEIL_DIV(MIN(TABLED, depth - i), 4);
            for (int64_t k = 0, input = i; k < n_tables; k++, input += 4) {
                const float *row = weights + input * n_units + j;
                if (input + 4 <= depth && j + TABLE_UNITS <= n_units)
                    fill_table(tables + k, row, n_units, 4, TABLE_UNITS);
                else
                    fill_table(tables + k, row, n_units, depth - input, n_units - j);
            }
            const Tile out = tile_from(blocks->fields, 0, j);
            const Tile start = i ? out : (Tile){(real *)bias + j, 0};
            const uintptr_t upcoming =
                i + TABLED < depth
                    ? (uintptr_t)(weights + (i + TABLED) * n_units) + TABLED * j * sizeof *weights
                    : 0;
            if (n_tables == N_TABLES)
                look_up(tables, N_TABLES, blocks->states, i, n_rows, start, out, upcoming);
            else
                look_up(tables, n_tables, blocks->states, i, n_rows, start, out, 0);
        }
    return true;
}

/* Returns whether there was memory for them. */
static inline bool close_blocks(TabledBlocks *blocks)
{
    release(&blocks->arena);
    return !blocks->arena.failed;
}
