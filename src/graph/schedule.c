/* Control edges have done their work by now: they decided which version each node reads. What is
 * left to respect is data, readers before the next writer, and the order of callbacks. */
#include "graph/planner.h"
#include "ops/rules.h"

/* A result that already has a home, in a feed, the plan or another output, is copied from there. */
static ow_status place_result(ow_planner *planner, int32_t index) {
    ow_analysis *analysis = planner->analysis;
    int32_t tensor = analysis->results[index];
    const ow_tensor *type = ow_type_of(planner, analysis->named_results[index]);
    if (planner->tensors[tensor].constant || planner->tensors[tensor].place ||
        type != ow_type_of(planner, tensor) || ow_lives_in_feed(planner, tensor)) {
        ow_vertex *copy = &analysis->vertices[analysis->vertex_count];
        const int32_t made = analysis->tensor_count++;
        *copy = (ow_vertex){.op = ow_op_find("Identity"),
                            .input_count = 1,
                            .first_output = made,
                            .output_count = 1};
        OW_COPY(planner->arena, copy->inputs, &tensor, 1);
        analysis->tensors[made].type = *type;
        analysis->tensors[made].producer = analysis->vertex_count++;
        tensor = analysis->results[index] = made;
    }
    ow_place *place = planner->tensors[tensor].place = &planner->plan->outputs[index];
    *place = (ow_place){OW_IN_OUTPUT, index, *type};
    place->type.data = nullptr;
    place->type.dtype = ow_storage_dtype(place->type.dtype);
    place->type.device = planner->plan->device;
    ow_set_row_major(&place->type);
    planner->tensors[tensor].outlives = true;
    return OW_OK;
}

static bool runs(const ow_planner *planner, int32_t index) {
    const ow_analysis *analysis = planner->analysis;
    const ow_vertex *vertex = &analysis->vertices[index];
    const bool is_copy = !vertex->node;
    if (!is_copy && (analysis->order.position[index] < 0 ||
                     analysis->order.position[index] >= analysis->needed))
        return false;
    return ow_vertex_is(vertex, OW_CALLBACK) || (ow_kind_of(vertex->op) < OW_CALLBACK &&
                                                 !planner->tensors[vertex->first_output].constant);
}

/* Goes backwards, so that each vertex knows by then whether anything uses it. */
static ow_status list_live(ow_planner *planner, int32_t **live, int32_t *count,
                           int64_t *input_count) {
    const ow_analysis *analysis = planner->analysis;
    const int32_t nodes = analysis->graph->node_count,
                  candidates = analysis->needed + analysis->vertex_count - nodes;
    OW_TAKE(planner->arena, *live, candidates);
    *live += candidates;
    for (int32_t k = candidates - 1; k >= 0; k--) {
        const int32_t index =
            k < analysis->needed ? analysis->order.list[k] : nodes + k - analysis->needed;
        const ow_vertex *vertex = &analysis->vertices[index];
        if (!runs(planner, index))
            continue;
        bool wanted = ow_vertex_is(vertex, OW_CALLBACK);
        for (int32_t output = vertex->first_output;
             output < vertex->first_output + vertex->output_count; output++) {
            ow_tensor_plan *planned = &planner->tensors[output];
            if (ow_lives_in_feed(planner, output)) {
                planned->outlives = ow_feed_of(planner, output)->written = true;
                planned->place = &ow_feed_of(planner, output)->place;
            }
            planned->uses += planned->outlives;
            wanted |= planned->uses > 0;
        }
        for (int32_t port = 0; wanted && port < vertex->input_count; port++)
            planner->tensors[vertex->inputs[port]].uses += ow_reads_port(vertex, port);
        if (wanted) {
            *--*live = index;
            ++*count;
            *input_count += vertex->input_count;
        }
    }
    return OW_OK;
}

