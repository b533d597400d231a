/* Copies a strided box. Gathers, scatters, broadcasts and transposes all come down to this. */
#include "cpu/vector/target.h"

enum { BLOCK = 16 };
typedef VECTOR_OF(uint8_t, BLOCK) block;

/* One dimension of a copy. */
typedef struct axis {
    int64_t extent, to, from;
} axis;

/* The last piece overlaps the one before it, so that there is no tail. */
INLINE void copy_pieces(char *to, const char *from, int64_t from_step, int64_t bytes,
                        int64_t piece) {
    for (int64_t at = 0; at < bytes - piece; at += piece)
        memcpy(to + at, from + at * from_step, (size_t)piece);
    memcpy(to + bytes - piece, from + (bytes - piece) * from_step, (size_t)piece);
}

/* With a `from_step` of 0, `from` is a pattern to repeat. `bytes` is at least 8. */
INLINE void copy_run(char *to, const char *from, int64_t from_step, int64_t bytes) {
    if (bytes >= VECTOR_BYTES)
        copy_pieces(to, from, from_step, bytes, VECTOR_BYTES);
    else if (bytes >= BLOCK)
        copy_pieces(to, from, from_step, bytes, BLOCK);
    else
        copy_pieces(to, from, from_step, bytes, 8);
}

#define PATTERN(type)                                                         \
    ({                                                                        \
        type value;                                                           \
        memcpy(&value, element, sizeof value);                                \
        (pattern)(value + (VECTOR_OF(type, VECTOR_BYTES / sizeof(type))){0}); \
    })

INLINE void fill_run(char *to, const char *element, int64_t bytes, int64_t size) {
    typedef VECTOR_OF(char, VECTOR_BYTES) pattern;
    const pattern repeated = size == 1   ? PATTERN(uint8_t)
                             : size == 2 ? PATTERN(uint16_t)
                             : size == 4 ? PATTERN(uint32_t)
                                         : PATTERN(uint64_t);
    copy_run(to, (const char *)&repeated, 0, bytes);
}

/* Repeats each of `count` contiguous elements `times` times, a vector of them at once. It gives
 * how many it did. */
INLINE int64_t repeat_each(char *to, const char *from, int64_t count, int64_t times, int64_t size) {
    int64_t done = 0;
#if defined(OW_ISA_avx512) || defined(OW_ISA_avx2)
    enum { LANES = VECTOR_BYTES / 4, MOST_TIMES = 16 };
    typedef VECTOR_OF(int32_t, LANES) words;
    if (size != 4 || times > MOST_TIMES)
        return 0;
    words lanes = {0};
    UNROLLED
    for (int32_t k = 0; k < LANES; k++)
        lanes[k] = k;
    const int32_t reciprocal = (1 << 16) / (int32_t)times + 1; /* exact for indices this small */
    for (; done + LANES <= count; done += LANES) {
        words source, scaled = lanes * reciprocal;
        memcpy(&source, from + done * size, sizeof source);
        for (int64_t k = 0; k < times; k++, scaled += LANES * reciprocal) {
#if defined(OW_ISA_avx512)
            const __m512i repeated =
                _mm512_permutexvar_epi32((__m512i)(scaled >> 16), (__m512i)source);
#else
            const __m256i repeated =
                _mm256_permutevar8x32_epi32((__m256i)source, (__m256i)(scaled >> 16));
#endif
            memcpy(to + (done * times + k * LANES) * size, &repeated, sizeof repeated);
        }
    }
#else
    (void)to, (void)from, (void)count, (void)times, (void)size;
#endif
    return done;
}

/* Byte `k` of the result of interleaving one half of each of two blocks. */
#define MIXED(k) (half * 8 + (k) / (2 * size) * size + (k) % size + (k) / size % 2 * BLOCK)

