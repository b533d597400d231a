/* exp, log and their kin on `real`. A library call would spill every register, so they are inline.
 * In f64 the coefficients are those of the Taylor series. In f32 they are fitted to the least
 * relative error, which saves a term. */
#ifndef OW_CPU_VECTOR_TRANSCENDENTAL_H
#define OW_CPU_VECTOR_TRANSCENDENTAL_H

#include "cpu/vector/real.h"

enum { FRACTION_BITS = BY_PRECISION(23, 52), EXPONENT_BIAS = BY_PRECISION(127, 1023) };

/* The high part ends in zeros, so its product with any exponent is exact. */
#define LN2_HIGH splat(BY_PRECISION(0x1.62e4p-1, 0x1.62e42fefa38p-1))
#define LN2_LOW splat(BY_PRECISION(0x1.7f7d1cf79abcap-20, 0x1.ef35793c7673p-45))

/* Adding this to a small number rounds it to an integer, which then lies in the low bits. */
#define ROUNDER splat(BY_PRECISION(0x1.8p23, 0x1.8p52))

INLINE real polynomial(real x, const double *coefficients, int count) {
    real sum = splat(coefficients[count - 1]);
    UNROLLED
    for (int k = count - 2; k >= 0; k--)
        sum = fma(sum, x, splat(coefficients[k]));
    return sum;
}

/* (exp(x) - 1 - x) / x^2, for |x| up to 0.35. */
INLINE real exp_series(real x) {
#if defined(OW_LANE_F32)
    static const double series[] = {0x1.fffffep-2, 0x1.5554aep-3, 0x1.5556fp-5, 0x1.122a6cp-7,
                                    0x1.6ba476p-10};
#else
    static const double series[] = {1 / 2.,       1 / 6.,        1 / 24.,        1 / 120.,
                                    1 / 720.,     1 / 5040.,     1 / 40320.,     1 / 362880.,
                                    1 / 3628800., 1 / 39916800., 1 / 479001600., 1 / 6227020800.};
#endif
    return polynomial(x, series, OW_LENGTH(series));
}

INLINE real exp_tail(real x) {
    return x * x * exp_series(x);
}

/* x * 2^n, for a whole n up to twice the range of exponents. */
INLINE real times_power_of_two(real x, real n) {
#if defined(OW_ISA_avx512)
    return X86(scalef)(x, n);
#else
    const bits biased = (bits)(n + ROUNDER) - (bits)ROUNDER + 2 * (lane_bits)EXPONENT_BIAS,
               half = biased >> 1;
    return x * (real)(half << FRACTION_BITS) * (real)((biased - half) << FRACTION_BITS);
#endif
}

INLINE real clamp_keeping_nan(real x, real low, real high) {
#if defined(X86)
    return X86(min)(high, X86(max)(low, x));
#else
    return where(x < low, low, where(x > high, high, x));
#endif
}

/* Finds n and p such that exp(x) = 2^n (1 + p). */
INLINE real split_exp(real x, real *n) {
    const real limit = splat(BY_PRECISION(110, 750));
    x = clamp_keeping_nan(x, -limit, limit);
    *n = fma(x, splat(1.4426950408889634), ROUNDER) - ROUNDER;
    const real reduced = fma(*n, -LN2_LOW, fma(*n, -LN2_HIGH, x));
    return fma(reduced * reduced, exp_series(reduced), reduced);
}

INLINE real real_exp(real x) {
    real n;
    const real p = split_exp(x, &n);
    return times_power_of_two(1 + p, n);
}
#define exp real_exp

INLINE real real_expm1(real x) {
    real n;
    const real p = split_exp(x, &n), power = times_power_of_two(splat(1), n);
    return where(n > FRACTION_BITS + 1, times_power_of_two(1 + p, n), fma(power, p, power - 1));
}
#define expm1 real_expm1

INLINE real real_tanh(real x) {
    const real decayed = expm1(-2 * fabs(x));
    return copysign(decayed / (decayed + 2), x);
}
#define tanh real_tanh

/* Finds m in [0.75, 1.5) and n such that x = 2^n m. Where x has no finite logarithm, n + m has
 * the one that it does have. */
INLINE real split_log(real x, real *n) {
#if defined(OW_ISA_avx512)
    const real m = X86(getmant)(x, _MM_MANT_NORM_p75_1p5, _MM_MANT_SIGN_nan | _MM_MANT_SIGN_zero);
    *n = X86(getexp)(x) - X86(getexp)(m);
    return m;
#else
    const truth subnormal = x < splat(BY_PRECISION(0x1p-126, 0x1p-1022));
    const bits normal = (bits)where(subnormal, x * splat(0x1p64), x);
    const bits biased = (normal + (bits)splat(1) - (bits)splat(0.75)) >> FRACTION_BITS;
    *n = (real)(biased + (bits)ROUNDER) - ROUNDER -
         where(subnormal, splat(EXPONENT_BIAS + 64), splat(EXPONENT_BIAS));
    *n = where(x > 0, where(x < splat(INFINITY), *n, x),
               where(x == 0, splat(-INFINITY), splat(NAN)));
    return (real)(normal - (biased << FRACTION_BITS) + (bits)splat(1));
#endif
}

/* log m = 2 atanh s with s = (m - 1) / (m + 1), arranged so that the leading term m - 1 is exact.
 */
INLINE real real_log(real x) {
#if defined(OW_LANE_F32)
    static const double series[] = {0x1.5555b4p-1, 0x1.992aa8p-2, 0x1.36eccp-2};
#else
    static const double series[] = {2 / 3.,  2 / 5.,  2 / 7.,  2 / 9.,  2 / 11., 2 / 13.,
                                    2 / 15., 2 / 17., 2 / 19., 2 / 21., 2 / 23.};
#endif
    real n;
    const real m = split_log(x, &n), f = m - 1, s = f / (m + 1), s2 = s * s;
    const real excess = fma(-s2, polynomial(s2, series, OW_LENGTH(series)), f);
    return fma(n, LN2_HIGH, fma(n, LN2_LOW, fma(-s, excess, f)));
}
#define log real_log

#if defined(X86) && defined(OW_HAVE_LIBMVEC)
#if defined(OW_ISA_avx512)
real real_pow(real x, real y) __asm__(BY_PRECISION("_ZGVeN16vv_powf", "_ZGVeN8vv_pow"));
#else
real real_pow(real x, real y) __asm__(BY_PRECISION("_ZGVdN8vv_powf", "_ZGVdN4vv_pow"));
#endif
#else
INLINE real real_pow(real x, real y) {
    return BY_LANE(BY_PRECISION(powf, pow)(x[k], y[k]));
}
#endif
#define pow real_pow

#endif
