#include "run/call.h"

#include "core/overlap.h"
#include "run/dispatch.h"

static bool is_omitted_flags(const ow_op *op, bool output, int32_t port, const ow_tensor *tensor) {
    return !tensor->data && (output ? ow_kind_of(op) == OW_MULTILABEL && port == 1
                                    : ow_kind_of(op) == OW_MULTILABEL_GRAD && port == 3);
}

static ow_status check_input(const ow_call *call, int32_t port) {
    const ow_tensor *input = &call->inputs[port];
    if (is_omitted_flags(call->op, false, port, input))
        return OW_OK;
    OW_TRY(ow_operand_validate(input));
    if (call->op->inputs[port].by_value)
        return ow_check_device(input, (ow_device){OW_CPU, 0}, true);
    if (input->dtype == OW_NUMBER && ow_computes_in_integers(call->op, call->inputs))
        OW_TRY(ow_check_integral(input->data));
    return ow_same_device(input->device, call->device)
               ? OW_OK
               : ow_check_device(input, call->device, false);
}

ow_status ow_call_begin(ow_call *call, const ow_op *op, const ow_args *args, int32_t output_count) {
    OW_TRY(ow_infer(op, args, call->attrs, call->outputs, output_count));
    call->op = op;
    call->inputs = args->inputs;
    call->device = (ow_device){OW_CPU, 0};
    for (int32_t k = op->input_count - 1; k >= 0; k--)
        if (args->inputs[k].device.kind != OW_CPU)
            call->device = args->inputs[k].device;
    for (int32_t k = 0; k < op->input_count; k++) {
        const ow_status status = check_input(call, k);
        if (status)
            return ow_fail_in(ow_fail_in_input(status, op, k), "%s", op->name);
    }
    for (int32_t k = 0; k < output_count; k++)
        call->outputs[k].device = call->device;
    return OW_OK;
}

static bool is_same_view(const ow_tensor *a, const ow_tensor *b) {
    return a->data == b->data && ow_size_of(a->dtype) == ow_size_of(b->dtype) &&
           ow_same_layout(a, b);
}

static ow_status check_output(const ow_call *call, int32_t port, const ow_tensor *output) {
    const ow_output_port *described = &call->op->outputs[port];
    const ow_tensor *type = &call->outputs[port];
    if (is_omitted_flags(call->op, true, port, output))
        return OW_OK;
    OW_TRY(ow_type_validate(output));
    const bool fits = described->in_place ? ow_shape_alike(&output->shape, &type->shape)
                                          : ow_shape_equal(&output->shape, &type->shape);
    if (output->dtype != type->dtype || !fits)
        return ow_fail(output->dtype != type->dtype ? OW_ERROR_DTYPE : OW_ERROR_SHAPE,
                       "it is %s; it must be %s", ow_type_text(output).text,
                       ow_type_text(type).text);
    OW_TRY(ow_operand_validate(output));
    OW_TRY(ow_check_device(output, call->device, true));
    if (described->in_place && !is_same_view(output, &call->inputs[described->follows]))
        return ow_fail(OW_ERROR_ARGUMENT, "it is updated in place, so it must be input '%s' itself",
                       call->op->inputs[described->follows].name);
    if (!ow_is_row_major(output) && ow_overlaps_itself(output))
        return ow_fail(OW_ERROR_ARGUMENT,
                       "its elements overlap each other, as in a broadcast view");
    return OW_OK;
}

/* An elementwise operator reads each element before it writes it, so exact aliases are safe. */
static bool may_alias(const ow_call *call, int32_t output, int32_t input) {
    const ow_op *op = call->op;
    const bool elementwise = ow_kind_of(op) == OW_MAP;
    return (elementwise ||
            (op->outputs[output].in_place && op->outputs[output].follows == input)) &&
           is_same_view(&call->outputs[output], &call->inputs[input]);
}

static ow_status check_overlap(const ow_call *call, int32_t port) {
    const ow_op *op = call->op;
    const ow_footprint written = ow_footprint_of(&call->outputs[port], port, true);
    for (int32_t k = 0; k < op->input_count + op->output_count; k++) {
        const bool is_input = k < op->input_count;
        const int32_t other = is_input ? k : k - op->input_count;
        const ow_tensor *tensor = is_input ? &call->inputs[other] : &call->outputs[other];
        if (!tensor->data || tensor == written.tensor)
            continue;
        const ow_footprint footprint = ow_footprint_of(tensor, other, !is_input);
        if (ow_may_overlap(&written, &footprint) && !(is_input && may_alias(call, port, other)))
            return ow_fail(OW_ERROR_ARGUMENT, "it overlaps %s '%s'; pass a copy of one of them",
                           is_input ? "input" : "output",
                           is_input ? op->inputs[other].name : op->outputs[other].name);
    }
    return OW_OK;
}

/* Outputs that are still types have no data, so each pair is checked when its second is set. */
ow_status ow_call_set_output(ow_call *call, int32_t port, const ow_tensor *output) {
    ow_status status = check_output(call, port, output);
    call->outputs[port].data = output->data;
    if (status == OW_OK && output->data) {
        ow_shape_copy(&call->outputs[port].shape, &output->shape);
        for (int32_t d = 0; d < output->shape.rank; d++)
            call->outputs[port].strides[d] = output->strides[d];
        status = check_overlap(call, port);
    }
    return status ? ow_fail_in(ow_fail_in_output(status, call->op, port), "%s", call->op->name)
                  : OW_OK;
}

ow_status ow_call_run(const ow_call *call, const ow_context *context) {
    ow_workspace spare;
    ow_queue queue;
    ow_status status = ow_queue_open(&queue, call->device, context, &spare);
    if (status == OW_OK)
        status = ow_queue_close(
            &spare, ow_dispatch(&queue, call->op, call->inputs, call->attrs, call->outputs));
    return status ? ow_fail_in(status, "%s", call->op->name) : OW_OK;
}

ow_status ow_op_call(const ow_op *op, const ow_args *args, const ow_tensor *outputs,
                     int32_t output_count, const ow_context *context) {
    ow_call call;
    OW_TRY(ow_call_begin(&call, op, args, output_count));
    if (output_count > 0 && !outputs)
        return ow_fail(OW_ERROR_ARGUMENT, "%s: output '%s' is null", op->name, op->outputs[0].name);
    for (int32_t k = 0; k < output_count; k++)
        OW_TRY(ow_call_set_output(&call, k, &outputs[k]));
    return ow_call_run(&call, context);
}
