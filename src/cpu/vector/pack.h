/* Gathers short rows with permutations, where the instruction set has them. */
#ifndef OW_CPU_VECTOR_PACK_H
#define OW_CPU_VECTOR_PACK_H

#include "cpu/vector/axis.h"

#if defined(OW_ISA_avx512)
/* Packs short rows by permuting a window of 128 bytes, as many rows at once as fit. This covers
 * narrow slices, small steps and repeated elements. It gives how many rows it did. */
INLINE int64_t pack_rows(char *to, const char *from, axis a, axis b, int64_t size) {
    typedef VECTOR_OF(uint16_t, 32) words;
    const int64_t run = a.extent * size, reach = (a.extent - 1) * a.from + size;
    if (size == 1 || run > 64 || b.to != run || a.from < 0 || b.from <= 0 || reach > 128 ||
        b.extent < 64)
        return 0;
    const int64_t rows = ow_min(64 / run, (128 - reach) / b.from + 1);
    const int64_t window = ((rows - 1) * b.from + reach) / 2;
    words lane = {};
    UNROLLED
    for (int k = 0; k < 32; k++)
        lane[k] = (uint16_t)k;
    const words row = lane * (uint16_t)(2048 / run + 1) >> 10; /* exact below 32 */
    const words word = lane - row * (uint16_t)(run / 2);
    const uint16_t in_element = (uint16_t)ow_max(size / 2, 1);
    const words indices = row * (uint16_t)(b.from / 2) +
                          word / in_element * (uint16_t)(a.from / 2) + word % in_element;
    const uint64_t read = UINT64_MAX >> (64 - window);
    const __mmask32 written = (__mmask32)(OW_BIT(rows * run / 2) - 1);
    int64_t done = 0;
    for (; done + rows <= b.extent; done += rows, to += rows * run, from += rows * b.from) {
        prefetch_after(from);
        __m512i high = _mm512_setzero_si512();
        if (window > 32) {
            prefetch_after(from + 64);
            high = _mm512_maskz_loadu_epi16((__mmask32)(read >> 32), from + 64);
        }
        const __m512i low = _mm512_maskz_loadu_epi16((__mmask32)read, from);
        _mm512_mask_storeu_epi16(to, written,
                                 _mm512_permutex2var_epi16(low, (__m512i)indices, high));
    }
    return done;
}
#elif defined(OW_ISA_avx2)
/* Packs rows that each repeat one of some contiguous words. It gives how many it did. */
INLINE int64_t pack_rows(char *to, const char *from, axis a, axis b, int64_t size) {
    enum { LANES = VECTOR_BYTES / 4, MOST_TIMES = 16 };
    typedef VECTOR_OF(int32_t, LANES) words;
    const int64_t times = a.extent;
    if (size != 4 || a.from != 0 || times > MOST_TIMES || b.from != size || b.to != times * size)
        return 0;
    const words lanes = {0, 1, 2, 3, 4, 5, 6, 7};
    const int32_t reciprocal = (1 << 16) / (int32_t)times + 1; /* exact for indices this small */
    int64_t done = 0;
    for (; done + LANES <= b.extent; done += LANES) {
        words source, scaled = lanes * reciprocal;
        memcpy(&source, from + done * size, sizeof source);
        for (int64_t k = 0; k < times; k++, scaled += LANES * reciprocal) {
            const __m256i repeated =
                _mm256_permutevar8x32_epi32((__m256i)source, (__m256i)(scaled >> 16));
            memcpy(to + (done * times + k * LANES) * size, &repeated, sizeof repeated);
        }
    }
    return done;
}
#else
#define pack_rows(...) 0
#endif

#endif
