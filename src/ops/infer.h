#ifndef OW_OPS_INFER_H
#define OW_OPS_INFER_H

#include "ops/recipe.h"

/* ow_op_infer, which also gives the attributes in the descriptor's order. */
ow_status ow_infer(const ow_op *op, const ow_args *args, ow_attr attrs[OW_MAX_ATTRS],
                   ow_tensor *outputs, int32_t output_count);

static inline ow_status ow_fail_in_input(ow_status status, const ow_op *op, int32_t port) {
    return ow_fail_in(status, "input '%s'", op->inputs[port].name);
}

static inline ow_status ow_fail_in_output(ow_status status, const ow_op *op, int32_t port) {
    return ow_fail_in(status, "output '%s'", op->outputs[port].name);
}

/* A number that goes with i32 tensors must be one of their values. */
ow_status ow_check_integral(const void *number);

/* Whether the numbers among these inputs go with i32 tensors. */
static inline bool ow_computes_in_integers(const ow_op *op, const ow_tensor *inputs) {
    for (int32_t k = 0; ow_kind_of(op) == OW_MAP && k < op->input_count; k++)
        if (inputs[k].dtype == OW_I32 && !op->inputs[k].own_dtype)
            return true;
    return false;
}

#endif
