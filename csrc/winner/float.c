#include "winner/measure.h"
#include "winner/quality.h"
#include "winner/search.h"

DEFINE_KERNELS(RulerKernels, ruler_kernels_float) = {measure};
DEFINE_KERNELS(WinnerKernels, winner_kernels) = {
    .group_units = group_units,
    .pack_remainders = pack_remainders,
    .search = search,
    .add_errors = add_errors,
    .mean_distances = mean_distances,
};
