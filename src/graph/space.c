#include "graph/space.h"

#include "core/integer.h"

#include <string.h>

static int64_t padded(int64_t size) {
    return ow_round_up(ow_max(size, 1), 256); /* what a GPU likes, and whole cache lines */
}

static void remove_gap(ow_space *space, int32_t index) {
    memmove(&space->gaps[index], &space->gaps[index + 1],
            (size_t)(--space->gap_count - index) * sizeof(ow_gap));
}

int64_t ow_space_take(ow_space *space, int64_t size) {
    enum { MOST_TRIED = 256 }; /* keeps planning linear, at a small cost in space */
    size = padded(size);
    for (int32_t k = 0; k < space->gap_count && k < MOST_TRIED; k++) {
        const ow_gap gap = space->gaps[k];
        if (gap.end - gap.begin < size)
            continue;
        space->gaps[k].begin += size;
        if (gap.end - gap.begin == size)
            remove_gap(space, k);
        return gap.begin;
    }
    space->top += size;
    space->size = ow_max(space->size, space->top);
    return space->top - size;
}

void ow_space_give_back(ow_space *space, int64_t offset, int64_t size) {
    ow_gap freed = {offset, offset + padded(size)};
    int32_t at = 0;
    for (int32_t end = space->gap_count; at < end;) {
        const int32_t middle = (at + end) / 2;
        if (space->gaps[middle].begin < offset)
            at = middle + 1;
        else
            end = middle;
    }
    if (at < space->gap_count && space->gaps[at].begin == freed.end) {
        freed.end = space->gaps[at].end;
        remove_gap(space, at);
    }
    if (at > 0 && space->gaps[at - 1].end == freed.begin) {
        freed.begin = space->gaps[--at].begin;
        remove_gap(space, at);
    }
    if (freed.end == space->top) {
        space->top = freed.begin;
        return;
    }
    memmove(&space->gaps[at + 1], &space->gaps[at],
            (size_t)(space->gap_count++ - at) * sizeof(ow_gap));
    space->gaps[at] = freed;
}
