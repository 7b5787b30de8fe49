/* Energies in double precision, and overlaps with patterns. A state's terms are added in one order,
 * whichever states come with it. */
#pragma once

#include "core/memory.h"
#include "core/rows.h"
#include "core/simd.h"
#include "core/threads.h"
#include "spins/signed_sums.h"

enum { STATE_VECTORS = 4, N_STATES = STATE_VECTORS * DOUBLE_LANES }; /* in a team */

#define EACH_STATE_VECTOR UNROLLED for (int v = 0; v < n_vectors; v++)

/* The sum of s_i (h_i + sum over j < i of J[i, j] s_j), a state per vector lane. */
INLINE void sum_sparse(const RowView *couplings, const double *biases, const uint32_t *up,
                       int n_vectors, vdouble *energies)
{
    const double *values = couplings->values;
    vdouble totals[STATE_VECTORS] = {{0}};
    for (int64_t i = 0; i < couplings->n_rows; i++) {
        vdouble sums[STATE_VECTORS] = {{0}};
        for (int64_t at = couplings->starts[i];
             at < couplings->starts[i + 1] && couplings->columns[at] < i; at++)
            EACH_STATE_VECTOR sums[v] += values[at] * spins_of(up[couplings->columns[at]], v);
        EACH_STATE_VECTOR totals[v] += (biases[i] + sums[v]) * spins_of(up[i], v);
    }
    memcpy(energies, totals, sizeof totals);
}

static bool sparse_energies(const RowView *couplings, const double *biases, const int8_t *spins,
                            int64_t n_states, double *out)
{
    int64_t n = couplings->n_rows;
    Arena arena = {0};
    uint32_t *up = ALLOCATE(&arena, uint32_t, ROUND_UP(n, LANES));
    Range teams = my_share(CEIL_DIV(n_states, N_STATES));
    for (int64_t first = teams.start * N_STATES; first < teams.stop * N_STATES && up;
         first += N_STATES) {
        int size = (int)MIN(N_STATES, n_states - first);
        vdouble sums[STATE_VECTORS];
        pack(spins + first * n, size, n, 1, up);
        if (size <= DOUBLE_LANES)
            sum_sparse(couplings, biases, up, 1, sums);
        else
            sum_sparse(couplings, biases, up, STATE_VECTORS, sums);
        memcpy(out + first, sums, size * sizeof *out);
    }
    release(&arena);
    return !arena.failed;
}

/* The same for a dense J, a tile of its upper triangle at a time. */
static void sum_dense(const RowView *couplings, const double *biases, const Signs *signs,
                      int64_t n_states, vdouble *restrict totals)
{
    int64_t n = couplings->n_rows, stride = couplings->stride;
    Tile tile;
    for (int64_t top = 0; top < n; top += DEPTH)
        for (int64_t left = top; left < n; left += STRIP) {
            int64_t n_rows = MIN(left + STRIP, n) - top;
            load_tile(&tile, (const double *)couplings->values + top * stride + left, stride,
                      n_rows, n - left);
            for (int64_t j = left - top; j < MIN(n_rows, DEPTH); j++)
                EACH_OF_STRIP tile.rows[j][v] =
                    vblend(~1u << j % STRIP >> v * DOUBLE_LANES, tile.rows[j][v], (vdouble){0});
            Strip start;
            load_strip(start, biases + left, top ? 0 : n - left);
            const Signs *above = signs + top / DEPTH * n_states,
                        *own = signs + left / DEPTH * n_states;
            int strip = left % DEPTH / STRIP;
            WITH_TABLES(
                &tile, n_rows, n_states, for (int64_t state = 0; state < n_states; state++) {
                    Strip sum;
                    EACH_OF_STRIP sum[v] = start[v];
                    add_groups(&tile, above[state].offsets, n_groups, is_tabled, sum);
                    vdouble total = totals[state];
                    EACH_OF_STRIP total += sum[v] * spins_of(own[state].up_by_strip[strip], v);
                    totals[state] = total;
                })
        }
}

static bool dense_energies(const RowView *couplings, const double *biases, const int8_t *spins,
                           int64_t n_states, double *out)
{
    int64_t n = couplings->n_rows, size = MIN(MAX_STATES, n_states);
    Range states = my_share(n_states);
    Arena arena = {0};
    Signs *signs = ALLOCATE(&arena, Signs, size * CEIL_DIV(n, DEPTH));
    vdouble *totals = ALLOCATE(&arena, vdouble, size);
    EACH_BLOCK(states)
    {
        if (arena.failed)
            break;
        size = block.stop - block.start;
        read_signs(spins + block.start * n, size, n, signs);
        sum_dense(couplings, biases, signs, size, totals);
        for (int64_t state = 0; state < size; state++)
            out[block.start + state] = vsum(totals[state]), totals[state] = (vdouble){0};
    }
    release(&arena);
    return !arena.failed;
}

static bool my_overlaps(const int8_t *patterns, int64_t n_patterns, const int8_t *spins,
                        int64_t n_states, int64_t n, double *out)
{
    int64_t n_words = CEIL_DIV(n, 64);
    Arena arena = {0};
    uint64_t *stored = ALLOCATE(&arena, uint64_t, (n_patterns + 1) * n_words);
    if (arena.failed)
        return false;
    uint64_t *state = stored + n_patterns * n_words;
    for (int64_t p = 0; p < n_patterns; p++)
        pack_row(patterns + p * n, n, stored + p * n_words);
    Range rows = my_share(n_states);
    for (int64_t row = rows.start; row < rows.stop; row++) {
        pack_row(spins + row * n, n, state);
        for (int64_t p = 0; p < n_patterns; p++)
            out[row * n_patterns + p] =
                (double)(n - 2 * distance(state, stored + p * n_words, n_words));
    }
    release(&arena);
    return true;
}

static bool overlaps(const int8_t *patterns, int64_t n_patterns, const int8_t *spins,
                     int64_t n_states, int64_t n, double *out, int n_threads)
{
    RETURN_ON_THREADS(n_threads, my_overlaps(patterns, n_patterns, spins, n_states, n, out));
}

static bool energies(const RowView *couplings, const double *biases, const int8_t *spins,
                     int64_t n_states, double *out, int n_threads)
{
    RETURN_ON_THREADS(n_states > N_STATES ? n_threads : 1,
                      (couplings->starts ? sparse_energies : dense_energies)(couplings, biases,
                                                                             spins, n_states, out));
}
