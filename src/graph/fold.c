/* Constants. They fold on the back end that runs the graph, so folding changes no bit. */
#include "cpu/backend.h"
#include "graph/planner.h"
#include "run/dispatch.h"

/* The constant in memory of the planner's own. A number stays on the host, to be passed by value.
 */
static ow_status on_device(ow_planner *planner, int32_t tensor, bool computed, ow_tensor *operand) {
    const ow_queue host = {.backend = &ow_cpu_backend};
    ow_buffer *buffer = &planner->tensors[tensor].data;
    *operand = *ow_type_of(planner, tensor);
    const size_t size = (size_t)ow_byte_count(operand);
    if (!buffer->data && size > 0) {
        const ow_queue *queue = operand->dtype == OW_NUMBER && !computed ? &host : &planner->queue;
        OW_TRY(ow_buffer_reserve(buffer, queue, size));
        if (!computed)
            OW_TRY(queue->backend->write(queue, buffer->data, operand->data, size));
    }
    operand->data = buffer->data;
    operand->device = buffer->data ? buffer->device : planner->queue.device;
    return OW_OK;
}

static ow_status fold(ow_planner *planner, const ow_vertex *vertex) {
    ow_tensor inputs[OW_MAX_INPUTS], outputs[OW_MAX_OUTPUTS];
    ow_input_types(planner, vertex, inputs);
    for (int32_t k = 0; k < vertex->input_count; k++)
        if (!vertex->op->inputs[k].by_value)
            OW_TRY(on_device(planner, vertex->inputs[k], false, &inputs[k]));
    for (int32_t k = 0; k < vertex->output_count; k++)
        OW_TRY(on_device(planner, vertex->first_output + k, true, &outputs[k]));
    const ow_status status =
        ow_dispatch(&planner->queue, vertex->op, inputs, vertex->attrs, outputs);
    return status ? ow_note(planner->analysis, OW_FAULT, vertex,
                            ow_fail_in(status, "%s", vertex->op->name))
                  : OW_OK;
}

ow_status ow_fold_constants(ow_planner *planner) {
    const ow_analysis *analysis = planner->analysis;
    int32_t last_folded = OW_NONE;
    for (int32_t position = 0; position < analysis->needed; position++) {
        const ow_vertex *vertex = ow_vertex_at(analysis, position);
        bool foldable = ow_kind_of(vertex->op) < OW_CALLBACK; /* a callback may have state */
        for (int32_t k = 0; foldable && k < vertex->input_count; k++)
            foldable = planner->tensors[vertex->inputs[k]].constant;
        if (foldable)
            OW_TRY(fold(planner, vertex));
        for (int32_t k = 0; k < vertex->output_count; k++) {
            const int32_t output = vertex->first_output + k;
            planner->tensors[output].constant = foldable || ow_vertex_is(vertex, OW_CONSTANT);
            last_folded = foldable && planner->tensors[output].data.data ? output : last_folded;
        }
    }
    /* Runs may use any stream, so wait until the constants are there. */
    char byte = 0;
    return last_folded == OW_NONE
               ? OW_OK
               : planner->queue.backend->read(&planner->queue, &byte,
                                              planner->tensors[last_folded].data.data, 1);
}

ow_status ow_keep_constant(ow_planner *planner, int32_t tensor) {
    ow_plan *plan = planner->plan;
    ow_tensor_plan *planned = &planner->tensors[tensor];
    ow_constant *constant;
    OW_TAKE(&plan->arena, constant, 1);
    OW_TAKE(&plan->arena, planned->place, 1);
    planned->place->kind = OW_IN_PLAN;
    OW_TRY(on_device(planner, tensor, false, &planned->place->type));
    *constant = (ow_constant){plan->constants, planned->data};
    plan->constants = constant;
    planned->data = (ow_buffer){};
    return OW_OK;
}
