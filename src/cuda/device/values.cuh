/* The dtypes, and conversions between them. Each rounds once, to nearest even. */
#pragma once

#include "arguments.h"
#include "hardware.cuh"

using i8 = signed char;
using u8 = unsigned char;
using i16 = short;
using u16 = unsigned short;
using i32 = int;
using u32 = unsigned;
using i64 = long long;
using u64 = unsigned long long;
using f32 = float;
using f64 = double;
enum class f16 : u16 {};
enum class bf16 : u16 {};
enum class boolean : u8 {}; /* any byte but 0 is true */

template <class A, class B> constexpr bool is_same = false;
template <class A> constexpr bool is_same<A, A> = true;
template <class T> constexpr bool is_half = is_same<T, f16> || is_same<T, bf16>;
template <class T> constexpr bool is_real = is_same<T, f32> || is_same<T, f64>;

template <bool CONDITION, class Then, class Otherwise> struct Choice {
    using Type = Then;
};
template <class Then, class Otherwise> struct Choice<false, Then, Otherwise> {
    using Type = Otherwise;
};
template <bool CONDITION, class Then, class Otherwise>
using Either = typename Choice<CONDITION, Then, Otherwise>::Type;

template <class T> DEVICE constexpr T lesser(T a, T b) {
    return b < a ? b : a;
}

template <class T> DEVICE constexpr T greater(T a, T b) {
    return b > a ? b : a;
}

/* The first bytes of `from`, as another type. */
template <class To, class From> DEVICE To reinterpret(const From &from) {
    static_assert(sizeof(To) <= sizeof(From));
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

template <class T> DEVICE bool is_nan(T x) {
    return !(x == x);
}

#ifndef HARDWARE_NARROWS_TO_BF16
DEVICE u16 narrow_to_bf16(f32 x) {
    const u32 bits = reinterpret<u32>(x);
    return is_nan(x) ? 0x7fc0 : u16((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
#endif

/* Rounding to odd keeps what a second rounding, to fewer bits, needs to come out right. */
DEVICE f32 round_to_odd(f64 x) {
    const f32 nearest = f32(x);
    const f64 size = fabs(x), rounded = fabs(f64(nearest));
    const u32 truncated = reinterpret<u32>(nearest) - (rounded > size);
    return reinterpret<f32>(truncated | (rounded > size) | (rounded < size));
}

DEVICE f32 round_to_odd(i64 x) {
    constexpr i64 exact = 1LL << 53, dropped = 0x7ff;
    const i64 odd = (x & ~dropped) | (x & dropped ? dropped + 1 : 0);
    return round_to_odd(f64(x < -exact || x > exact ? odd : x));
}

template <class Integer, class Real> DEVICE Integer saturate(Real x) {
    constexpr bool is_signed = Integer(-1) < 0;
    constexpr Integer highest = Integer(~0ULL >> (64 - 8 * sizeof(Integer) + is_signed));
    constexpr Integer lowest = is_signed ? -highest - 1 : 0;
    return is_nan(x) ? 0 : x <= Real(lowest) ? lowest : x >= Real(highest) ? highest : Integer(x);
}

template <class To, class From> DEVICE To convert(From x) {
    if constexpr (is_same<To, From>)
        return x;
    else if constexpr (is_same<From, f16>)
        return convert<To>(widen_f16(u16(x)));
    else if constexpr (is_same<From, bf16>)
        return convert<To>(reinterpret<f32>(u32(x) << 16));
    else if constexpr (is_same<From, boolean>)
        return convert<To>(u8(u8(x) != 0));
    else if constexpr (is_same<To, boolean>)
        return To(x != 0);
    else if constexpr (is_half<To> && is_same<From, f32>)
        return To(is_same<To, f16> ? narrow_to_f16(x) : narrow_to_bf16(x));
    else if constexpr (is_half<To> && sizeof(From) < sizeof(f32))
        return convert<To>(f32(x));
    else if constexpr (is_half<To>)
        return convert<To>(round_to_odd(Either<is_real<From>, f64, i64>(x)));
    else if constexpr (is_real<From> && !is_real<To>)
        return saturate<To>(x);
    else
        return To(x);
}
