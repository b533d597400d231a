/* Checks a call's arguments, so that no rule has to, and applies the rules. */
#include "ops/infer.h"

#include "core/attr.h"

#include <string.h>

enum { DTYPES = 1, SHAPES = 2 };

static ow_status refuse_input_count(const ow_op *op, int32_t given) {
    ow_text names = {""};
    for (int32_t k = 0; k < op->input_count; k++)
        ow_text_append(&names, "%s%s", k ? ", " : "", op->inputs[k].name);
    return ow_fail(OW_ERROR_ARGUMENT, "it takes %d inputs (%s), not %d", op->input_count,
                   names.text, given);
}

static ow_status check_args(const ow_op *op, const ow_args *args, const ow_tensor *outputs,
                            int32_t output_count) {
    if (!args)
        return ow_fail(OW_ERROR_ARGUMENT, "its arguments are null");
    if (args->input_count != op->input_count)
        return refuse_input_count(op, args->input_count);
    if (output_count != op->output_count)
        return ow_fail(OW_ERROR_ARGUMENT, "it has %d outputs, not %d", op->output_count,
                       output_count);
    if (op->input_count > 0 && !args->inputs)
        return ow_fail(OW_ERROR_ARGUMENT, "input '%s' is null", op->inputs[0].name);
    if (output_count > 0 && !outputs)
        return ow_fail(OW_ERROR_ARGUMENT, "output '%s' is null", op->outputs[0].name);
    if (args->attr_count < 0 || (args->attr_count > 0 && !args->attrs))
        return ow_fail(OW_ERROR_ARGUMENT, "its attributes are null or have a negative count");
    for (int32_t k = 0; k < op->input_count; k++) {
        const ow_status status = ow_type_validate(&args->inputs[k]);
        if (status)
            return ow_fail_in_input(status, op, k);
    }
    return OW_OK;
}

static ow_status apply_rules(const ow_op *op, const ow_args *args, int rules, ow_attr *attrs,
                             ow_tensor *outputs, int32_t output_count) {
    OW_TRY(check_args(op, args, outputs, output_count));
    if (op->attr_count + args->attr_count > 0)
        OW_TRY(ow_attrs_resolve(op->attrs, op->attr_count, args->attrs, args->attr_count, attrs));
    for (int32_t k = 0; k < output_count; k++) {
        outputs[k].data = nullptr;
        outputs[k].dtype = OW_UNKNOWN_DTYPE;
        outputs[k].device = (ow_device){OW_CPU, 0};
        outputs[k].shape.rank = OW_UNKNOWN_RANK;
    }
    if (rules & DTYPES)
        OW_TRY(op->dtype_rule(op, args->inputs, attrs, outputs));
    if (rules & SHAPES)
        OW_TRY(op->shape_rule(op, args->inputs, attrs, outputs));
    for (int32_t k = 0; k < output_count; k++) {
        const ow_status status = op->kernel ? ow_type_validate(&outputs[k]) : OW_OK;
        if (status)
            return ow_fail_in_output(status, op, k);
        ow_set_row_major(&outputs[k]);
    }
    return OW_OK;
}

static ow_status infer(const ow_op *op, const ow_args *args, int rules, ow_attr *attrs,
                       ow_tensor *outputs, int32_t output_count) {
    if (!op)
        return ow_fail(OW_ERROR_ARGUMENT, "the operator is null");
    if (!op->shape_rule || !op->dtype_rule || op->attr_count > OW_MAX_ATTRS)
        return ow_fail(OW_ERROR_ARGUMENT, "the operator has not passed ow_op_register");
    const ow_status status = apply_rules(op, args, rules, attrs, outputs, output_count);
    return status ? ow_fail_in(status, "%s", op->name) : OW_OK;
}

ow_status ow_infer(const ow_op *op, const ow_args *args, ow_attr attrs[OW_MAX_ATTRS],
                   ow_tensor *outputs, int32_t output_count) {
    return infer(op, args, DTYPES | SHAPES, attrs, outputs, output_count);
}

ow_status ow_op_infer(const ow_op *op, const ow_args *args, ow_tensor *outputs,
                      int32_t output_count) {
    ow_attr attrs[OW_MAX_ATTRS];
    return infer(op, args, DTYPES | SHAPES, attrs, outputs, output_count);
}

ow_status ow_op_infer_dtypes(const ow_op *op, const ow_args *args, ow_tensor *outputs,
                             int32_t output_count) {
    ow_attr attrs[OW_MAX_ATTRS];
    return infer(op, args, DTYPES, attrs, outputs, output_count);
}

ow_status ow_op_infer_shapes(const ow_op *op, const ow_args *args, ow_tensor *outputs,
                             int32_t output_count) {
    ow_attr attrs[OW_MAX_ATTRS];
    return infer(op, args, SHAPES, attrs, outputs, output_count);
}

ow_status ow_check_integral(const void *number) {
    double value;
    memcpy(&value, number, sizeof value);
    if (value >= INT32_MIN && value <= INT32_MAX && value == (int32_t)value)
        return OW_OK;
    return ow_fail(OW_ERROR_VALUE,
                   "the number %.17g goes with int32 tensors, so it must be an int32", value);
}
