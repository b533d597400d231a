/* Conversions between dtypes, with f32 lanes. The compiler vectorises the plain loops. */
#include "cpu/vector/access.h"

#define KERNEL(name) \
    static void name(const ow_slots *slots, const ow_slot *args, uint32_t, int64_t count)

/* The bits of the int32. The largest is not a float, so that end is mended afterwards. */
INLINE real saturate_to_i32(real x) {
#if defined(OW_ISA_avx512) /* it gives the least int32 for all that does not fit */
    const __m512i whole = _mm512_maskz_cvttps_epi32(_mm512_cmpord_ps_mask(x, x), x);
    return where(x >= 0x1p31F, (real)_mm512_set1_epi32(INT32_MAX), (real)whole);
#else
    const truth fits = fabs(x) < 0x1p31F;
    const truth whole = __builtin_convertvector(where(fits, x, splat(0)), truth);
    return (real)(whole | ((x >= 0x1p31F) & INT32_MAX) | ((x <= -0x1p31F) & INT32_MIN));
#endif
}

INLINE void convert_vector(ow_dtype from_dtype, ow_dtype to_dtype, const char *from, char *to,
                           int64_t at, int64_t count) {
    const bool whole = to_dtype == OW_I32;
    const ow_dtype stored = whole ? OW_F32 : to_dtype;
    const real x = load(from_dtype, from + at * stored_size(from_dtype), count);
    store(stored, to + at * stored_size(stored), whole ? saturate_to_i32(x) : x, count, false);
}

INLINE void convert_vectors(ow_dtype from_dtype, ow_dtype to_dtype, const char *from, char *to,
                            int64_t count, int64_t ahead) {
    int64_t at = 0;
    for (; at + LANES <= count; at += LANES) {
        if (ahead)
            ow_prefetch(from, at * stored_size(from_dtype) + ahead);
        convert_vector(from_dtype, to_dtype, from, to, at, LANES);
    }
    if (at < count)
        convert_vector(from_dtype, to_dtype, from, to, at, count - at);
}

#define BY_VECTORS(from, to)                                                               \
    KERNEL(from##_to_##to) {                                                               \
        convert_vectors(OW_##from, OW_##to, slots->at[args[0]], slots->at[args[1]], count, \
                        slots->ahead);                                                     \
    }

typedef float F32;
typedef double F64;
typedef int8_t I8;
typedef uint8_t U8, BOOL;
typedef int16_t I16;
typedef int32_t I32;
typedef int64_t I64;

/* `expression` gives the result for the element `x`. */
#define BY_ELEMENTS(name, from, to, expression)                                             \
    KERNEL(name) {                                                                          \
        typedef from source __attribute__((aligned(1), may_alias));                         \
        typedef to result __attribute__((aligned(1), may_alias));                           \
        const source *sources = (const source *)slots->at[args[0]];                         \
        result *results = (result *)slots->at[args[1]];                                     \
        if (count == 1) { /* coefficients are many, and should not pay for a vector loop */ \
            const from x = *sources;                                                        \
            *results = (to)(expression);                                                    \
            return;                                                                         \
        }                                                                                   \
        for (int64_t at = 0; at < count; at++) {                                            \
            const from x = sources[at];                                                     \
            results[at] = (to)(expression);                                                 \
        }                                                                                   \
    }

INLINE double saturate(double x, double low, double high) {
    const double number = isnan(x) ? 0 : x, above = number < low ? low : number;
    return above > high ? high : above;
}

INLINE float saturate_f32(float x, float low, float high) {
    const float number = isnan(x) ? 0 : x, above = number < low ? low : number;
    return above > high ? high : above;
}

INLINE float to_odd_f32(double x) {
    const float nearest = (float)x;
    uint32_t raw;
    memcpy(&raw, &nearest, sizeof raw);
    const double size = __builtin_fabs(x), rounded = __builtin_fabs((double)nearest);
    raw = (raw - (rounded > size)) | (rounded > size) | (rounded < size);
    float odd;
    memcpy(&odd, &raw, sizeof odd);
    return odd;
}

