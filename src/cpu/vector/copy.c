/* Copies a strided box. Gathers, scatters, broadcasts and transposes all come down to this. */
#include "cpu/vector/pack.h"
#include "cpu/vector/transpose.h"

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

#define PATTERN(type)                                                        \
    ({                                                                       \
        type value;                                                          \
        memcpy(&value, element, sizeof value);                               \
        (pattern)(value + (VECTOR_OF(type, VECTOR_BYTES / sizeof(type))){}); \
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
