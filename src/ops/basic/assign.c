#include "ops/rules.h"

enum { VALIDATE_SHAPE };

static ow_status assigned_shape(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                                ow_tensor *outputs) {
    if (attrs[VALIDATE_SHAPE].integer && !ow_shape_alike(&inputs[0].shape, &inputs[1].shape))
        return ow_fail(OW_ERROR_SHAPE,
                       "input 'value' has shape %s; it must have that of input 'ref', %s",
                       ow_shape_text(&inputs[1].shape).text, ow_shape_text(&inputs[0].shape).text);
    return ow_rule_broadcast(op, inputs, attrs, outputs);
}

#define USE_LOCKING OW_BOOL_ATTR("use_locking", false)

#define ACCUMULATES(ge_name, port, formula_name, text)                              \
    {.name = (ge_name),                                                             \
     .summary = (text),                                                             \
     OW_INPUTS({port, OW_FLOATS | OW_DTYPE_BIT(OW_I32)}, {"value", OW_ARITHMETIC}), \
     OW_OUTPUTS({port, .in_place = true}),                                          \
     OW_ATTRS(USE_LOCKING),                                                         \
     OW_BROADCASTS,                                                                 \
     OW_RECIPE(.formula = ow_formula_##formula_name)}

static const ow_op ops[] = {
    {
        .name = "Assign",
        .summary = "ref = value, in place. Without validate_shape, the value may broadcast.",
        OW_INPUTS({"ref", OW_ANY_TENSOR}, {"value", OW_ANY_TENSOR | OW_DTYPE_BIT(OW_NUMBER)}),
        OW_OUTPUTS({"ref", .in_place = true}),
        OW_ATTRS(OW_BOOL_ATTR("validate_shape", true), USE_LOCKING),
        .shape_rule = assigned_shape,
        .dtype_rule = ow_rule_follow,
        OW_RECIPE(.reads = OW_BIT(1)),
    },
    ACCUMULATES("AssignAdd", "ref", add, "ref += value, in place."),
    ACCUMULATES("AssignSub", "var", subtract, "var -= value, in place."),
};
OW_FAMILY(assign, ops);
