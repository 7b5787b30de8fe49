/* The linear congruential generator. */
#pragma once

#include "core/simd.h"
#include "variates/api.h"

INLINE uint64_t next_state(Congruence rule, uint64_t state)
{
    uint64_t sum = rule.multiplier * state + rule.increment;
    return rule.modulus & (rule.modulus - 1) ? sum % rule.modulus : sum & (rule.modulus - 1);
}

/* The state after each of n, with no division: the quotient by Shoup's method is at most 1 short.
 */
INLINE void next_states(Congruence rule, const uint64_t *from, uint64_t *restrict to, int64_t n)
{
    if (!(rule.modulus & (rule.modulus - 1))) {
        for (int64_t i = 0; i < n; i++)
            to[i] = next_state(rule, from[i]);
        return;
    }
    const uint32_t multiplier = rule.multiplier, modulus = rule.modulus;
    const uint32_t ratio = (rule.multiplier << 32) / modulus;
    for (int64_t i = 0; i < n; i++) {
        uint32_t state = from[i], quotient = (uint64_t)state * ratio >> 32;
        int64_t rest = (uint64_t)state * multiplier - (uint64_t)quotient * modulus + rule.increment;
        rest -= rest >= modulus ? modulus : 0;
        to[i] = rest >= modulus ? rest - modulus : rest;
    }
}

/* Each state is one leap from an earlier one. The leap doubles until no state waits for another. */
static uint64_t fill_congruential(Congruence rule, uint64_t state, uint64_t *states, int64_t n,
                                  bool as_shares)
{
    enum { LONGEST_LEAP = 256 };
    states[0] = next_state(rule, state);
    for (int64_t i = 1, leap = 1; i < n;) {
        next_states(rule, states + i - leap, states + i, MIN(leap, n - i));
        i += leap;
        if (leap < LONGEST_LEAP) {
            Congruence product = {rule.multiplier, 0, rule.modulus};
            rule = (Congruence){next_state(product, rule.multiplier),
                                next_state(rule, rule.increment), rule.modulus};
            leap *= 2;
        }
    }
    state = states[n - 1];
    for (int64_t i = 0; as_shares && i < n; i++) {
        double share; /* in [2^52, 2^53), the low bits of a double are whole numbers */
        memcpy(&share, &(uint64_t){states[i] | 0x4330000000000000u}, sizeof share);
        share = (share - 0x1p52) / (double)rule.modulus;
        memcpy(states + i, &share, sizeof share);
    }
    return state;
}
