#include "run/dispatch.h"

#include "ops/rules.h"

#include <string.h>

static ow_status run_map(const ow_queue *queue, const ow_op *op, const ow_tensor *inputs,
                         const ow_attr *attrs, const ow_tensor *outputs) {
    const ow_op_use use = {op, attrs, outputs[0].dtype, ow_reduction_of(op, inputs, attrs)};
    ow_program_storage storage;
    ow_program program;
    ow_program_begin(&program, &storage);
    const ow_tensor *operands[OW_MAX_INPUTS + OW_MAX_OUTPUTS];
    ow_value_id values[OW_MAX_INPUTS];
    for (int32_t k = 0; k < op->input_count; k++) {
        operands[k] = &inputs[k];
        values[k] = ow_program_operand_like(&program, &inputs[k]);
    }
    const ow_value_id first = ow_program_op(&program, &use, values);
    for (int32_t k = 0; k < op->output_count; k++) {
        ow_value_id operand = values[op->outputs[k].follows];
        if (!op->outputs[k].in_place || operands[operand]->data != outputs[k].data) {
            operand = ow_program_operand_like(&program, &outputs[k]);
            operands[operand] = &outputs[k];
        }
        ow_program_store(&program, (ow_value_id)(first + k), operand, use.reduction.kind);
    }
    if (use.reduction.kind == OW_STORE)
        return ow_queue_run(queue, &program, nullptr, &outputs[0].shape, 0, operands);
    ow_shape domain;
    OW_TRY(ow_broadcast_inputs(op, inputs, &domain));
    return ow_queue_run(queue, &program, nullptr, &domain, use.reduction.axes, operands);
}

static ow_tensor row_major_view(void *data, const ow_tensor *type) {
    ow_tensor view = *type;
    view.data = data;
    ow_set_row_major(&view);
    return view;
}

/* A row-major side can be seen in the other's shape. If neither is, a copy stands between them. */
static ow_status run_reshape(const ow_queue *queue, const ow_tensor *x, const ow_tensor *y) {
    if (ow_is_row_major(y) || ow_count(&y->shape) == 0) {
        ow_tensor to = row_major_view(y->data, x);
        to.device = y->device;
        return ow_queue_copy(queue, &to, x);
    }
    ow_buffer between = {};
    ow_status status = OW_OK;
    if (!ow_is_row_major(x)) {
        OW_TRY(ow_buffer_reserve(&between, queue, (size_t)ow_byte_count(x)));
        const ow_tensor to = row_major_view(between.data, x);
        status = ow_queue_copy(queue, &to, x);
    }
    const ow_tensor from = row_major_view(between.data ? between.data : x->data, y);
    status = status ? status : ow_queue_copy(queue, y, &from);
    ow_buffer_release(&between);
    return status;
}

static ow_matrix as_matrix(const ow_tensor *tensor) {
    const int32_t last = tensor->shape.rank - 1;
    return (ow_matrix){
        tensor->data, tensor->dtype, {last ? tensor->strides[0] : 0, tensor->strides[last]}};
}

static ow_status run_multilabel(const ow_queue *queue, bool gradient, const ow_tensor *inputs,
                                const ow_attr *attrs, const ow_tensor *outputs) {
    const ow_tensor *scores = &inputs[gradient], *loss = gradient ? &inputs[0] : &outputs[0];
    for (int32_t k = 0; k < (gradient ? 4 : 2); k++)
        if (inputs[k].data)
            OW_TRY(ow_check_device(&inputs[k], queue->device, true));
    const ow_multilabel_job job = {
        .gradient = gradient,
        .reduction = (ow_store_kind)attrs[0].integer,
        .rows = ow_extent_from_end(&scores->shape, 1),
        .classes = ow_extent_from_end(&scores->shape, 0),
        .scores = as_matrix(scores),
        .target = as_matrix(scores + 1),
        .is_target = as_matrix(gradient ? &inputs[3] : &outputs[1]),
        .loss = {loss->data,
                 loss->dtype,
                 {ow_count(&loss->shape) > 1 ? loss->strides[loss->shape.rank - 1] : 0}},
        .scores_grad = gradient ? as_matrix(&outputs[0]) : (ow_matrix){},
    };
    return queue->backend->run_multilabel(queue, &job);
}

static ow_status run_callback(const ow_queue *queue, const ow_op *op, const ow_tensor *inputs,
                              const ow_attr *attrs, const ow_tensor *outputs) {
    if (queue->device.kind != OW_CPU)
        return ow_fail(OW_ERROR_UNSUPPORTED,
                       "its kernel is a callback, which runs only on the CPU");
    ow_tensor given[OW_MAX_INPUTS];
    for (int32_t k = 0; k < op->input_count; k++)
        given[k] = inputs[k];
    for (int32_t k = 0; k < op->output_count; k++) {
        const ow_output_port *port = &op->outputs[k];
        if (port->in_place && outputs[k].data != inputs[port->follows].data) {
            OW_TRY(ow_queue_copy(queue, &outputs[k], &inputs[port->follows]));
            given[port->follows] = outputs[k];
        }
    }
    return op->kernel(op, given, attrs, outputs);
}

ow_status ow_dispatch(const ow_queue *queue, const ow_op *op, const ow_tensor *inputs,
                      const ow_attr *attrs, const ow_tensor *outputs) {
    switch (ow_kind_of(op)) {
    case OW_MAP: return run_map(queue, op, inputs, attrs, outputs);
    case OW_RESHAPE: return run_reshape(queue, &inputs[0], &outputs[0]);
    case OW_MULTILABEL: return run_multilabel(queue, false, inputs, attrs, outputs);
    case OW_MULTILABEL_GRAD: return run_multilabel(queue, true, inputs, attrs, outputs);
    case OW_CALLBACK: return run_callback(queue, op, inputs, attrs, outputs);
    default: return ow_fail(OW_ERROR_UNSUPPORTED, "it has a meaning only as a node of a graph");
    }
}
