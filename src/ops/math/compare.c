#include "ops/rules.h"

static ow_status gives_bool(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                            ow_tensor *outputs) {
    OW_TRY(ow_rule_follow(op, inputs, attrs, outputs));
    outputs[0].dtype = OW_BOOL;
    return OW_OK;
}

#define COMPARISON(ge_name, formula_name, text)               \
    {.name = (ge_name),                                       \
     .summary = (text),                                       \
     OW_INPUTS({"x1", OW_ARITHMETIC}, {"x2", OW_ARITHMETIC}), \
     OW_OUTPUTS({"y"}),                                       \
     .shape_rule = ow_rule_broadcast,                         \
     .dtype_rule = gives_bool,                                \
     OW_RECIPE(.formula = ow_formula_##formula_name)}

#define SELECTION(ge_name, chosen, otherwise, result)                                            \
    {.name = (ge_name),                                                                          \
     .summary = "`" chosen "` where the condition holds, and `" otherwise "` elsewhere.",        \
     OW_INPUTS({"condition", OW_DTYPE_BIT(OW_BOOL), .own_dtype = true}, {chosen, OW_ARITHMETIC}, \
               {otherwise, OW_ARITHMETIC}),                                                      \
     OW_OUTPUTS({result, .follows = 1}),                                                         \
     OW_BROADCASTS,                                                                              \
     OW_RECIPE(.formula = ow_formula_choose)}

static const ow_op ops[] = {
    COMPARISON("Greater", greater, "x1 > x2, as bool."),
    COMPARISON("GreaterEqual", greater_equal, "x1 >= x2, as bool."),
    COMPARISON("Less", less, "x1 < x2, as bool."),
    COMPARISON("LessEqual", less_equal, "x1 <= x2, as bool."),
    COMPARISON("Equal", equal, "x1 == x2, as bool."),
    SELECTION("Select", "x1", "x2", "y"),
    SELECTION("SelectV2", "then", "else", "result"),
};
OW_FAMILY(compare, ops);
