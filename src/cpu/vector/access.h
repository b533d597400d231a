/* Loads that widen and stores that narrow. `dtype` is a constant wherever these are inlined. */
#ifndef OW_CPU_VECTOR_ACCESS_H
#define OW_CPU_VECTOR_ACCESS_H

#include "cpu/vector/real.h"

#if defined(OW_LANE_F32)
#include "cpu/vector/half.h"
#endif

INLINE int64_t stored_size(ow_dtype dtype) {
    return dtype == LANE_DTYPE ? (int64_t)sizeof(lane) : 2;
}

/* Reads `size` bytes of a `whole`-byte vector. The rest is zero, and its memory is not touched. */
INLINE void read_part(void *vector, size_t whole, const char *from, int64_t size) {
    if ((VECTOR_BYTES < 64 || __builtin_constant_p(size)) && (size_t)size == whole) {
        memcpy(vector, from, whole);
        return;
    }
#if defined(OW_ISA_avx512)
    const __m512i part = _mm512_maskz_loadu_epi16((__mmask32)(OW_BIT(size >> 1) - 1), from);
    memcpy(vector, &part, whole);
#else
#if defined(OW_ISA_avx2)
    if (whole == VECTOR_BYTES) {
        const __m256i mask = _mm256_cmpgt_epi32(_mm256_set1_epi32((int)size),
                                                _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
        const __m256i part = _mm256_maskload_epi32((const int *)from, mask);
        memcpy(vector, &part, whole);
        return;
    }
#endif
    char bytes[VECTOR_BYTES] = {};
    memcpy(bytes, from, (size_t)size);
    memcpy(vector, bytes, whole);
#endif
}

INLINE void write_part(char *to, const void *vector, size_t whole, int64_t size) {
    if ((VECTOR_BYTES < 64 || __builtin_constant_p(size)) && (size_t)size == whole) {
        memcpy(to, vector, whole);
        return;
    }
#if defined(OW_ISA_avx512)
    const uint64_t mask = OW_BIT(size >> 1) - 1;
    if (whole == VECTOR_BYTES)
        _mm512_mask_storeu_epi16(to, (__mmask32)mask, _mm512_loadu_si512(vector));
    else
        _mm256_mask_storeu_epi16(to, (__mmask16)mask, _mm256_loadu_si256(vector));
#else
    char bytes[VECTOR_BYTES];
    memcpy(bytes, vector, whole);
    memcpy(to, bytes, (size_t)size);
#endif
}

/* A whole vector, at an address aligned to its size, without reading the line into the cache. */
INLINE void write_past_cache(char *to, const void *vector, size_t whole) {
#if defined(OW_ISA_avx512)
    if (whole == 64) {
        __m512i all;
        memcpy(&all, vector, sizeof all);
        _mm512_stream_si512((void *)to, all);
        return;
    }
#endif
#if defined(X86)
    if (whole == 32) {
        __m256i all;
        memcpy(&all, vector, sizeof all);
        _mm256_stream_si256((void *)to, all);
    } else {
        __m128i all;
        memcpy(&all, vector, sizeof all);
        _mm_stream_si128((void *)to, all);
    }
#else
    memcpy(to, vector, whole);
#endif
}

INLINE real load_uniform(const char *from) {
    lane x;
    memcpy(&x, from, sizeof x);
    return splat(x);
}

/* The first `count` lanes; the others are zero. */
INLINE real load(ow_dtype dtype, const void *from, int64_t count) {
#if defined(OW_LANE_F32)
    if (dtype != OW_F32) {
        halves narrow;
        read_part(&narrow, sizeof narrow, from, count * 2);
        return dtype == OW_F16 ? widen_f16(narrow) : widen_bf16(narrow);
    }
#endif
    real x;
    read_part(&x, sizeof x, from, count * stored_size(dtype));
    return x;
}

INLINE real load_repeated(ow_dtype dtype, const char *from) {
#if defined(OW_LANE_F32)
    if (dtype != OW_F32) {
        uint16_t element;
        memcpy(&element, from, sizeof element);
        const halves narrow = element + (halves){};
        return dtype == OW_F16 ? widen_f16(narrow) : widen_bf16(narrow);
    }
#endif
    (void)dtype;
    return load_uniform(from);
}

INLINE void write_lanes(char *to, const void *vector, size_t whole, int64_t count,
                        bool past_cache) {
    if (past_cache)
        write_past_cache(to, vector, whole);
    else
        write_part(to, vector, whole, count * (int64_t)(whole / LANES));
}

INLINE void store(ow_dtype dtype, void *to, real x, int64_t count, bool past_cache) {
#if defined(OW_LANE_F32)
    if (dtype != OW_F32) {
        const halves narrow = dtype == OW_F16 ? narrow_f16(x) : narrow_bf16(x);
        write_lanes(to, &narrow, sizeof narrow, count, past_cache);
        return;
    }
#endif
    (void)dtype;
    write_lanes(to, &x, sizeof x, count, past_cache);
}

/* Two whole vectors that lie side by side. One permutation serves both, where bf16 needs one. */
INLINE void load_two(ow_dtype dtype, const char *from, real *first, real *second) {
#if defined(OW_LANE_F32) && defined(OW_ISA_avx512)
    if (dtype == OW_BF16) {
        const __m512i line = _mm512_loadu_si512(from);
        *first = widen_bf16_from(line, 0);
        *second = widen_bf16_from(line, LANES);
        return;
    }
#endif
    *first = load(dtype, from, LANES);
    *second = load(dtype, from + LANES * stored_size(dtype), LANES);
}

INLINE void store_two(ow_dtype dtype, char *to, real first, real second, bool past_cache) {
#if defined(OW_LANE_F32) && defined(OW_ISA_avx512)
    if (dtype == OW_BF16) {
        const __m512i line = narrow_two_bf16(first, second);
        write_lanes(to, &line, sizeof line, LANES, past_cache);
        return;
    }
#endif
    store(dtype, to, first, LANES, past_cache);
    store(dtype, to + LANES * stored_size(dtype), second, LANES, past_cache);
}

INLINE real first_lanes(real x, int64_t count) {
    const real index = BY_LANE((lane)k);
    return where(index < splat(count), x, splat(0));
}

#endif