INLINE double to_odd_f64(int64_t x) {
    const int64_t exact = (int64_t)1 << 53, dropped = 0x7ff;
    return (double)(x < -exact || x > exact
                        ? (x & ~dropped) | ((x & dropped) != 0 ? dropped + 1 : 0)
                        : x);
}

#define PLAIN(from, to) BY_ELEMENTS(from##_to_##to, from, to, x)
#define NON_ZERO(from, to) BY_ELEMENTS(from##_to_##to, from, to, x != 0)
#define LOWEST(type) ((type) - 1 > 0 ? 0 : -(double)OW_BIT(8 * sizeof(type) - 1))
#define HIGHEST(type) (LOWEST(type) + (double)OW_BIT(8 * sizeof(type)) - 1)
#define SATURATING(from, to) \
    BY_ELEMENTS(from##_to_##to, from, to, (I32)saturate(x, LOWEST(to), HIGHEST(to)))
#define SATURATING_F32(from, to)          \
    BY_ELEMENTS(from##_to_##to, from, to, \
                (I32)saturate_f32(x, (float)LOWEST(to), (float)HIGHEST(to)))
#define SATURATING_WIDE(from, to)         \
    BY_ELEMENTS(from##_to_##to, from, to, \
                x >= 0x1p63 ? INT64_MAX : (I64)saturate(x, -0x1p63, 0x1p63))

// clang-format off
#define EACH_CONVERSION(X) \
    X(BY_VECTORS, F16, F32)  X(BY_VECTORS, BF16, F32) X(BY_VECTORS, F32, F16) X(BY_VECTORS, F32, BF16) \
    X(PLAIN, F32, F64)       X(PLAIN, F64, F32) \
    X(PLAIN, I8, F64)        X(PLAIN, U8, F64)        X(PLAIN, I16, F64) \
    X(PLAIN, I32, F64)       X(PLAIN, I64, F64)       X(PLAIN, I32, F32) \
    X(SATURATING, F64, I8)   X(SATURATING, F64, U8)   X(SATURATING, F64, I16) \
    X(SATURATING, F64, I32)  X(SATURATING_WIDE, F64, I64) \
    X(SATURATING_F32, F32, I8) X(SATURATING_F32, F32, U8) X(SATURATING_F32, F32, I16) \
    X(BY_VECTORS, F32, I32) \
    X(PLAIN, I8, F32)        X(PLAIN, U8, F32)        X(PLAIN, I16, F32) \
    X(PLAIN, I8, I64)        X(PLAIN, U8, I64)        X(PLAIN, I16, I64)      X(PLAIN, I32, I64) \
    X(PLAIN, I64, I8)        X(PLAIN, I64, U8)        X(PLAIN, I64, I16)      X(PLAIN, I64, I32) \
    X(NON_ZERO, BOOL, F32)   X(NON_ZERO, BOOL, F64)   X(NON_ZERO, BOOL, I32)  X(NON_ZERO, BOOL, I64) \
    X(NON_ZERO, F32, BOOL)   X(NON_ZERO, F64, BOOL)   X(NON_ZERO, I32, BOOL)  X(NON_ZERO, I64, BOOL)
// clang-format on

#define DEFINE(how, from, to) how(from, to)
EACH_CONVERSION(DEFINE)
BY_ELEMENTS(i64_to_odd_f64, I64, F64, to_odd_f64(x))
BY_ELEMENTS(f64_to_odd_f32, F64, F32, to_odd_f32(x))

#define ENTRY(how, from, to) [OW_##from][OW_##to] = from##_to_##to,
const ow_conversions EXPORTED(conversions) = {
    .direct = {EACH_CONVERSION(ENTRY)},
    .i64_to_odd_f64 = i64_to_odd_f64,
    .f64_to_odd_f32 = f64_to_odd_f32,
};
