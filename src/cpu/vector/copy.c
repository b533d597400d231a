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

/* If what follows is still to be written, the stores can be aligned and run on into it. */
INLINE void fill_run(char *to, const char *element, int64_t bytes, int64_t size, bool may_run_on) {
    typedef VECTOR_OF(char, VECTOR_BYTES) pattern;
    const pattern repeated = size == 1   ? PATTERN(uint8_t)
                             : size == 2 ? PATTERN(uint16_t)
                             : size == 4 ? PATTERN(uint32_t)
                                         : PATTERN(uint64_t);
    if (!may_run_on || bytes < 2 * (int64_t)VECTOR_BYTES || (uintptr_t)to % (uintptr_t)size != 0) {
        copy_run(to, (const char *)&repeated, 0, bytes);
        return;
    }
    memcpy(to, &repeated, sizeof repeated);
    to += VECTOR_BYTES - (uintptr_t)to % VECTOR_BYTES;
    for (int64_t at = 0; at < bytes - size; at += VECTOR_BYTES)
        memcpy(to + at, &repeated, sizeof repeated);
}

#if defined(OW_ISA_avx512)
/* Packs short rows by permuting a window of 128 bytes, as many rows at once as fit. This covers
 * narrow slices, small steps and repeated elements. It gives how many rows it did. */
INLINE int64_t pack_rows(char *to, const char *from, axis a, axis b, int64_t size) {
    typedef VECTOR_OF(uint16_t, 32) words;
    const int64_t run = a.extent * size, reach = (a.extent - 1) * a.from + size;
    if (size == 1 || run > 64 || b.to != run || a.from < 0 || b.from <= 0 || reach > 128 ||
        b.extent < 64)
        return 0;
    const int64_t rows = ow_min(64 / (uint32_t)run, (uint32_t)(128 - reach) / (uint64_t)b.from + 1);
    const int64_t window = ((rows - 1) * b.from + reach) / 2;
    words lane = {0};
    UNROLLED
    for (int k = 0; k < 32; k++)
        lane[k] = (uint16_t)k;
    const words row = lane * (uint16_t)(2048 / (uint32_t)run + 1) >> 10; /* exact below 32 */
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
    if (run > 0 && b.extent == 1 && a.from > size) { /* as rows of one element */
        const int64_t done = pack_rows(to, from, (axis){1, size, 0}, a, size);
        to += done * a.to, from += done * a.from, a.extent -= done;
        if (done > 0) {
            copy_elements(to, from, a, b, size);
            return;
        }
    } else if (run > 0) {
        const int64_t done = pack_rows(to, from, a, b, size);
        to += done * b.to, from += done * b.from, b.extent -= done;
    }
    if (run >= 8 && a.from == size) {
        for (int64_t j = 0; j < b.extent; j++)
            copy_run(to + j * b.to, from + j * b.from, 1, run);
    } else if (run >= 8 && a.from == 0) {
        for (int64_t j = 0; j < b.extent; j++)
            fill_run(to + j * b.to, from + j * b.from, run, size, b.to == run && j + 1 < b.extent);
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

/* The axes are sorted by number, and not moved. Moving one would load more at once than was just
 * stored, and such a load waits until the last span's stores have reached memory. */
typedef struct job {
    const ow_box *to, *from;
    const int64_t *extents;
    int64_t size;
    int32_t rank, order[OW_MAX_RANK];
} job;

INLINE axis axis_of(const job *job, int32_t k) {
    if (k >= job->rank)
        return (axis){.extent = 1};
    const int32_t d = job->order[k];
    return (axis){job->extents[d], job->to->strides[d], job->from->strides[d]};
}

static void copy_any_plane(const job *job, char *to, const char *from) {
    const axis a = axis_of(job, 0), b = axis_of(job, 1);
    switch (job->size) {
    case 1: copy_plane(to, from, a, b, 1); break;
    case 2: copy_plane(to, from, a, b, 2); break;
    case 4: copy_plane(to, from, a, b, 4); break;
    default: copy_plane(to, from, a, b, 8); break;
    }
}

// NOLINTNEXTLINE(misc-no-recursion): at most OW_MAX_RANK deep
static void copy_axes(const job *job, char *to, const char *from, int32_t rank) {
    if (rank <= 2) {
        copy_any_plane(job, to, from);
        return;
    }
    const axis outer = axis_of(job, rank - 1);
    for (int64_t k = 0; k < outer.extent; k++)
        copy_axes(job, to + k * outer.to, from + k * outer.from, rank - 1);
}

static void swap(job *job, int32_t a, int32_t b) {
    const int32_t kept = job->order[a];
    job->order[a] = job->order[b];
    job->order[b] = kept;
}

static bool allows_transpose(axis axis, int64_t size) {
    return axis.from == size && axis.extent * size >= BLOCK;
}

void EXPORTED(copy)(const ow_box *to, const ow_box *from, const int64_t *extents, int32_t rank,
                    int64_t size) {
    job job;
    job.to = to, job.from = from, job.extents = extents, job.size = size;
    job.rank = 0;
    for (int32_t d = 0; d < rank; d++) {
        if (extents[d] == 1)
            continue;
        job.order[job.rank++] = d;
        if (ow_abs(to->strides[d]) < ow_abs(axis_of(&job, 0).to))
            swap(&job, 0, job.rank - 1);
    }
    /* The plane's second axis is the longest, unless a long enough one allows a transpose. */
    for (int32_t k = 2; k < job.rank; k++) {
        const axis second = axis_of(&job, 1), other = axis_of(&job, k);
        if (!allows_transpose(second, size) &&
            (other.extent > second.extent || allows_transpose(other, size)))
            swap(&job, 1, k);
    }
    copy_axes(&job, to->data, from->data, job.rank);
}
