#include "winner/centre.h"
#include "winner/measure.h"
#include "winner/online.h"
#include "winner/search.h"
#include "winner/sketch.h"
#include "winner/smooth.h"
#include "winner/sums.h"

DEFINE_KERNELS(SketchKernels, sketch_kernels_float) = {fill_sketch, measure};
DEFINE_KERNELS(WinnerKernels, winner_kernels) = {
    .place_centre = place_centre,
    .group_units = group_units,
    .pack_remainders = pack_remainders,
    .search = search,
    .measure_pairs = measure_pairs,
    .sum_rows = sum_rows,
    .take_means = take_means,
    .smooth = smooth,
    .train_online = train_online,
    .read_sketch = read_sketch,
    .frame_rows = frame_rows,
};
