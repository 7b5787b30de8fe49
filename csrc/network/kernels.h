/* The table of api.h, for the precision of the file that includes this one. */
#pragma once

#include "network/evaluate.h"
#include "network/train.h"

#define NETWORK_KERNELS                                                                            \
    {                                                                                              \
        packed_size, pack, unpack, train, evaluate, compare                                        \
    }
