/* Elementary functions on vectors, good to a few units in the last place. */
#pragma once

#include "core/simd.h"

/* exp(x) = 2^n exp(r), with n = round(x / ln 2) and |r| <= ln(2) / 2. Adding 1.5 * 2^23 rounds to
 * an integer and leaves it in the low bits. x is clamped to where the result is a normal number, so
 * the result is never 0, infinite or slow. NaN passes through. These return r, and set `power` to
 * 2^n. */
INLINE vfloat reduce_float(vfloat x, vfloat *power)
{
    x = vmin(vsplat(87.0f), vmax(vsplat(-87.0f), x));
    vfloat shifted = x * 1.44269504f + (0x1.8p23f + 127), n = shifted - (0x1.8p23f + 127);
    *power = (vfloat)((vuint)shifted << 23);
#ifdef __FMA__
    return vfma(n, vsplat(-0.693147181f), x);
#else /* the product would be rounded, unless it has few digits */
    return x - n * 0.693359375f + n * 2.12194440e-4f;
#endif
}

INLINE vfloat exp_float(vfloat x)
{
    vfloat power, r = reduce_float(x, &power), square = r * r;
    vfloat high = (1.0f / 24 + r * (1.0f / 120)) + square * (1.0f / 720);
    return (1 + (r + square * ((0.5f + r * (1.0f / 6)) + square * high))) * power;
}

/* exp(x) to 1 part in 100,000, which no draw can tell, at half the cost. |x| must be below 87. */
INLINE vfloat rough_exp(vfloat x)
{
    vfloat shifted = x * 1.44269504f + 0x1.8p23f, r = x * 1.44269504f - (shifted - 0x1.8p23f);
    vfloat two_to_r =
        1 + r * (0.69312419f + r * (0.24024099f + r * (0.05590642f + r * 0.00958285f)));
    return (vfloat)((vuint)two_to_r + ((vuint)shifted << 23));
}

INLINE vdouble reduce_double(vdouble x, vdouble *power)
{
    x = vmin(vsplat(708.0), vmax(vsplat(-708.0), x));
    vdouble shifted = x * 1.4426950408889634 + 0x1.8p52, n = shifted - 0x1.8p52;
    *power = (vdouble)(((vulong)shifted + 1023) << 52);
    return x - n * 0x1.62e42feep-1 - n * 0x1.a39ef35793c76p-33;
}

INLINE vdouble exp_double(vdouble x)
{
    vdouble power, r = reduce_double(x, &power);
    double coefficient = 1.0 / 479001600;          /* 1 / 12! */
    vdouble even = vsplat(coefficient), odd = {0}; /* two chains wait half as long as one */
    UNROLLED for (int k = 12; k > 2; k -= 2)
    {
        odd = odd * (r * r) + (coefficient *= k);
        even = even * (r * r) + (coefficient *= k - 1);
    }
    return (1 + (r + r * r * (even + r * odd))) * power;
}

/* 2 atanh(s) = log((1 + s) / (1 - s)), by the first n_terms of its series. */
#define DEFINE_TWO_ATANH(real, vreal)                                                              \
    INLINE vreal two_atanh_##real(vreal s, int n_terms)                                            \
    {                                                                                              \
        const vreal square = s * s;                                                                \
        vreal chains[2]; /* of the even and the odd terms, which wait half as long as one */       \
        UNROLLED for (int k = n_terms - 1; k >= 0; k--) chains[k % 2] =                            \
            k + 2 < n_terms ? chains[k % 2] * (square * square) + (real)2 / (2 * k + 1)            \
                            : splat_##real((real)2 / (2 * k + 1));                                 \
        return (chains[0] + chains[1] * square) * s;                                               \
    }
DEFINE_TWO_ATANH(float, vfloat)
DEFINE_TWO_ATANH(double, vdouble)

/* log(x) = n ln 2 + log(m), with x = 2^n m and m in [sqrt(1/2), sqrt(2)). For positive normal x. */
INLINE vfloat log_float(vfloat x)
{
    vint n = ((vint)x - 0x3f3504f3) >> 23;
    vfloat m = (vfloat)((vuint)x - ((vuint)n << 23));
    return to_float(n) * 0.693147181f + two_atanh_float((m - 1) / (m + 1), 5);
}

INLINE vdouble log_double(vdouble x)
{
    vulong biased = ((vulong)x + (0x3ff0000000000000u - 0x3fe6a09e667f3bcdu)) >> 52;
    vdouble m = (vdouble)((vulong)x - ((biased - 1023) << 52));
    vdouble n = (vdouble)(biased | 0x4330000000000000u) - (0x1p52 + 1023);
    return n * 0.6931471805599453 + two_atanh_double((m - 1) / (m + 1), 10);
}

/* Pade's exp(r) = (even + odd) / (even - odd) shares the division, and is half the series' work. */
INLINE vfloat sigmoid_float(vfloat x)
{
    vfloat power, r = reduce_float(x, &power), square = r * r;
    vfloat even = 1 + square * 0.1f, odd_over_r = 0.5f + square * (1.0f / 120);
    vfloat above = power * (even + r * odd_over_r);
    return above / (above + (even - r * odd_over_r));
}

INLINE vdouble sigmoid_double(vdouble x)
{
    vdouble power, r = reduce_double(-x, &power), square = r * r;
    vdouble even = 1 + square * (5.0 / 44 + square * (1.0 / 792 + square * (1.0 / 665280)));
    vdouble odd = r * (0.5 + square * (1.0 / 66 + square * (1.0 / 15840)));
    return (even - odd) / (even - odd + power * (even + odd));
}

/* softplus(x) = log(1 + e^x) = max(x, 0) + log(1 + e^-|x|). */
#define DEFINE_SOFTPLUS(real, vreal, n_terms)                                                      \
    INLINE vreal softplus_##real(vreal x)                                                          \
    {                                                                                              \
        /* The floor on |x| keeps the square of e / (2 + e) a normal number. */                    \
        vreal e = exp_##real(-min_##real(splat_##real(sizeof(real) == 4 ? 40 : 350), vabs(x)));    \
        return max_##real((vreal){0}, x) + two_atanh_##real(e / (2 + e), n_terms);                 \
    }
DEFINE_SOFTPLUS(float, vfloat, 7)
DEFINE_SOFTPLUS(double, vdouble, 16)

#define vexp(x) BY_VECTOR(x, exp)(x)
#define vlog(x) BY_VECTOR(x, log)(x)
#define vsigmoid(x) BY_VECTOR(x, sigmoid)(x)
#define vsoftplus(x) BY_VECTOR(x, softplus)(x)
