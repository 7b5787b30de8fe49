#define DOUBLE_PRECISION
#include "core/threads.h"
#include "gram/api.h"
#include "layer/product.h"

enum { BLOCK = 64 }; /* rows: two panels of them fit the first cache */

INLINE int64_t width_of(const Table *table)
{
    return 1 + table->X->n_columns + table->y->n_columns;
}

/* Copies what panel p holds of one part of the table, whose first column is `first`. */
INLINE void read_part(const Table *table, RowView part, int64_t first, Range rows, int64_t p,
                      Tile panel)
{
    const int64_t start = MAX(first, p * PANEL),
                  stop = MIN(first + part.n_columns, (p + 1) * PANEL);
    for (int64_t j = start; j < stop; j += REAL_LANES) {
        const vreal origin = vload_part(table->origin + j - 1, stop - j);
        real *to = panel.at + j - p * PANEL;
        for (int64_t row = rows.start; row < rows.stop; row++, to += panel.stride) {
            vreal x = load_doubles(&part, row * part.stride + j - first, stop - j) - origin;
            vstore_part(to, table->roots ? x * table->roots[row] : x, stop - j);
        }
    }
}

static Tile read_panel(const Table *table, Range rows, int64_t p, real *room)
{
    const int64_t n_rows = rows.stop - rows.start;
    const Tile panel = {room, panel_width(width_of(table), p)};
    for (int64_t r = 0; r < n_rows; r++) {
        vstore(tile_row(panel, r + 1) - REAL_LANES, (vreal){0});
        if (p == 0)
            *tile_row(panel, r) = table->one * (table->roots ? table->roots[rows.start + r] : 1);
    }
    read_part(table, *table->X, 1, rows, p, panel);
    read_part(table, *table->y, 1 + table->X->n_columns, rows, p, panel);
    return panel;
}

/* Adds these rows to one panel of a matrix, down to the diagonal. */
static void add_panel(const Table *table, Range rows, int64_t p, Tile matrix)
{
    _Alignas(64) real rooms[2][BLOCK * PANEL];
    for (int64_t first = rows.start; first < rows.stop; first += BLOCK) {
        const Range block = {first, MIN(first + BLOCK, rows.stop)};
        const Tile right = read_panel(table, block, p, rooms[0]);
        for (int64_t q = 0; q <= p; q++) {
            Operand left =
                dense_operand(q < p ? read_panel(table, block, q, rooms[1]) : right,
                              block.stop - first, MIN(PANEL, width_of(table) - q * PANEL));
            Operand columns = transposed(&left, NULL);
            Tile sums = tile_from(matrix, q * PANEL, p * PANEL);
            multiply(&columns, 0, columns.n_rows, right, sums, sums);
        }
    }
}

static void add_products(const Table *table, GramSums sums, int n_threads)
{
    const int64_t width = width_of(table), n_panels = count_panels(width);
#pragma omp parallel for num_threads(n_threads) schedule(dynamic)
    for (int64_t task = 0; task < n_panels * sums.n_matrices; task++) {
        const int64_t share = task % sums.n_matrices, p = n_panels - 1 - task / sums.n_matrices;
        add_panel(table, near_equal_part(table->X->n_rows, share, sums.n_matrices), p,
                  (Tile){sums.values + share * width * sums.stride, sums.stride});
    }
}

DEFINE_KERNELS(GramKernels, gram_kernels) = {add_products};