INLINE block interleave(block a, block b, int64_t half, int64_t size) {
    block mixed = {0};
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
    enum { ROWS_AHEAD = 32 };
    const bool by_lines = VECTOR_BYTES == 64 && size == 4 && a.extent >= 16 && b.extent >= 16;
    const int64_t side = by_lines ? 16 : BLOCK / size;
    for (int64_t next_i = 0; next_i < a.extent; next_i += side) {
        const int64_t i = ow_min(next_i, a.extent - side);
        /* No hardware prefetcher follows so many short runs. */
        for (int64_t row = i + ROWS_AHEAD; row < ow_min(i + ROWS_AHEAD + side, a.extent); row++)
            for (int64_t at = 0; at < b.extent * size + 60; at += 64)
                ow_prefetch(from + row * a.from, at);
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

INLINE void copy_elements(char *to, const char *from, axis inner, axis outer, int64_t size) {
    for (int64_t j = 0; j < outer.extent; j++) {
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < inner.extent; i++) memcpy(
            to + i * inner.to + j * outer.to, from + i * inner.from + j * outer.from, (size_t)size);
    }
}

/* With a constant step, the compiler turns this into loads and shuffles. */
INLINE void gather_by_step(char *restrict to, const char *restrict from, axis a, axis b,
                           int64_t step, int64_t size) {
#define GATHER(type)                                                 \
    for (int64_t i = 0; i < a.extent; i++) {                         \
        typedef type element __attribute__((aligned(1), may_alias)); \
        ((element *)to)[i] = ((const element *)from)[i * step];      \
    }
    for (int64_t j = 0; j < b.extent; j++, to += b.to, from += b.from) {
        if (size == 2)
            GATHER(uint16_t)
        else
            GATHER(uint32_t)
    }
}

INLINE void copy_plane(char *to, const char *from, axis a, axis b, int64_t size) {
    const int64_t run = a.to == size ? a.extent * size : 0;
    if (run >= 8 && a.from == size) {
        for (int64_t j = 0; j < b.extent; j++)
            copy_run(to + j * b.to, from + j * b.from, 1, run);
    } else if (run >= 8 && a.from == 0) {
        const bool packed = b.from == size && b.to == run;
        for (int64_t j = packed ? repeat_each(to, from, b.extent, a.extent, size) : 0; j < b.extent;
             j++)
            fill_run(to + j * b.to, from + j * b.from, run, size);
    } else if (run >= BLOCK && b.from == size && b.extent * size >= BLOCK) {
        transpose(to, from, a, b, size);
    } else if (run >= 128 && (size == 2 || size == 4) && a.from == 2 * size) {
        gather_by_step(to, from, a, b, 2, size);
    } else if (run >= 128 && (size == 2 || size == 4) && a.from == -size) {
        gather_by_step(to, from, a, b, -1, size);
    } else {
        copy_elements(to, from, a.extent >= b.extent ? a : b, a.extent >= b.extent ? b : a, size);
    }
}

static void copy_any_plane(char *to, const char *from, const axis *first, const axis *second,
                           int64_t size) {
    const axis a = *first, b = *second;
    switch (size) {
    case 1: copy_plane(to, from, a, b, 1); break;
    case 2: copy_plane(to, from, a, b, 2); break;
    case 4: copy_plane(to, from, a, b, 4); break;
    default: copy_plane(to, from, a, b, 8); break;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): at most OW_MAX_RANK deep
static void copy_axes(char *to, const char *from, const axis *axes, int32_t rank, int64_t size) {
    if (rank <= 2) {
        copy_any_plane(to, from, &axes[0], &axes[1], size);
        return;
    }
    const axis outer = axes[rank - 1];
    for (int64_t k = 0; k < outer.extent; k++)
        copy_axes(to + k * outer.to, from + k * outer.from, axes, rank - 1, size);
}

static void swap(axis *a, axis *b) {
    const axis kept = *a;
    *a = *b;
    *b = kept;
}

void EXPORTED(copy)(const ow_box *to, const ow_box *from, const int64_t *extents, int32_t rank,
                    int64_t size) {
    axis axes[OW_MAX_RANK];
    axes[0] = axes[1] = (axis){.extent = 1};
    int32_t count = 0;
    for (int32_t d = 0; d < rank; d++) {
        if (extents[d] == 1)
            continue;
        axes[count].extent = extents[d];
        axes[count].to = to->strides[d];
        axes[count].from = from->strides[d];
        if (count > 0 && ow_abs(to->strides[d]) < ow_abs(axes[0].to))
            swap(&axes[0], &axes[count]);
        count++;
    }
    /* The plane's second axis is the longest, unless a long enough one allows a transpose. */
    for (int32_t d = 2; d < count; d++) {
        const bool transposes = axes[1].from == size && axes[1].extent * size >= BLOCK;
        if (!transposes && (axes[d].extent > axes[1].extent ||
                            (axes[d].from == size && axes[d].extent * size >= BLOCK)))
            swap(&axes[1], &axes[d]);
    }
    copy_axes(to->data, from->data, axes, count, size);
}
