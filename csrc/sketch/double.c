#define DOUBLE_PRECISION
#include "sketch/centre.h"
#include "sketch/draw.h"

DEFINE_KERNELS(SketchKernels, sketch_kernels_double) = {place_centre, list_features, fill_sketch,
                                                        read_sketch, frame_rows};
