#include "variates/points.h"
#include "variates/spread.h"
#include "variates/tables.h"

INLINE uint64_t next_state(Congruence rule, uint64_t state)
{
    uint64_t sum = rule.multiplier * state + rule.increment;
    return rule.modulus & (rule.modulus - 1) ? sum % rule.modulus : sum & (rule.modulus - 1);
}

/* After the first few, each state is one leap from an earlier one, and waits for no division. */
static void fill_congruential(Congruence rule, uint64_t state, uint64_t *states, int64_t n)
{
    enum { LEAP = 16 };
    Congruence leap = {1, 0, rule.modulus}, product = {rule.multiplier, 0, rule.modulus};
    for (int64_t i = 0; i < MIN(n, LEAP); i++) {
        states[i] = state = next_state(rule, state);
        leap.multiplier = next_state(product, leap.multiplier);
        leap.increment = next_state(rule, leap.increment);
    }
    for (int64_t i = LEAP; i < n; i++)
        states[i] = next_state(leap, states[i - LEAP]);
}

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
};
