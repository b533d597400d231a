#include "core/shape.h"

#include "core/integer.h"

#include <stdckdint.h>

/* Zeros do not excuse the other extents, since strides are still made from those. */
static bool is_within_limit(const ow_shape *shape) {
    int64_t product = 1;
    for (int32_t d = 0; d < shape->rank; d++)
        if (ckd_mul(&product, product, ow_max(shape->dims[d], 1)))
            return false;
    return product <= OW_MAX_COUNT;
}

int64_t ow_shape_count(const ow_shape *shape) {
    const bool countable =
        shape && shape->rank <= OW_MAX_RANK && ow_shape_is_known(shape) && is_within_limit(shape);
    return countable ? ow_count(shape) : -1;
}

ow_status ow_shape_validate(const ow_shape *shape) {
    if (shape->rank > OW_MAX_RANK)
        return ow_fail(OW_ERROR_LIMIT, "rank %d is above the limit of %d", shape->rank,
                       OW_MAX_RANK);
    if (shape->rank < 0 && shape->rank != OW_UNKNOWN_RANK)
        return ow_fail(OW_ERROR_SHAPE, "rank %d is not valid; unknown rank is -2", shape->rank);
    for (int32_t d = 0; d < shape->rank; d++)
        if (shape->dims[d] < OW_UNKNOWN_EXTENT)
            return ow_fail(OW_ERROR_SHAPE, "shape %s is not valid; an unknown extent is -1",
                           ow_shape_text(shape).text);
    if (!is_within_limit(shape))
        return ow_fail(OW_ERROR_LIMIT, "shape %s is above the limit of 2^59 elements",
                       ow_shape_text(shape).text);
    return OW_OK;
}

bool ow_shape_is_known(const ow_shape *shape) {
    for (int32_t d = 0; d < shape->rank; d++)
        if (shape->dims[d] < 0)
            return false;
    return shape->rank >= 0;
}

static bool may_be_equal(int64_t a, int64_t b) {
    return a == b || a == OW_UNKNOWN_EXTENT || b == OW_UNKNOWN_EXTENT;
}

bool ow_shape_alike(const ow_shape *a, const ow_shape *b) {
    if (a->rank == OW_UNKNOWN_RANK || b->rank == OW_UNKNOWN_RANK)
        return true;
    for (int32_t back = 0; back < a->rank || back < b->rank; back++)
        if (!may_be_equal(ow_extent_from_end(a, back), ow_extent_from_end(b, back)))
            return false;
    return true;
}

bool ow_shape_refine(ow_shape *shape, const ow_shape *other) {
    if (other->rank == OW_UNKNOWN_RANK)
        return true;
    if (shape->rank == OW_UNKNOWN_RANK)
        ow_shape_copy(shape, other);
    if (shape->rank != other->rank || !ow_shape_alike(shape, other))
        return false;
    for (int32_t d = 0; d < shape->rank; d++)
        shape->dims[d] = ow_max(shape->dims[d], other->dims[d]);
    return true;
}

bool ow_shape_broadcast(ow_shape *shape, const ow_shape *other) {
    const int32_t rank = (int32_t)ow_max(shape->rank, other->rank);
    /* From the end, so that each extent is read before it moves. */
    for (int32_t back = 0; back < rank; back++) {
        const int64_t a = ow_extent_from_end(shape, back), b = ow_extent_from_end(other, back);
        if (a != 1 && b != 1 && !may_be_equal(a, b))
            return false;
        shape->dims[rank - 1 - back] = a == 1 ? b : b == 1 ? a : ow_max(a, b);
    }
    shape->rank = rank;
    return true;
}

ow_text ow_shape_text(const ow_shape *shape) {
    if (shape->rank == OW_UNKNOWN_RANK)
        return (ow_text){"[-2]"};
    ow_text text = {"["};
    for (int32_t d = 0; d < shape->rank; d++)
        ow_text_append(&text, "%s%" PRId64, d ? ", " : "", shape->dims[d]);
    ow_text_append(&text, "]");
    return text;
}
