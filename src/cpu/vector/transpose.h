/* Transposes a plane in blocks. */
#ifndef OW_CPU_VECTOR_TRANSPOSE_H
#define OW_CPU_VECTOR_TRANSPOSE_H

#include "cpu/vector/axis.h"

/* Byte `k` of the result of interleaving one half of each of two blocks. */
#define MIXED(k) (half * 8 + (k) / (2 * size) * size + (k) % size + (k) / size % 2 * BLOCK)

INLINE block interleave(block a, block b, int64_t half, int64_t size) {
    block mixed = {};
    UNROLLED
    for (int64_t k = 0; k < BLOCK; k++)
        mixed[k] = (uint8_t)MIXED(k);
#if defined(__clang__)
    UNROLLED
    for (int64_t k = 0; k < BLOCK; k++)
        mixed[k] = MIXED(k) < BLOCK ? a[MIXED(k)] : b[MIXED(k) - BLOCK];
    return mixed;
#else
    return __builtin_shuffle(a, b, mixed);
#endif
}

/* Interleaving the first half of the rows with the second, log n times, transposes n rows. */
INLINE void transpose_block(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                            int64_t size) {
    const int64_t side = BLOCK / size;
    block rows[BLOCK], mixed[BLOCK];
    UNROLLED
    for (int64_t k = 0; k < side; k++)
        memcpy(&rows[k], from + k * from_stride, BLOCK);
    UNROLLED
    for (int round = __builtin_ctzll((uint64_t)side); round > 0; round--) {
        UNROLLED
        for (int64_t k = 0; k < side; k++)
            mixed[k] = interleave(rows[k / 2], rows[(k + side) / 2], k % 2, size);
        UNROLLED
        for (int64_t k = 0; k < side; k++)
            rows[k] = mixed[k];
    }
    UNROLLED
    for (int64_t k = 0; k < side; k++)
        memcpy(to + k * to_stride, &rows[k], BLOCK);
}

#if defined(OW_ISA_avx512)
/* The same for 16 rows of 16 words: a cache line each. */
INLINE void transpose_lines(char *to, int64_t to_stride, const char *from, int64_t from_stride) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_add_epi32(low, _mm512_set1_epi32(8));
    __m512i rows[16], mixed[16];
    UNROLLED
    for (int64_t k = 0; k < 16; k++)
        rows[k] = _mm512_loadu_si512(from + k * from_stride);
    UNROLLED
    for (int round = 0; round < 4; round++) {
        UNROLLED
        for (int k = 0; k < 16; k++)
            mixed[k] = _mm512_permutex2var_epi32(rows[k / 2], k % 2 ? high : low, rows[k / 2 + 8]);
        UNROLLED
        for (int k = 0; k < 16; k++)
            rows[k] = mixed[k];
    }
    UNROLLED
    for (int64_t k = 0; k < 16; k++)
        _mm512_storeu_si512(to + k * to_stride, rows[k]);
}
#endif

/* `a` is contiguous in the result and `b` in the source. Blocks at the edges overlap. */
INLINE void transpose(char *to, const char *from, axis a, axis b, int64_t size) {
    enum { ROWS_AHEAD = 32, FEW_ROWS = 128 };
    const bool by_lines = VECTOR_BYTES == 64 && size == 4 && a.extent >= 16 && b.extent >= 16;
    const int64_t side = by_lines ? 16 : BLOCK / size;
    for (int64_t next_i = 0; next_i < a.extent; next_i += side) {
        const int64_t i = ow_min(next_i, a.extent - side);
        /* No hardware prefetcher follows so many short runs. After a few rows, the next panel
         * usually has the same ones. */
        for (int64_t row = i + ROWS_AHEAD; row < i + ROWS_AHEAD + side; row++) {
            const bool wraps = row >= a.extent && a.extent <= FEW_ROWS;
            const int64_t start =
                wraps ? (row - a.extent) * a.from + b.extent * size : row * a.from;
            for (int64_t at = 0; at < b.extent * size + 60; at += 64)
                ow_prefetch(from, start + at);
        }
        for (int64_t next_j = 0; next_j < b.extent; next_j += side) {
            const int64_t j = ow_min(next_j, b.extent - side);
#if defined(OW_ISA_avx512)
            if (by_lines) {
                transpose_lines(to + i * size + j * b.to, b.to, from + i * a.from + j * size,
                                a.from);
                continue;
            }
#endif
            transpose_block(to + i * size + j * b.to, b.to, from + i * a.from + j * size, a.from,
                            size);
        }
    }
}

#endif
