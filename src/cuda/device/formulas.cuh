/* The operators' formulas, once for each kind of lane, with what ops/formula.h promises them. */
#pragma once

#include "values.cuh"

using truth = bool;

template <class T> DEVICE T where(truth holds, T chosen, T otherwise) {
    return holds ? chosen : otherwise;
}

template <class T> DEVICE bool is_set(T coefficient) {
    return coefficient != 0;
}

template <class T> DEVICE T minimum(T a, T b) {
    return where((a < b) | is_nan(a), a, b);
}

template <class T> DEVICE T maximum(T a, T b) {
    return where((a > b) | is_nan(a), a, b);
}

template <class T> DEVICE T round_to_f16(T x) {
    return convert<T>(convert<f16>(x));
}

template <class T> DEVICE T round_to_bf16(T x) {
    return convert<T>(convert<bf16>(x));
}

/* 1/N! + x/(N + 1)! + ... up to the term with LAST!, by Horner's rule. */
template <int N, int LAST, i64 FACTORIAL, class T> DEVICE T exp_series_from(T x) {
    constexpr T coefficient = T(1.0 / FACTORIAL);
    if constexpr (N == LAST)
        return coefficient;
    else
        return fma(exp_series_from<N + 1, LAST, (N + 1) * FACTORIAL>(x), x, coefficient);
}

template <class T> DEVICE T exp_tail(T x) {
    constexpr int last = is_same<T, f32> ? 7 : 13;
    return x * x * exp_series_from<2, last, 2>(x);
}

/* The compiler may assume that an int never overflows, so the arithmetic is unsigned. */
struct Wrapping {
    u32 bits;
    Wrapping() = default;
    DEVICE Wrapping(i64 x) : bits(u32(x)) {}
    DEVICE explicit operator i32() const { return i32(bits); }
    DEVICE Wrapping operator-() const { return 0U - bits; }
    DEVICE Wrapping operator+(Wrapping other) const { return bits + other.bits; }
    DEVICE Wrapping operator-(Wrapping other) const { return bits - other.bits; }
    DEVICE Wrapping operator*(Wrapping other) const { return bits * other.bits; }
    DEVICE bool operator==(Wrapping other) const { return bits == other.bits; }
    DEVICE bool operator!=(Wrapping other) const { return bits != other.bits; }
    DEVICE bool operator<(Wrapping other) const { return i32(bits) < i32(other.bits); }
    DEVICE bool operator>(Wrapping other) const { return other < *this; }
    DEVICE bool operator<=(Wrapping other) const { return !(other < *this); }
    DEVICE bool operator>=(Wrapping other) const { return !(*this < other); }
};

#define splat(x) real(x)
#define OW_HELPER DEVICE
#define OW_FORMULA(name, ...) DEVICE void formula_##name(const real *in, real *out)
#define OW_INTEGER_FORMULA OW_FORMULA
#define OW_PREPARE OW_FORMULA

#define OW_FLOATING 1

namespace f32_lane {
using real = f32;
#include "formula_bodies.h"
} // namespace f32_lane

namespace f64_lane {
using real = f64;
#include "formula_bodies.h"
} // namespace f64_lane

#undef OW_FLOATING
#define OW_FLOATING 0

namespace i32_lane {
using real = Wrapping;

DEVICE real fma(real a, real b, real c) {
    return a * b + c;
}

DEVICE real fabs(real x) {
    return where(x < 0, -x, x);
}

#include "formula_bodies.h"
} // namespace i32_lane
