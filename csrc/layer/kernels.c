#include "core/threads.h"
#include "layer/api.h"
#include "layer/operand.h"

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
        for (int64_t row = start + share.start; row < start + share.stop && !failed; row++) {
            read_row(source->rows, row, values);
            for (int64_t at = 0; at < out.stride; at += 8) {
                uint64_t word = 0;
                UNROLLED for (int i = 0; i < 64; i += LANES)
                    word |= (uint64_t)vless((vfloat){0}, vload(values + 8 * at + i)) << i;
                memcpy(out.at + row * out.stride + at, &word, 8);
            }
        }
        release(&arena);
    }
    return !failed;
}

DEFINE_KERNELS(LayerKernels, layer_kernels) = {pack_bits};
