#include "core/memory.h"

#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

static ow_host_allocator host = {malloc, free};

void ow_set_host_allocator(const ow_host_allocator *allocator) {
    const bool whole = allocator && allocator->allocate && allocator->release;
    host = whole ? *allocator : (ow_host_allocator){malloc, free};
}

void *ow_allocate(size_t size) {
    unsigned char *start = size < PTRDIFF_MAX / 2 ? host.allocate(size + OW_CACHE_LINE) : nullptr;
    if (!start) {
        ow_fail(OW_ERROR_MEMORY, "out of memory: could not allocate %zu bytes", size);
        return nullptr;
    }
    const size_t padding = OW_CACHE_LINE - (uintptr_t)start % OW_CACHE_LINE;
    start[padding - 1] = (unsigned char)padding;
    ow_advise_huge_pages(start, size);
    return start + padding;
}

void ow_release(void *memory) {
    unsigned char *aligned = memory;
    if (aligned)
        host.release(aligned - aligned[-1]);
}

void ow_advise_huge_pages(void *memory, size_t size) {
#ifdef MADV_HUGEPAGE
    const size_t huge_page = (size_t)2 << 20;
    if (size < 2 * huge_page)
        return;
    const size_t skipped = -(uintptr_t)memory % huge_page;
    (void)madvise((char *)memory + skipped, (size - skipped) & -huge_page, MADV_HUGEPAGE);
#else
    (void)memory, (void)size;
#endif
}

struct ow_arena_block {
    struct ow_arena_block *previous;
    max_align_t data[];
};

void *ow_arena_take_raw(ow_arena *arena, size_t count, size_t size) {
    enum { FIRST_BLOCK = 4096, LARGEST_STEP = 1 << 20 };
    size_t bytes = 0;
    if (ckd_mul(&bytes, count, size) || bytes > PTRDIFF_MAX / 2) {
        ow_fail(OW_ERROR_MEMORY, "out of memory: %zu items of %zu bytes", count, size);
        return nullptr;
    }
    bytes += -bytes % alignof(max_align_t);
    if (!arena->latest || bytes > arena->size - arena->used) {
        const size_t step =
            arena->size < LARGEST_STEP ? 2 * arena->size + FIRST_BLOCK : LARGEST_STEP;
        const size_t block_size = bytes > step ? bytes : step;
        struct ow_arena_block *block = ow_allocate(sizeof *block + block_size);
        if (!block)
            return nullptr;
        block->previous = arena->latest;
        *arena = (ow_arena){.latest = block, .size = block_size};
    }
    arena->used += bytes;
    return (char *)arena->latest->data + arena->used - bytes;
}

void *ow_arena_take(ow_arena *arena, size_t count, size_t size) {
    void *memory = ow_arena_take_raw(arena, count, size);
    return memory ? memset(memory, 0, count * size) : nullptr;
}

void *ow_arena_copy(ow_arena *arena, const void *source, size_t count, size_t size) {
    void *memory = ow_arena_take_raw(arena, count, size);
    return memory && count ? memcpy(memory, source, count * size) : memory;
}

void ow_arena_release(ow_arena *arena) {
    for (struct ow_arena_block *block = arena->latest, *previous; block; block = previous) {
        previous = block->previous;
        ow_release(block);
    }
    *arena = (ow_arena){};
}
