#include "batch/smooth.h"
#include "batch/sums.h"

DEFINE_KERNELS(BatchKernels, batch_kernels) = {sum_rows, take_means};
