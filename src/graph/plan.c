/* Makes a plan, and tells about it. */
#include "graph/planner.h"

#include <string.h>

static ow_status make_feeds(ow_planner *planner) {
    const ow_analysis *analysis = planner->analysis;
    ow_plan *plan = planner->plan;
    plan->feed_count = analysis->request->feed_count;
    OW_TAKE(&plan->arena, plan->feeds, plan->feed_count);
    for (int32_t k = 0; k < analysis->first_feed; k++) {
        const int32_t fed = analysis->tensors[k].stand_in;
        if (fed == k)
            continue;
        ow_feed *feed = ow_feed_of(planner, fed);
        const char *name = analysis->vertices[analysis->tensors[k].producer].node->name;
        OW_COPY(&plan->arena, feed->name, name, strlen(name) + 1);
        feed->place = (ow_place){OW_IN_FEED, fed - analysis->first_feed, *ow_type_of(planner, fed)};
        feed->place.type.data = nullptr;
        planner->tensors[fed].place = &feed->place;
    }
    return OW_OK;
}

/* Notes what the node assumes of its inputs' data, for each run to check. */
static ow_status note_assumptions(ow_planner *planner, const ow_vertex *vertex, int32_t port,
                                  bool integers) {
    const int32_t input = vertex->inputs[port];
    const ow_tensor *type = ow_type_of(planner, input);
    ow_feed *feed = ow_is_feed(planner->analysis, input) ? ow_feed_of(planner, input) : nullptr;
    if (feed && vertex->op->inputs[port].by_value && type->data) {
        char *data;
        OW_COPY(&planner->plan->arena, data, type->data, ow_byte_count(type));
        feed->place.type.data = data;
        feed->must_be_row_major = true;
    }
    if (!integers || type->dtype != OW_NUMBER)
        return OW_OK;
    if (feed)
        feed->must_be_integral = true;
    else if (type->data)
        return ow_check_integral(type->data);
    return feed
               ? OW_OK
               : ow_fail(OW_ERROR_DTYPE, "a computed number cannot go with int32 tensors; cast it");
}

static ow_status check_vertex(ow_planner *planner, const ow_vertex *vertex) {
    if (ow_kind_of(vertex->op) > OW_CALLBACK)
        return OW_OK;
    if (ow_vertex_is(vertex, OW_CALLBACK) && planner->plan->device.kind != OW_CPU)
        return ow_fail(OW_ERROR_UNSUPPORTED,
                       "%s: its kernel is a callback, which runs only on the CPU",
                       vertex->op->name);
    ow_tensor inputs[OW_MAX_INPUTS];
    for (int32_t port = 0; port < vertex->input_count; port++)
        inputs[port].dtype = ow_type_of(planner, vertex->inputs[port])->dtype;
    const bool integers = ow_computes_in_integers(vertex->op, inputs);
    for (int32_t port = 0; port < vertex->input_count; port++) {
        const ow_status status = note_assumptions(planner, vertex, port, integers);
        if (status)
            return ow_fail_in(status, "%s", ow_input_text(vertex, port).text);
    }
    for (int32_t port = 0; port < vertex->output_count; port++) {
        const ow_tensor *type = ow_type_of(planner, vertex->first_output + port);
        if (!type->dtype || !ow_shape_is_known(&type->shape))
            return ow_fail(OW_ERROR_SHAPE, "%s: output '%s' is %s, which is not fully known",
                           vertex->op->name, vertex->op->outputs[port].name,
                           ow_type_text(type).text);
    }
    return OW_OK;
}

static ow_status run_passes(ow_planner *planner) {
    ow_analysis *analysis = planner->analysis;
    ow_plan *plan = planner->plan;
    const int32_t tensors = analysis->tensor_count + analysis->result_count;
    OW_TAKE(planner->arena, planner->tasks, analysis->vertex_count + analysis->result_count);
    OW_TAKE(planner->arena, planner->tensors, tensors);
    for (int32_t k = 0; k < tensors; k++) {
        planner->tensors[k].base = k;
        planner->tensors[k].last_group = OW_NONE;
    }
    plan->output_count = analysis->result_count;
    OW_TAKE(&plan->arena, plan->outputs, plan->output_count);
    OW_TRY(make_feeds(planner));
    for (int32_t position = 0; position < analysis->needed; position++) {
        const ow_status status = check_vertex(planner, ow_vertex_at(analysis, position));
        if (status)
            return ow_note(analysis, OW_FAULT, ow_vertex_at(analysis, position), status);
    }
    OW_TRY(ow_fold_constants(planner));
    OW_TRY(ow_schedule(planner));
    OW_TRY(ow_fuse(planner));
    return ow_emit(planner);
}

static ow_status make_plan(const ow_graph *graph, const ow_plan_request *request, ow_plan *plan) {
    ow_workspace spare;
    ow_planner planner = {.plan = plan};
    OW_TRY(ow_queue_open(&planner.queue, request->device, &(ow_context){.wait = true}, &spare));
    planner.queue.for_any_stream = true; /* constants must outlast the runs that are queued */
    OW_TRY(ow_analyse(graph, request, nullptr, nullptr, &planner.analysis));
    planner.arena = &planner.analysis->arena;
    const ow_status status = run_passes(&planner);
    for (int32_t k = 0; planner.tensors && k < planner.analysis->tensor_count; k++)
        ow_buffer_release(&planner.tensors[k].data);
    ow_analysis_destroy(planner.analysis);
    return ow_queue_close(&spare, status);
}

ow_status ow_plan_create(const ow_graph *graph, const ow_plan_request *request, ow_plan **plan) {
    if (!graph || !request || !plan)
        return ow_fail(OW_ERROR_ARGUMENT,
                       "the graph, the request or the place for the plan is null");
    *plan = nullptr;
    OW_TRY(ow_check_list("feeds", request->feeds, request->feed_count, OW_MAX_NODES));
    OW_TRY(ow_check_list("fetches", request->fetches, request->fetch_count, OW_MAX_NODES));
    ow_plan *made = ow_allocate(sizeof *made);
    if (!made)
        return OW_ERROR_MEMORY;
    *made = (ow_plan){.device = request->device};
    const ow_status status = make_plan(graph, request, made);
    if (status)
        ow_plan_destroy(made);
    else
        *plan = made;
    return status;
}

void ow_plan_destroy(ow_plan *plan) {
    if (!plan)
        return;
    for (ow_constant *constant = plan->constants; constant; constant = constant->next)
        ow_buffer_release(&constant->buffer);
    ow_arena_release(&plan->arena);
    ow_release(plan);
}

int32_t ow_plan_output_count(const ow_plan *plan) {
    return plan ? plan->output_count : 0;
}

const ow_tensor *ow_plan_output(const ow_plan *plan, int32_t index) {
    return index >= 0 && index < ow_plan_output_count(plan) ? &plan->outputs[index].type : nullptr;
}

bool ow_plan_writes_feed(const ow_plan *plan, int32_t index) {
    return plan && index >= 0 && index < plan->feed_count && plan->feeds[index].written;
}

const ow_plan_group *ow_plan_group_at(const ow_plan *plan, int32_t index) {
    return plan && index >= 0 && index < plan->launch_count ? &plan->launches[index].summary
                                                            : nullptr;
}

size_t ow_plan_intermediate_size(const ow_plan *plan) {
    return plan ? (size_t)plan->intermediate_size : 0;
}
