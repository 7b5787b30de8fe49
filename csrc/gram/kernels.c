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
INLINE void read_part(const Table *table, const RowView part, int64_t first, Range rows, int64_t p,
                      Tile panel)
{
    const int64_t start = MAX(first, p * PANEL),
                  stop = MIN(first + part.n_columns, (p + 1) * PANEL);
    const double *roots = table->roots;
    for (int64_t next = start; next < stop; next += REAL_LANES) {
        const int64_t j = MAX(start, MIN(next, stop - REAL_LANES)); /* the last two may overlap */
        const vreal origin = vload_part(table->origin + j - 1, stop - j);
        real *to = panel.at + j - p * PANEL;
#define COPY(n)                                                                                    \
    for (int64_t row = rows.start; row < rows.stop; row++, to += panel.stride) {                   \
        vreal x = load_doubles(&part, row * part.stride + j - first, n) - origin;                  \
        vstore_part(to, roots ? x *roots[row] : x, n);                                             \
    }
        if (stop - j >= REAL_LANES)
            COPY(REAL_LANES)
        else if (stop - j == 1)
            COPY(1)
        else
            COPY(stop - j)
#undef COPY
    }
}

static Tile read_panel(const Table *table, Range rows, int64_t p, real *room)
{
    const int64_t n_rows = rows.stop - rows.start, width = width_of(table);
    const Tile panel = {room, panel_width(width, p)};
    if ((p + 1) * PANEL > width)
        for (int64_t r = 0; r < n_rows; r++)
            vstore(tile_row(panel, r + 1) - REAL_LANES, (vreal){0});
    for (int64_t r = 0; r < n_rows && p == 0; r++)
        *tile_row(panel, r) = table->one * (table->roots ? table->roots[rows.start + r] : 1);
    WITH_TYPE(table->X, read_part(table, view, 1, rows, p, panel))
    WITH_TYPE(table->y, read_part(table, view, 1 + table->X->n_columns, rows, p, panel))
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

static void multiply_share(const SparseMatrix *A, Range rows, const double *v, double factor,
                           double *u, double *w)
{
    const RowView *view = A->scaled;
    const int64_t n = view->n_columns;
    const Operand x = {.sparse = true,
                       .values = (double *)view->values,
                       .indices = (int32_t *)view->columns,
                       .starts = (int64_t *)view->starts};
    vreal along = {0};
    for (int64_t j = 0; j < n; j += REAL_LANES)
        along += vload_part(A->centres + j, n - j) * vload_part(v + j, n - j);
    const double centre = vsum(along);
    double total = 0;
    memset(w, 0, n * sizeof *w);
    for (int64_t r = rows.start; r < rows.stop; r++) {
        u[r] = dot_row(&x, r, v) - A->roots[r] * centre - factor * u[r];
        add_row(&x, r, u[r], w);
        total += A->roots[r] * u[r];
    }
    for (int64_t j = 0; j < n; j++)
        w[j] -= total * A->centres[j];
}

static void multiply_twice(const SparseMatrix *A, const double *v, double factor, double *u,
                           double *w, int n_threads)
{
    const int64_t n = A->scaled->n_columns;
#pragma omp parallel for num_threads(MIN(n_threads, N_SHARES))
    for (int share = 0; share < N_SHARES; share++)
        multiply_share(A, near_equal_part(A->scaled->n_rows, share, N_SHARES), v, factor, u,
                       w + share * n);
    for (int share = 1; share < N_SHARES; share++)
        for (int64_t j = 0; j < n; j++)
            w[j] += w[share * n + j];
}

DEFINE_KERNELS(GramKernels, gram_kernels) = {add_products, multiply_twice};
