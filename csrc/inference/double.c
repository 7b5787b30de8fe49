#define DOUBLE_PRECISION
#include "inference/kernels.h"

DEFINE_KERNELS(InferenceKernels, inference_kernels_double) = {answer, all_equal};
