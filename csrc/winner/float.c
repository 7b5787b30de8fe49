#include "winner/centre.h"
#include "winner/measure.h"
#include "winner/online.h"
#include "winner/search.h"
#include "winner/sketch.h"
#include "winner/smooth.h"
#include "winner/sums.h"

DEFINE_KERNELS(SketchKernels, sketch_kernels_float) = {fill_sketch, measure};
DEFINE_KERNELS(WinnerKernels, winner_kernels) = {place_centre, group_units, search, measure_pairs,
                                                 sum_rows,     take_means,  smooth, train_online,
                                                 read_sketch,  frame_rows};
