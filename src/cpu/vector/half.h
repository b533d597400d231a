/* Between f32 lanes and the 16-bit floats. Narrowing rounds to nearest even, in any mode. */
#ifndef OW_CPU_VECTOR_HALF_H
#define OW_CPU_VECTOR_HALF_H

#include "cpu/vector/real.h"

typedef VECTOR_OF(uint16_t, LANES) halves;

INLINE bits zero_extend(halves x) {
#if defined(OW_ISA_avx2)
    return (bits)_mm256_cvtepu16_epi32((__m128i)x);
#elif defined(OW_ISA_neon)
    return vmovl_u16(x);
#else
    return __builtin_convertvector(x, bits);
#endif
}

INLINE halves high_halves(bits x) {
#if defined(OW_ISA_avx512)
    const __m512i odd = _mm512_castsi256_si512(
        (__m256i)(halves){1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31});
    return (halves)_mm512_castsi512_si256(_mm512_permutexvar_epi16(odd, (__m512i)x));
#elif defined(OW_ISA_avx2)
    const __m256i low = (__m256i)(x >> 16);
    return (halves)_mm_packus_epi32(_mm256_castsi256_si128(low), _mm256_extracti128_si256(low, 1));
#else
    return __builtin_convertvector(x >> 16, halves);
#endif
}

#if defined(OW_ISA_avx512)
#define LANE_NUMBERS ((bits){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})

INLINE real widen_bf16_from(__m512i line, uint32_t first) {
    return (real)_mm512_maskz_permutexvar_epi16(0xaaaaaaaa, (__m512i)((LANE_NUMBERS + first) << 16),
                                                line);
}
#endif

INLINE real widen_bf16(halves x) {
#if defined(OW_ISA_avx512)
    return widen_bf16_from(_mm512_castsi256_si512((__m256i)x), 0);
#else
    return (real)(zero_extend(x) << 16);
#endif
}

/* The result is in the high halves. This is wrong for a NaN with bits in its low half, but
 * arithmetic on bf16 values makes none. The processors' own instruction flushes subnormals. */
INLINE bits round_bf16_result(real x) {
    bits raw = (bits)x;
#if defined(OW_ISA_avx512)
    /* Adding a half rounds ties up, so it is left out for a tie whose last kept bit is even. From
     * the intrinsic, gcc makes a copy and then the addition. */
    const __mmask16 adds = _mm512_test_epi32_mask((__m512i)raw, _mm512_set1_epi32(0x17fff));
    // NOLINTNEXTLINE(portability-no-assembler)
    __asm__("vpaddd %2, %0, %0%{%1%}" : "+v"(raw) : "Yk"(adds), "v"(_mm512_set1_epi32(0x8000)));
    return raw;
#else
    return raw + 0x7fffU + (raw >> 16 & 1U);
#endif
}

INLINE bits round_bf16(real x) {
#if defined(OW_ISA_avx512)
    return (bits)_mm512_mask_mov_ps((real)round_bf16_result(x), _mm512_cmpunord_ps_mask(x, x),
                                    splat(NAN));
#else
    return (bits)where(is_nan(x), splat(NAN), (real)round_bf16_result(x));
#endif
}

INLINE real drop_low_halves(bits x) {
    return (real)(x & 0xffff0000U);
}

INLINE halves narrow_bf16(real x) {
    return high_halves(round_bf16(x));
}

#if defined(OW_ISA_avx512)
INLINE __m512i narrow_two_bf16(real first, real second) {
    const bits odd = (4 * LANE_NUMBERS + 1) | (4 * LANE_NUMBERS + 3) << 16;
    return _mm512_permutex2var_epi16((__m512i)round_bf16(first), (__m512i)odd,
                                     (__m512i)round_bf16(second));
}
#endif

INLINE real widen_f16(halves x) {
#if defined(OW_ISA_avx512)
    return _mm512_cvtph_ps((__m256i)x);
#elif defined(OW_ISA_avx2)
    return _mm256_cvtph_ps((__m128i)x);
#elif defined(OW_ISA_neon)
    return vcvt_f32_f16(vreinterpret_f16_u16(x));
#else
    const bits raw = zero_extend(x);
    const truth size = (truth)(raw & 0x7fffU);
    const real normal = (real)((size << 13) + (112 << 23)),
               special = (real)((size << 13) | 0x7f800000);
    const real subnormal = __builtin_convertvector(size, real) * 0x1p-24F;
    return copysign(where(size < 0x400, subnormal, where(size < 0x7c00, normal, special)),
                    (real)(raw << 16));
#endif
}

INLINE halves narrow_f16(real x) {
#if defined(OW_ISA_avx512)
    return (halves)_mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(OW_ISA_avx2)
    return (halves)_mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT);
#elif defined(OW_ISA_neon)
    return vreinterpret_u16_f16(vcvt_f16_f32(x));
#else
    const real size = fabs(x);
    const bits raw = (bits)size;
    const bits normal = (raw - (112U << 23) + 0xfffU + (raw >> 13 & 1U)) >> 13;
    /* Beside a half, the last place of an f32 is that of a subnormal f16. */
    const bits subnormal = (bits)(size + 0.5F) - (bits)splat(0.5);
    const bits special = 0x7c00U | ((bits)is_nan(x) & 0x200U);
    const real result =
        where(size < 0x1p-14F, (real)subnormal, where(size < 0x1p16F, (real)normal, (real)special));
    return high_halves((bits)result << 16 | ((bits)x & SIGN_BIT));
#endif
}

#endif
