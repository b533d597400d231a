#ifndef OW_CORE_SHAPE_H
#define OW_CORE_SHAPE_H

#include "core/error.h"

#include <opweld/tensor.h>

/* Leaves room to turn any count or offset into bytes. */
#define OW_MAX_COUNT ((int64_t)1 << 59)

/* ow_shape_count, for a shape that is known and has been validated. */
static inline int64_t ow_count(const ow_shape *shape) {
    int64_t count = 1;
    for (int32_t d = 0; d < shape->rank; d++)
        count *= shape->dims[d];
    return count;
}

static inline void ow_shape_copy(ow_shape *to, const ow_shape *from) {
    to->rank = from->rank;
    for (int32_t d = 0; d < from->rank; d++)
        to->dims[d] = from->dims[d];
}

static inline bool ow_shape_equal(const ow_shape *a, const ow_shape *b) {
    for (int32_t d = 0; d < a->rank && d < b->rank; d++)
        if (a->dims[d] != b->dims[d])
            return false;
    return a->rank == b->rank;
}

/* The extent `back` places from the last, and 1 before the first, as broadcasting sees it. */
static inline int64_t ow_extent_from_end(const ow_shape *shape, int32_t back) {
    return back < shape->rank ? shape->dims[shape->rank - 1 - back] : 1;
}

ow_status ow_shape_validate(const ow_shape *shape);
bool ow_shape_is_known(const ow_shape *shape);
/* Whether the two may be equal, leading ones aside. */
bool ow_shape_alike(const ow_shape *a, const ow_shape *b);
/* Fills in what `shape` leaves unknown from `other`. False if the two cannot be equal. */
bool ow_shape_refine(ow_shape *shape, const ow_shape *other);
/* Widens `shape` to take in `other`; both ranks are known. False if they do not broadcast. */
bool ow_shape_broadcast(ow_shape *shape, const ow_shape *other);
/* Such as "[-1, 80]". */
ow_text ow_shape_text(const ow_shape *shape);

#endif
