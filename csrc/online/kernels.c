#include "online/steps.h"

DEFINE_KERNELS(OnlineKernels, online_kernels) = {train_online};
