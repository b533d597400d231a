/* ow_op_call in two halves, for a caller that makes the outputs in between. */
#ifndef OW_RUN_CALL_H
#define OW_RUN_CALL_H

#include "ops/infer.h"

#include <opweld/call.h>

typedef struct ow_call {
    const ow_op *op;
    const ow_tensor *inputs;
    ow_attr attrs[OW_MAX_ATTRS];
    ow_device device;
    ow_tensor outputs[OW_MAX_OUTPUTS]; /* types at first; operands by the time that it runs */
} ow_call;

/* Checks the inputs and infers the outputs. */
ow_status ow_call_begin(ow_call *call, const ow_op *op, const ow_args *args, int32_t output_count);
/* Checks a tensor that the caller gave for an output, and puts it in the call. */
ow_status ow_call_set_output(ow_call *call, int32_t port, const ow_tensor *output);
ow_status ow_call_run(const ow_call *call, const ow_context *context);

#endif
