#define DOUBLE_PRECISION
#include "winner/measure.h"
#include "winner/sketch.h"

DEFINE_KERNELS(SketchKernels, sketch_kernels_double) = {fill_sketch, measure};
