/* Hands out offsets in a workspace that does not exist yet. The lowest gap that fits is used, so a
 * chain that repeats keeps to the same, cached, addresses. */
#ifndef OW_GRAPH_SPACE_H
#define OW_GRAPH_SPACE_H

#include <stdint.h>

typedef struct ow_gap {
    int64_t begin, end;
} ow_gap;

typedef struct ow_space {
    ow_gap *gaps; /* in order; the caller gives room for one for each block */
    int32_t gap_count;
    int64_t top;  /* all from here on is free */
    int64_t size; /* the highest that `top` has been */
} ow_space;

int64_t ow_space_take(ow_space *space, int64_t size);
void ow_space_give_back(ow_space *space, int64_t offset, int64_t size);

#endif
