#include "ops/rules.h"

enum { BASE };

static ow_status shape_with_base(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                                 ow_tensor *outputs) {
    if (!(attrs[BASE].number > 0) && attrs[BASE].number != -1)
        return ow_fail(OW_ERROR_ATTRIBUTE,
                       "attribute 'base' is %g; it must be positive, or -1 for e",
                       attrs[BASE].number);
    return ow_rule_broadcast(op, inputs, attrs, outputs);
}

static ow_status log_dtype(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                           ow_tensor *outputs) {
    OW_TRY(ow_rule_follow(op, inputs, attrs, outputs));
    if (ow_dtype_in(outputs[0].dtype, OW_INTEGERS))
        outputs[0].dtype = OW_F32;
    return OW_OK;
}

#define WITH_BASE(formula_name, prepare_name)                                                  \
    OW_ATTRS(OW_FLOAT_ATTR("base", -1), OW_FLOAT_ATTR("scale", 1), OW_FLOAT_ATTR("shift", 0)), \
        .shape_rule = shape_with_base,                                                         \
        OW_RECIPE(.formula = ow_formula_##formula_name, .reads = OW_BIT(0) | OW_SPAN(2, 3),    \
                  .prepare = ow_formula_##prepare_name, .prepare_reads = OW_BIT(1))

static const ow_op ops[] = {
    OW_BINARY("Pow", power, OW_REALS, "x1 to the power x2."),
    {
        .name = "Exp",
        .summary = "base to the power (shift + scale * x); a base of -1 means e.",
        OW_INPUTS({"x", OW_REALS}),
        OW_OUTPUTS({"y"}),
        .dtype_rule = ow_rule_follow,
        WITH_BASE(exponential, log_of_base),
    },
    {
        .name = "Log",
        .summary =
            "The logarithm of (shift + scale * x); a base of -1 means e. Integers give float32.",
        OW_INPUTS({"x", OW_REALS | OW_INTEGERS}),
        OW_OUTPUTS({"y"}),
        .dtype_rule = log_dtype,
        WITH_BASE(logarithm, reciprocal_log_of_base),
    },
};
OW_FAMILY(transcendental, ops);
