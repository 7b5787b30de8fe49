#include "rbm/chains.h"
#include "rbm/means.h"
#include "rbm/train.h"

DEFINE_KERNELS(RbmKernels, rbm_kernels) = {
    pack, round_layer, means, run_chains, open_trainer, train, export_state, close_trainer,
};
