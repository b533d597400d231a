/* These two are algorithms, not formulas: each back end has a row kernel for them. */
#include "ops/rules.h"

enum { REDUCTION };

/* The shape that the scores at port `x` share with the index tensors after them. */
static ow_status scores_shape(const ow_op *op, const ow_tensor *inputs, int32_t x,
                              ow_shape *shape) {
    ow_shape_copy(shape, &inputs[x].shape);
    for (int32_t port = x + 1; port < op->input_count; port++)
        OW_TRY(ow_require_same_shape(op, inputs, x, port, shape));
    if (shape->rank == OW_UNKNOWN_RANK)
        return OW_OK;
    if (shape->rank < 1 || shape->rank > 2 || shape->dims[shape->rank - 1] == 0)
        return ow_fail(OW_ERROR_SHAPE,
                       "input 'x' has shape %s; it must be [rows, classes] or "
                       "[classes], with at least one class",
                       ow_shape_text(shape).text);
    if (shape->dims[shape->rank - 1] > INT32_MAX)
        return ow_fail(OW_ERROR_LIMIT, "input 'x' has more than the limit of 2^31 - 1 classes");
    return OW_OK;
}

static void loss_shape_of(const ow_shape *scores, const ow_attr *attrs, ow_shape *loss) {
    ow_shape_copy(loss, scores);
    if (attrs[REDUCTION].integer != OW_STORE)
        loss->rank = 0;
    else if (loss->rank != OW_UNKNOWN_RANK)
        loss->rank--;
}

static ow_status loss_shapes(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                             ow_tensor *outputs) {
    OW_TRY(scores_shape(op, inputs, 0, &outputs[1].shape));
    loss_shape_of(&outputs[1].shape, attrs, &outputs[0].shape);
    return OW_OK;
}

static ow_status gradient_shape(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                                ow_tensor *outputs) {
    OW_TRY(scores_shape(op, inputs, 1, &outputs[0].shape));
    ow_shape loss;
    loss_shape_of(&outputs[0].shape, attrs, &loss);
    if (!ow_shape_alike(&inputs[0].shape, &loss))
        return ow_fail(OW_ERROR_SHAPE, "input 'y_grad' has shape %s; it must have the loss's, %s",
                       ow_shape_text(&inputs[0].shape).text, ow_shape_text(&loss).text);
    return OW_OK;
}

#define INDEX_PORT(name) {name, OW_INDICES, .own_dtype = true}

static const ow_op ops[] = {
    {
        .name = "MultilabelMarginLoss",
        .summary = "For each row, the sum of max(0, 1 - x[label] + x[other]) over its labels and "
                   "the other classes, divided by the number of classes. A -1 ends a row's labels.",
        OW_INPUTS({"x", OW_FLOATS}, INDEX_PORT("target")),
        OW_OUTPUTS({"y"}, {"is_target", .follows = 1}),
        OW_ATTRS(OW_REDUCTION_ATTR),
        .shape_rule = loss_shapes,
        .dtype_rule = ow_rule_follow,
        OW_RECIPE(.kind = OW_MULTILABEL),
    },
    {
        .name = "MultilabelMarginLossGrad",
        .summary = "The gradient of MultilabelMarginLoss by x.",
        OW_INPUTS({"y_grad", OW_FLOATS}, {"x", OW_FLOATS}, INDEX_PORT("target"),
                  INDEX_PORT("is_target")),
        OW_OUTPUTS({"x_grad", .follows = 1}),
        OW_ATTRS(OW_REDUCTION_ATTR),
        .shape_rule = gradient_shape,
        .dtype_rule = ow_rule_follow,
        OW_RECIPE(.kind = OW_MULTILABEL_GRAD),
    },
};
OW_FAMILY(multilabel_margin, ops);
