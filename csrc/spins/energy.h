/* Energies in double precision, a state per vector lane. A state's terms are added in one order,
 * whichever states come with it. */
#pragma once

#include "core/memory.h"
#include "core/rows.h"
#include "core/simd.h"
#include "core/threads.h"
#include "spins/bits.h"

/* Adds x to the sums whose bit of `negated` is clear, and -x to the others. */
INLINE void add_signed(vdouble *sums, uint32_t negated, double x, int n_vectors)
{
    UNROLLED for (int v = 0; v < n_vectors; v++) sums[v] +=
        vblend(negated >> v * DOUBLE_LANES, vsplat(-x), vsplat(x));
}

INLINE void sum_terms(const RowView *couplings, const double *biases, const uint32_t *up,
                      int n_vectors, double *energies)
{
    const double *values = couplings->values;
    vdouble totals[32 / DOUBLE_LANES] = {{0}};
    for (int64_t i = 0; i < couplings->n_rows; i++) {
        vdouble sums[32 / DOUBLE_LANES] = {{0}};
        add_signed(sums, ~up[i], biases[i], n_vectors);
        int64_t start = row_start(couplings, i), stop = start + row_length(couplings, i);
        for (int64_t at = start; at < stop; at++) {
            int64_t j = couplings->starts ? couplings->columns[at] : at - start;
            if (j >= i)
                break;
            add_signed(sums, up[i] ^ up[j], values[at], n_vectors);
        }
        UNROLLED for (int v = 0; v < n_vectors; v++) totals[v] += sums[v];
    }
    memcpy(energies, totals, sizeof totals);
}

static bool energies(const RowView *couplings, const double *biases, const int8_t *spins,
                     int64_t n_states, double *out, int n_threads)
{
    (void)n_threads;
    int64_t n = couplings->n_rows;
    bool done = true;
#pragma omp parallel for num_threads(n_threads) if (n_states > 32) reduction(&& : done)
    for (int64_t first = 0; first < n_states; first += 32) {
        Arena arena = {0};
        uint32_t *up = ALLOCATE(&arena, uint32_t, n);
        if (up) {
            int size = (int)MIN(32, n_states - first);
            double sums[32];
            pack(spins + first * n, size, n, 1, up);
            if (size <= DOUBLE_LANES)
                sum_terms(couplings, biases, up, 1, sums);
            else
                sum_terms(couplings, biases, up, 32 / DOUBLE_LANES, sums);
            memcpy(out + first, sums, size * sizeof *out);
        }
        done = done && up;
        release(&arena);
    }
    return done;
}
