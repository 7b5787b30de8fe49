#include "network/kernels.h"

DEFINE_KERNELS(NetworkKernels, network_kernels_float) = NETWORK_KERNELS;
