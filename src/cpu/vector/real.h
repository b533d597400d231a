/* `real`, a vector of lanes, and the operations on it that C has no operator for. */
#ifndef OW_CPU_VECTOR_REAL_H
#define OW_CPU_VECTOR_REAL_H

#include "cpu/vector/target.h"

#include <math.h>

#if defined(OW_LANE_F32)
typedef float lane;
typedef int32_t lane_int;
typedef uint32_t lane_bits;
#define OW_FLOATING 1
#define BY_PRECISION(f32, f64) f32
#define EACH_STORAGE(X, ...) X(F16, __VA_ARGS__) X(BF16, __VA_ARGS__) X(F32, __VA_ARGS__)
#elif defined(OW_LANE_F64)
typedef double lane;
typedef int64_t lane_int;
typedef uint64_t lane_bits;
#define OW_FLOATING 1
#define BY_PRECISION(f32, f64) f64
#define EACH_STORAGE(X, ...) X(F64, __VA_ARGS__)
#else
typedef int32_t lane, lane_int;
typedef uint32_t lane_bits;
#define OW_FLOATING 0
#define EACH_STORAGE(X, ...) X(I32, __VA_ARGS__)
#endif

#define LANE_DTYPE JOIN(OW, OW_LANE)
enum { LANES = VECTOR_BYTES / sizeof(lane) };

typedef VECTOR_OF(lane, LANES) real;
typedef VECTOR_OF(lane_int, LANES) truth; /* all ones or zero; also any signed lanes */
typedef VECTOR_OF(lane_bits, LANES) bits;

/* The x86 intrinsic of that name for this width and precision. */
#if defined(OW_ISA_avx512)
#define X86(name) BY_PRECISION(_mm512_##name##_ps, _mm512_##name##_pd)
#define X86_MASK(name) BY_PRECISION(_mm512_##name##_ps_mask, _mm512_##name##_pd_mask)
#elif defined(OW_ISA_avx2)
#define X86(name) BY_PRECISION(_mm256_##name##_ps, _mm256_##name##_pd)
#endif

/* A vector whose lane `k` is `expression`. */
#define BY_LANE(expression)             \
    ({                                  \
        real lanes = {};                \
        UNROLLED                        \
        for (int k = 0; k < LANES; k++) \
            lanes[k] = (expression);    \
        lanes;                          \
    })

#define splat(x) broadcast((lane)(x))

INLINE real broadcast(lane x) {
    return x - (real){}; /* compilers drop the subtraction, which keeps even -0 */
}

INLINE real where(truth holds, real chosen, real otherwise) {
    return (real)((holds & (truth)chosen) | (~holds & (truth)otherwise));
}

INLINE bool is_set(real coefficient) {
    return coefficient[0] != 0;
}

INLINE truth is_nan(real x) {
    const real same = x;
    return x != same;
}

/* x86's own give b if either is NaN, as the comparisons do. */
#if OW_FLOATING && defined(OW_ISA_avx512)
#define KEEPING_NAN(name, a, b, comparison) \
    X86(mask_##name)(a, X86_MASK(cmp)(a, a, _CMP_ORD_Q), a, b)
#elif OW_FLOATING && defined(X86)
#define KEEPING_NAN(name, a, b, comparison) where(is_nan(a), a, X86(name)(a, b))
#else
#define KEEPING_NAN(name, a, b, comparison) where((comparison) | is_nan(a), a, b)
#endif

INLINE real minimum(real a, real b) {
    return KEEPING_NAN(min, a, b, a < b);
}

INLINE real maximum(real a, real b) {
    return KEEPING_NAN(max, a, b, a > b);
}

INLINE real real_fma(real a, real b, real c) {
#if !OW_FLOATING
    return a * b + c;
#elif defined(X86)
    return X86(fmadd)(a, b, c);
#elif defined(OW_ISA_neon)
    return BY_PRECISION(vfmaq_f32, vfmaq_f64)(c, a, b);
#else
    return BY_LANE(BY_PRECISION(fmaf, fma)(a[k], b[k], c[k]));
#endif
}
#define fma real_fma

#if OW_FLOATING

#define SIGN_BIT ((lane_bits)1 << (8 * sizeof(lane) - 1))

INLINE real real_fabs(real x) {
    return (real)((bits)x & ~SIGN_BIT);
}

INLINE real real_copysign(real size, real sign) {
    return (real)((bits)real_fabs(size) | ((bits)sign & SIGN_BIT));
}
#define copysign real_copysign

INLINE real real_sqrt(real x) {
#if defined(X86)
    return X86(sqrt)(x);
#elif defined(OW_ISA_neon)
    return BY_PRECISION(vsqrtq_f32, vsqrtq_f64)(x);
#else
    return BY_LANE(BY_PRECISION(sqrtf, sqrt)(x[k]));
#endif
}
#define sqrt real_sqrt

#else

INLINE real real_fabs(real x) {
    return where(x < 0, -x, x);
}

#endif
#define fabs real_fabs

#endif
