#include "learning/conditionals.h"
#include "learning/hidden.h"

/* The threads share the states, or else the columns, whichever is the longer side. */
static bool my_products(const SignedProduct *job)
{
    int64_t n = job->n_units, width = job->n_columns, size = MIN(MAX_STATES, job->n_states);
    Range states = {0, job->n_states}, strips = {0, CEIL_DIV(width, STRIP)};
    Range *shared = job->n_states >= width ? &states : &strips;
    *shared = my_share(shared->stop);
    Arena arena = {0};
    Tile tile;
    double zeros[STRIP] = {0};
    Signs *signs = ALLOCATE(&arena, Signs, size * CEIL_DIV(n, DEPTH));
    Strip *sums = ALLOCATE(&arena, Strip, size);
    EACH_BLOCK(states)
    {
        if (arena.failed)
            break;
        size = block.stop - block.start;
        read_signs(job->spins + block.start * n, size, n, signs);
        for (int64_t first = strips.start * STRIP; first < strips.stop * STRIP; first += STRIP) {
            Columns matrix = {(double *)job->matrix + first, width, width - first};
            Columns out = {job->out + block.start * width + first, width, width - first};
            add_signed_sums(&tile, signs, size, matrix, n,
                            job->adds ? out : (Columns){zeros, 0, STRIP}, out, sums);
        }
    }
    release(&arena);
    return !arena.failed;
}

static bool signed_product(const SignedProduct *job, int n_threads)
{
    RETURN_ON_THREADS(n_threads, my_products(job));
}

DEFINE_KERNELS(SumKernels, sum_kernels) = {PANEL, conditionals, signed_product, hidden_sums};
