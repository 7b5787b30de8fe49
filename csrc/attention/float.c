#include "attention/attend.h"

DEFINE_KERNELS(AttentionKernels, attention_kernels_float) = {attend};
