#include "core/threads.h"
#include "layer/api.h"
#include "layer/states.h"

static bool pack_bits(const RowSource *source, int64_t start, int64_t stop, Bits out, int n_threads)
{
    bool failed = false;
    (void)n_threads;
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

DEFINE_KERNELS(LayerKernels, layer_kernels) = {pack_bits};
