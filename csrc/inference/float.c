#include "inference/kernels.h"

DEFINE_KERNELS(InferenceKernels, inference_kernels_float) = {answer, all_equal};
