#include "variates/congruence.h"
#include "variates/points.h"
#include "variates/spread.h"
#include "variates/tables.h"

DEFINE_KERNELS(VariateKernels, variate_kernels) = {
    .fill_uniform = fill_uniform,
    .fill_box = fill_box,
    .fill_student = fill_student,
    .fill_sobol = fill_sobol,
    .fill_congruential = fill_congruential,
    .accept = accept,
    .make_guide = make_guide,
    .count = count,
    .integrate_table = integrate_table,
    .invert_table = invert_table,
    .add_to_spread = add_to_spread,
    .sum_copies = sum_copies,
};
