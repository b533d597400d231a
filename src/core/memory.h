/* Host memory. A function here that gives nullptr has left a message: return OW_ERROR_MEMORY. */
#ifndef OW_CORE_MEMORY_H
#define OW_CORE_MEMORY_H

#include <opweld/runtime.h>

enum { OW_CACHE_LINE = 64 };

/* Aligned to a cache line. */
void *ow_allocate(size_t size);
void ow_release(void *memory);

/* Page faults cost more than the arithmetic on a large fresh buffer, so ask for fewer of them. */
void ow_advise_huge_pages(void *memory, size_t size);

/* Many allocations that end together. Start from zero. */
typedef struct ow_arena {
    struct ow_arena_block *latest;
    size_t used, size;
} ow_arena;

void *ow_arena_take_raw(ow_arena *arena, size_t count, size_t size);
/* Zeroed. */
void *ow_arena_take(ow_arena *arena, size_t count, size_t size);
void *ow_arena_copy(ow_arena *arena, const void *source, size_t count, size_t size);

void ow_arena_release(ow_arena *arena);

/* Sets `pointer` to `count` zeroed elements, or returns from the function. */
#define OW_TAKE(arena, pointer, count)                                                         \
    do {                                                                                       \
        (pointer) = (typeof(pointer))ow_arena_take(arena, (size_t)(count), sizeof *(pointer)); \
        if (!(pointer))                                                                        \
            return OW_ERROR_MEMORY;                                                            \
    } while (0)

/* The same, with the elements copied from `source`. */
#define OW_COPY(arena, pointer, source, count)                                                     \
    do {                                                                                           \
        (pointer) = (typeof(pointer))ow_arena_copy(arena, (const void *)(source), (size_t)(count), \
                                                   sizeof *(pointer));                             \
        if (!(pointer))                                                                            \
            return OW_ERROR_MEMORY;                                                                \
    } while (0)

#endif
