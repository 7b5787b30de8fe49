#define DOUBLE_PRECISION
#include "network/kernels.h"

DEFINE_KERNELS(NetworkKernels, network_kernels_double) = NETWORK_KERNELS;
