/* Sums and means over axes, which are an input in some operators and an attribute in others. */
#include "ops/rules.h"

typedef struct request {
    const char *axes_name;
    ow_int_list axes;
    bool keep_dims, empty_means_none;
} request;

static ow_status read_request(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                              request *request) {
    const bool axes_are_input = op->input_count == 2;
    const int32_t keep_dims = axes_are_input ? 0 : 1, noop = keep_dims + 1;
    request->keep_dims = attrs[keep_dims].integer != 0;
    request->empty_means_none = noop < op->attr_count ? attrs[noop].integer != 0 : axes_are_input;
    request->axes_name = axes_are_input ? op->inputs[1].name : attrs[0].name;
    if (axes_are_input)
        return ow_read_int_list(op, inputs, 1, &request->axes);
    if (attrs[0].integer > OW_MAX_RANK)
        return ow_fail(OW_ERROR_ATTRIBUTE, "attribute '%s' lists more than %d axes", attrs[0].name,
                       OW_MAX_RANK);
    request->axes = (ow_int_list){.count = (int32_t)attrs[0].integer, .known = true};
    for (int32_t k = 0; k < request->axes.count; k++)
        request->axes.values[k] = attrs[0].integers[k];
    return OW_OK;
}

static ow_status find_axes(const request *request, int32_t rank, uint32_t *axes) {
    *axes = request->axes.count == 0 && !request->empty_means_none ? OW_ALL_AXES : 0;
    for (int32_t k = 0; k < request->axes.count; k++) {
        const int64_t axis = request->axes.values[k];
        if (axis < -rank || axis >= rank)
            return ow_fail(OW_ERROR_SHAPE, "'%s' holds %" PRId64 ", but input 'x' has rank %d",
                           request->axes_name, axis, rank);
        *axes |= 1U << (axis < 0 ? -1 - axis : rank - 1 - axis);
    }
    return OW_OK;
}

static ow_status reduced_shape(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                               ow_tensor *outputs) {
    request request = {};
    OW_TRY(read_request(op, inputs, attrs, &request));
    const ow_shape *x = &inputs[0].shape;
    ow_shape *y = &outputs[0].shape;
    if (!request.axes.known || x->rank == OW_UNKNOWN_RANK) {
        const bool reduces_all = request.axes.count == 0 && !request.empty_means_none;
        y->rank = request.keep_dims ? x->rank : reduces_all ? 0 : OW_UNKNOWN_RANK;
        for (int32_t d = 0; d < y->rank; d++)
            y->dims[d] = x->dims[d] == 1 ? 1 : OW_UNKNOWN_EXTENT;
        return OW_OK;
    }
    uint32_t axes = 0;
    OW_TRY(find_axes(&request, x->rank, &axes));
    y->rank = 0;
    for (int32_t d = 0; d < x->rank; d++) {
        const bool reduced = ow_has_bit(axes, x->rank - 1 - d);
        if (!reduced || request.keep_dims)
            y->dims[y->rank++] = reduced ? 1 : x->dims[d];
    }
    return OW_OK;
}

static ow_reduction reduction_of(ow_store_kind kind, const ow_op *op, const ow_tensor *inputs,
                                 const ow_attr *attrs) {
    request request = {};
    uint32_t axes = 0;
    if (read_request(op, inputs, attrs, &request) == OW_OK)
        (void)find_axes(&request, inputs[0].shape.rank, &axes);
    return (ow_reduction){axes ? kind : OW_STORE, axes};
}

static ow_reduction sum(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs) {
    return reduction_of(OW_SUM, op, inputs, attrs);
}

static ow_reduction mean(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs) {
    return reduction_of(OW_MEAN, op, inputs, attrs);
}

static ow_reduction squares(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs) {
    return reduction_of(OW_SUM_OF_SQUARES, op, inputs, attrs);
}

#define SUMMABLE (OW_FLOATS | OW_DTYPE_BIT(OW_I32))
#define AXES_INPUT {"axes", OW_INDICES, .own_dtype = true, .by_value = true}
#define KEEP_DIMS OW_BOOL_ATTR("keep_dims", false)
#define REDUCES_BY(how)                                                           \
    OW_OUTPUTS({"y"}), .shape_rule = reduced_shape, .dtype_rule = ow_rule_follow, \
        OW_RECIPE(.reads = OW_BIT(0), .reduction = (how))

static const ow_op ops[] = {
    {
        .name = "ReduceSum",
        .summary = "The sum over the axes. With no axes it is x.",
        OW_INPUTS({"x", SUMMABLE}, AXES_INPUT),
        OW_ATTRS(KEEP_DIMS),
        REDUCES_BY(sum),
    },
    {
        .name = "ReduceSumD",
        .summary = "The sum over the axes. With no axes it is the sum of all.",
        OW_INPUTS({"x", SUMMABLE}),
        OW_ATTRS(OW_REQUIRED_ATTR("axes", OW_ATTR_INTS), KEEP_DIMS),
        REDUCES_BY(sum),
    },
    {
        .name = "ReduceMean",
        .summary = "The mean over the axes.",
        OW_INPUTS({"x", OW_FLOATS}, AXES_INPUT),
        OW_ATTRS(KEEP_DIMS, OW_BOOL_ATTR("noop_with_empty_axes", true)),
        REDUCES_BY(mean),
    },
    {
        .name = "ReduceMeanD",
        .summary = "The mean over the axes.",
        OW_INPUTS({"x", OW_FLOATS}),
        OW_ATTRS(OW_REQUIRED_ATTR("axes", OW_ATTR_INTS), KEEP_DIMS,
                 OW_BOOL_ATTR("noop_with_empty_axes", false)),
        REDUCES_BY(mean),
    },
    {
        .name = "SquareSumV1",
        .summary = "The sum of squares over the axes. With no axes it is that of all.",
        OW_INPUTS({"x", OW_FLOATS}),
        OW_ATTRS(OW_REQUIRED_ATTR("axis", OW_ATTR_INTS), KEEP_DIMS),
        REDUCES_BY(squares),
    },
};
OW_FAMILY(reduce, ops);
