#define DOUBLE_PRECISION
#include "attention/attend.h"

DEFINE_KERNELS(AttentionKernels, attention_kernels_double) = {attend};
