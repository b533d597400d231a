#include "ops/rules.h"

enum { AXIS, NUM_AXES };

/* The dimensions of x that the new extents replace. */
static ow_status find_span(int32_t rank, const ow_attr *attrs, int32_t *begin, int32_t *end) {
    const int64_t axis = attrs[AXIS].integer, count = attrs[NUM_AXES].integer;
    const int64_t first = axis < 0 ? axis + rank + 1 : axis;
    if (first < 0 || first > rank || count < -1 || count > rank - first)
        return ow_fail(OW_ERROR_ATTRIBUTE,
                       "attributes 'axis' (%" PRId64 ") and 'num_axes' (%" PRId64
                       ") must pick a span of input 'x', which has rank %d",
                       axis, count, rank);
    *begin = (int32_t)first;
    *end = count == -1 ? rank : (int32_t)(first + count);
    return OW_OK;
}

/* Works out the one extent that may be -1, so that `extents` holds as much as `replaced`. */
static ow_status fit_extents(const ow_shape *replaced, ow_shape *extents) {
    ow_shape given = *extents;
    int32_t open = -1;
    for (int32_t d = 0; d < given.rank && open < 0; d++)
        if (given.dims[d] == OW_UNKNOWN_EXTENT)
            given.dims[open = d] = 1;
    const int64_t wanted = ow_shape_count(replaced), held = ow_shape_count(&given);
    if (held < 0)
        return ow_fail(OW_ERROR_SHAPE,
                       "input 'shape' is %s; only one extent may be negative, as -1, "
                       "and the limit is 2^59 elements",
                       ow_shape_text(extents).text);
    if (wanted < 0)
        return OW_OK;
    if (open < 0 ? held != wanted : held == 0 || wanted % held != 0)
        return ow_fail(OW_ERROR_SHAPE,
                       "input 'shape' is %s, which cannot hold the %" PRId64
                       " elements of %s in input 'x'",
                       ow_shape_text(extents).text, wanted, ow_shape_text(replaced).text);
    if (open >= 0)
        extents->dims[open] = wanted / held;
    return OW_OK;
}

static void append(ow_shape *shape, const int64_t *dims, int32_t begin, int32_t end) {
    for (int32_t d = begin; d < end; d++)
        shape->dims[shape->rank++] = dims ? dims[d] : OW_UNKNOWN_EXTENT;
}

static ow_status reshaped(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                          ow_tensor *outputs) {
    const ow_shape *x = &inputs[0].shape;
    ow_shape *y = &outputs[0].shape;
    ow_int_list list = {};
    OW_TRY(ow_read_int_list(op, inputs, 1, &list));
    const bool replaces_all = attrs[AXIS].integer == 0 && attrs[NUM_AXES].integer == -1;
    y->rank = OW_UNKNOWN_RANK;
    if (list.count < 0 || (x->rank == OW_UNKNOWN_RANK && !replaces_all))
        return OW_OK;

    const int32_t rank = (int32_t)ow_max(x->rank, 0);
    int32_t begin = 0, end = 0;
    OW_TRY(find_span(rank, attrs, &begin, &end));
    if (rank - (end - begin) + list.count > OW_MAX_RANK)
        return ow_fail(OW_ERROR_LIMIT, "output 'y' would be above the limit of rank %d",
                       OW_MAX_RANK);
    ow_shape replaced = {.rank = x->rank - rank}, extents = {};
    append(&replaced, x->dims, begin, end);
    append(&extents, list.known ? list.values : nullptr, 0, list.count);
    if (list.known)
        OW_TRY(fit_extents(&replaced, &extents));
    y->rank = 0;
    append(y, x->dims, 0, begin);
    append(y, extents.dims, 0, extents.rank);
    append(y, x->dims, end, rank);
    return ow_shape_validate(y);
}

static const ow_op ops[] = {
    {
        .name = "Reshape",
        .summary =
            "A copy of x in which `shape` replaces num_axes dimensions from axis on (-1: all "
            "the rest). One extent may be -1.",
        OW_INPUTS({"x", OW_ANY_TENSOR}, {"shape", OW_INDICES, .own_dtype = true, .by_value = true}),
        OW_OUTPUTS({"y"}),
        OW_ATTRS(OW_INT_ATTR("axis", 0), OW_INT_ATTR("num_axes", -1)),
        .shape_rule = reshaped,
        .dtype_rule = ow_rule_follow,
        OW_RECIPE(.kind = OW_RESHAPE, .reads = OW_BIT(0)),
    },
};
OW_FAMILY(reshape, ops);
