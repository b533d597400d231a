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

INLINE void fill_run(char *to, const char *element, int64_t bytes, int64_t size) {
    uint64_t word = 0;
    memcpy(&word, element, (size_t)size);
    word *= size == 8 ? 1 : UINT64_MAX / (OW_BIT(8 * size % 64) - 1);
    const VECTOR_OF(uint64_t, VECTOR_BYTES / 8) pattern =
        word + (VECTOR_OF(uint64_t, VECTOR_BYTES / 8)){0};
    copy_run(to, (const char *)&pattern, 0, bytes);
}

/* Byte `k` of the result of interleaving one half of each of two blocks. */
#define MIXED(k) (half * 8 + (k) / (2 * size) * size + (k) % size + (k) / size % 2 * BLOCK)

INLINE block interleave(block a, block b, int64_t half, int64_t size) {
    block mixed = {0};
    UNROLLED for (int64_t k = 0; k < BLOCK; k++) mixed[k] = (uint8_t)MIXED(k);
#if defined(__clang__)
    UNROLLED for (int64_t k = 0; k < BLOCK; k++) mixed[k] =
        MIXED(k) < BLOCK ? a[MIXED(k)] : b[MIXED(k) - BLOCK];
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
    UNROLLED for (int64_t k = 0; k < side; k++) memcpy(&rows[k], from + k * from_stride, BLOCK);
    UNROLLED for (int round = __builtin_ctzll((uint64_t)side); round > 0; round--) {
        UNROLLED for (int64_t k = 0; k < side; k++) mixed[k] =
            interleave(rows[k / 2], rows[(k + side) / 2], k % 2, size);
        UNROLLED for (int64_t k = 0; k < side; k++) rows[k] = mixed[k];
    }
    UNROLLED for (int64_t k = 0; k < side; k++) memcpy(to + k * to_stride, &rows[k], BLOCK);
}

/* `a` is contiguous in the result and `b` in the source. Blocks at the edges overlap. */
INLINE void transpose(char *to, const char *from, axis a, axis b, int64_t size) {
    enum { ROWS_AHEAD = 16 };
    const int64_t side = BLOCK / size;
    for (int64_t next_i = 0; next_i < a.extent; next_i += side) {
        const int64_t i = ow_min(next_i, a.extent - side);
        /* No hardware prefetcher follows so many short runs. */
        for (int64_t row = i + ROWS_AHEAD; row < ow_min(i + ROWS_AHEAD + side, a.extent); row++)
            for (int64_t at = 0; at < b.extent * size; at += 64)
                __builtin_prefetch(from + row * a.from + at);
        for (int64_t next_j = 0; next_j < b.extent; next_j += side) {
            const int64_t j = ow_min(next_j, b.extent - side);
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

INLINE void copy_plane(char *to, const char *from, axis a, axis b, int64_t size) {
    const int64_t run = a.to == size ? a.extent * size : 0;
    if (run >= 8 && a.from == size) {
        for (int64_t j = 0; j < b.extent; j++)
            copy_run(to + j * b.to, from + j * b.from, 1, run);
    } else if (run >= 8 && a.from == 0) {
        for (int64_t j = 0; j < b.extent; j++)
            fill_run(to + j * b.to, from + j * b.from, run, size);
    } else if (run >= BLOCK && b.from == size && b.extent * size >= BLOCK) {
        transpose(to, from, a, b, size);
    } else {
        copy_elements(to, from, a.extent >= b.extent ? a : b, a.extent >= b.extent ? b : a, size);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): at most OW_MAX_RANK deep
static void copy_axes(char *to, const char *from, const axis *axes, int32_t rank, int64_t size) {
    if (rank > 2) {
        const axis outer = axes[rank - 1];
        for (int64_t k = 0; k < outer.extent; k++)
            copy_axes(to + k * outer.to, from + k * outer.from, axes, rank - 1, size);
        return;
    }
    switch (size) {
    case 1: copy_plane(to, from, axes[0], axes[1], 1); break;
    case 2: copy_plane(to, from, axes[0], axes[1], 2); break;
    case 4: copy_plane(to, from, axes[0], axes[1], 4); break;
    default: copy_plane(to, from, axes[0], axes[1], 8); break;
    }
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
        axes[count] = (axis){extents[d], to->strides[d], from->strides[d]};
        if (ow_abs(axes[count].to) < ow_abs(axes[0].to))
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
