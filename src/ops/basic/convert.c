#include "ops/rules.h"

static ow_status cast_dtype(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                            ow_tensor *outputs) {
    OW_TRY(ow_rule_follow(op, inputs, attrs, outputs));
    outputs[0].dtype = ow_dtype_from_ge(attrs[0].integer);
    if (outputs[0].dtype == OW_UNKNOWN_DTYPE)
        return ow_fail(OW_ERROR_UNSUPPORTED,
                       "attribute 'dst_type' is %" PRId64 "; it must be GE's code for %s",
                       attrs[0].integer, ow_dtypes_text(OW_ANY_TENSOR).text);
    return OW_OK;
}

#define X_TO_Y                                                                    \
    OW_INPUTS({"x", OW_ANY_TENSOR | OW_DTYPE_BIT(OW_NUMBER)}), OW_OUTPUTS({"y"}), \
        .shape_rule = ow_rule_broadcast, OW_RECIPE(.formula = OW_NO_FORMULA)

static const ow_op ops[] = {
    {.name = "Identity", .summary = "A copy of x.", X_TO_Y, .dtype_rule = ow_rule_follow},
    {
        .name = "Cast",
        .summary =
            "x in the dtype with GE's code dst_type. A float becomes an integer by truncating "
            "and saturating, with 0 for NaN; an integer wraps.",
        X_TO_Y,
        OW_ATTRS(OW_REQUIRED_ATTR("dst_type", OW_ATTR_INT)),
        .dtype_rule = cast_dtype,
    },
};
OW_FAMILY(convert, ops);
