#include "rbm/inference.h"
#include "rbm/train.h"

DEFINE_KERNELS(RbmKernels, rbm_kernels) = {
    pack, round_layer, means, gibbs, open_trainer, train, export_state, close_trainer,
};
