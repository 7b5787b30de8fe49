/* Energies in double precision, a state per vector lane, and overlaps with patterns. A state's
 * terms are added in one order, whichever states come with it. */
#pragma once

#include "core/memory.h"
#include "core/rows.h"
#include "core/simd.h"
#include "core/threads.h"
#include "spins/bits.h"

enum {
    STATE_VECTORS = 4,
    N_STATES = STATE_VECTORS * DOUBLE_LANES,  /* in a team */
    ENERGY_ROWS = VECTOR_BYTES == 64 ? 4 : 3, /* of a dense J, whose sums fit in registers */
};

#define EACH_STATE_VECTOR UNROLLED for (int v = 0; v < n_vectors; v++)

INLINE vdouble signs(uint32_t up, int v)
{
#if VECTOR_BYTES == 64
    return vblend(up >> v * DOUBLE_LANES, vsplat(1.0), vsplat(-1.0));
#else /* one load does the work of four vector instructions */
    // clang-format off
#define SIGNS_4(c, d) {-1, -1, c, d}, {1, -1, c, d}, {-1, 1, c, d}, {1, 1, c, d}
    // clang-format on
    _Alignas(32) static const double SIGNS[16][4] = {SIGNS_4(-1, -1), SIGNS_4(1, -1),
                                                     SIGNS_4(-1, 1), SIGNS_4(1, 1)};
    return vload(SIGNS[up >> v * DOUBLE_LANES & 15]);
#endif
}

/* Adds s_i (h_i + sum over j < i of J[i, j] s_j) to `totals`, for n_rows units from `first` on. */
INLINE void add_units(const RowView *couplings, const double *biases, const uint32_t *up,
                      int64_t first, int n_rows, int n_vectors, vdouble *totals)
{
    int64_t start = row_start(couplings, first), stride = couplings->stride;
    const double *values = (const double *)couplings->values + start;
    vdouble sums[ENERGY_ROWS][STATE_VECTORS] = {{{0}}};
    for (int64_t at = 0, n = row_length(couplings, first); at < n; at++) {
        int64_t j = n_rows == 1 && couplings->starts ? couplings->columns[start + at] : at;
        if (j >= first)
            break;
        EACH_STATE_VECTOR UNROLLED for (int r = 0; r < n_rows; r++) sums[r][v] +=
            values[r * stride + at] * signs(up[j], v);
    }
    UNROLLED for (int r = 0; r < n_rows; r++) EACH_STATE_VECTOR
    {
        for (int64_t j = first; j < first + r; j++)
            sums[r][v] += values[r * stride + j] * signs(up[j], v);
        totals[v] += (biases[first + r] + sums[r][v]) * signs(up[first + r], v);
    }
}

INLINE void sum_terms(const RowView *couplings, const double *biases, const uint32_t *up,
                      int n_vectors, vdouble *energies)
{
    vdouble totals[STATE_VECTORS] = {{0}};
    int64_t unit = 0;
    for (; !couplings->starts && unit + ENERGY_ROWS <= couplings->n_rows; unit += ENERGY_ROWS)
        add_units(couplings, biases, up, unit, ENERGY_ROWS, n_vectors, totals);
    for (; unit < couplings->n_rows; unit++)
        add_units(couplings, biases, up, unit, 1, n_vectors, totals);
    memcpy(energies, totals, sizeof totals);
}

static bool overlaps(const int8_t *patterns, int64_t n_patterns, const int8_t *spins,
                     int64_t n_states, int64_t n, double *out, int n_threads)
{
    int64_t n_words = CEIL_DIV(n, 64), stride = ROUND_UP(n_words, 8);
    Arena arena = {0};
    uint64_t *stored = ALLOCATE(&arena, uint64_t, n_patterns * n_words);
    uint64_t *states = ALLOCATE(&arena, uint64_t, n_threads * stride);
    if (!arena.failed) {
        for (int64_t p = 0; p < n_patterns; p++)
            pack_row(patterns + p * n, n, stored + p * n_words);
#pragma omp parallel for num_threads(n_threads)
        for (int64_t row = 0; row < n_states; row++) {
            uint64_t *state = states + omp_get_thread_num() * stride;
            pack_row(spins + row * n, n, state);
            for (int64_t p = 0; p < n_patterns; p++)
                out[row * n_patterns + p] =
                    (double)(n - 2 * distance(state, stored + p * n_words, n_words));
        }
    }
    release(&arena);
    return !arena.failed;
}

static bool energies(const RowView *couplings, const double *biases, const int8_t *spins,
                     int64_t n_states, double *out, int n_threads)
{
    int64_t n = couplings->n_rows;
    bool done = true;
#pragma omp parallel num_threads(n_threads) if (n_states > N_STATES) reduction(&& : done)
    {
        Arena arena = {0};
        uint32_t *up = ALLOCATE(&arena, uint32_t, ROUND_UP(n, LANES));
        Range teams = my_share(CEIL_DIV(n_states, N_STATES));
        done = !arena.failed;
        for (int64_t team = teams.start; team < teams.stop && done; team++) {
            int64_t first = team * N_STATES;
            int size = (int)MIN(N_STATES, n_states - first);
            vdouble sums[STATE_VECTORS];
            pack(spins + first * n, size, n, 1, up);
            if (size <= DOUBLE_LANES)
                sum_terms(couplings, biases, up, 1, sums);
            else
                sum_terms(couplings, biases, up, STATE_VECTORS, sums);
            memcpy(out + first, sums, size * sizeof *out);
        }
        release(&arena);
    }
    return done;
}
