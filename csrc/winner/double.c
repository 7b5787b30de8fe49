#define DOUBLE_PRECISION
#include "winner/measure.h"

DEFINE_KERNELS(RulerKernels, ruler_kernels_double) = {measure};