static void list_waits(const ow_planner *planner, int32_t index, ow_wait **waits) {
    const ow_analysis *analysis = planner->analysis;
    const ow_vertex *vertex = &analysis->vertices[index];
    for (int32_t port = 0; port < vertex->input_count; port++) {
        const int32_t input = vertex->inputs[port];
        const ow_graph_tensor *tensor = &analysis->tensors[input];
        const bool in_feed = ow_lives_in_feed(planner, input);
        if (tensor->producer != OW_NONE && !planner->tensors[input].constant &&
            (in_feed || ow_reads_port(vertex, port)))
            *(*waits)++ = (ow_wait){index, tensor->producer};
        /* Other buffers have a separate place for each version. */
        if (in_feed && tensor->next != OW_NONE && analysis->tensors[tensor->next].producer != index)
            *(*waits)++ = (ow_wait){analysis->tensors[tensor->next].producer, index};
    }
}

static const char *name_of(const ow_analysis *analysis, int32_t index) {
    return analysis->vertices[index].node ? analysis->vertices[index].node->name : "NetOutput";
}

static ow_status describe_task(ow_planner *planner, int32_t index) {
    const ow_vertex *vertex = &planner->analysis->vertices[index];
    ow_task *task = &planner->tasks[index];
    if (ow_vertex_is(vertex, OW_RESHAPE)) {
        const int32_t x = vertex->inputs[0], base = planner->tensors[x].base;
        const bool steady_feed = ow_is_feed(planner->analysis, base) &&
                                 !ow_feed_of(planner, base)->written &&
                                 ow_is_row_major(ow_type_of(planner, base));
        task->is_view =
            !planner->tensors[vertex->first_output].outlives &&
            (steady_feed || (!planner->tensors[base].outlives && !ow_lives_in_feed(planner, base) &&
                             !planner->tensors[base].constant));
        if (task->is_view)
            planner->tensors[vertex->first_output].base = base;
        if (task->is_view && steady_feed)
            ow_feed_of(planner, base)->must_be_row_major = true;
    }
    if (!ow_vertex_is(vertex, OW_MAP))
        return OW_OK;
    task->domain = &ow_type_of(planner, vertex->first_output)->shape;
    if (vertex->op->recipe->reduction) {
        ow_tensor inputs[OW_MAX_INPUTS];
        ow_shape *domain;
        OW_TAKE(planner->arena, domain, 1);
        ow_input_types(planner, vertex, inputs);
        OW_TRY(ow_broadcast_inputs(vertex->op, inputs, domain));
        task->domain = domain;
        task->reduction = ow_reduction_of(vertex->op, inputs, vertex->attrs);
        for (int32_t back = 0; back < OW_MAX_RANK; back++) /* so that equal sums compare equal */
            task->reduction.axes &= ~((uint32_t)(ow_extent_from_end(domain, back) == 1) << back);
    }
    task->count = ow_count(task->domain);
    return OW_OK;
}

ow_status ow_schedule(ow_planner *planner) {
    ow_analysis *analysis = planner->analysis;
    for (int32_t k = 0; k < analysis->result_count; k++)
        OW_TRY(place_result(planner, k));
    int32_t *live = nullptr, count = 0, last_callback = OW_NONE;
    int64_t input_count = 0;
    OW_TRY(list_live(planner, &live, &count, &input_count));
    ow_wait *waits;
    OW_TAKE(planner->arena, waits, 2 * input_count + count);
    ow_wait *end = waits;
    for (int32_t k = 0; k < count; k++) {
        OW_TRY(describe_task(planner, live[k]));
        list_waits(planner, live[k], &end);
        if (!ow_vertex_is(&analysis->vertices[live[k]], OW_CALLBACK))
            continue;
        if (last_callback != OW_NONE)
            *end++ = (ow_wait){live[k], last_callback};
        last_callback = live[k];
    }
    ow_order *schedule = &planner->schedule;
    OW_TRY(ow_order_create(schedule, planner->arena, analysis->vertex_count, waits,
                           (int32_t)(end - waits)));
    for (int32_t k = 0; k < count; k++)
        ow_order_visit(schedule, live[k]);
    if (schedule->cycle_count == 0)
        return OW_OK;
    return ow_fail(OW_ERROR_GRAPH,
                   "nodes '%.200s' and '%.200s' each have to run before the other, since an "
                   "in-place write waits for "
                   "the readers of the old value; read that through an Identity node",
                   name_of(analysis, schedule->cycles[0].item),
                   name_of(analysis, schedule->cycles[0].before));
}
