#include "winner/online.h"
#include "winner/search.h"
#include "winner/sums.h"

DEFINE_KERNELS(WinnerKernels, winner_kernels) = {search, measure, sum_rows, train_online};
