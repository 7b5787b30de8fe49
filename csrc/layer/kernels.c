#include "core/threads.h"
#include "layer/api.h"
#include "layer/product.h"
#include "layer/states.h"

static bool pack_bits(const RowSource *source, int64_t start, int64_t stop, Bits out, int n_threads)
{
    bool failed = false;
#pragma omp parallel num_threads(n_threads) reduction(| : failed)
    {
        Arena arena = {0};
        float *values = ALLOCATE(&arena, float, 8 * out.stride);
        Range share = my_share(stop - start);
        failed = arena.failed;
        for (int64_t row = start + share.start; row < start + share.stop && !failed; row++)
            read_bits(source, row, values, bits_from(out, row).at);
        release(&arena);
    }
    return !failed;
}

static bool add_rows(const RowSource *source, int64_t start, int64_t stop, const float *weights,
                     double *sums)
{
    Arena arena = {0};
    RowSource dense = *source;
    dense.density = source->rows && source->rows->starts ? 0 : 1; /* read rows as they are stored */
    Operand x = new_source_operand(&arena, &dense, 1);
    float *block = ALLOCATE(&arena, float, ROUND_UP(source->n_columns, 64));
    bool done = !arena.failed;
    if (done && source->bits.at)
        add_bits(bits_from(source->bits, start), stop - start, weights + start, source->n_columns,
                 block);
    for (int64_t row = start; row < stop && done && !source->bits.at; row++) {
        load_rows(&x, &dense, NULL, row, 1);
        add_row(&x, 0, weights[row], block);
    }
    for (int64_t i = 0; i < source->n_columns && done; i++)
        sums[i] += block[i];
    release(&arena);
    return done;
}

DEFINE_KERNELS(LayerKernels, layer_kernels) = {pack_bits, add_rows};
