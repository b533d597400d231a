#include "graph/analysis.h"

void ow_analysis_destroy(ow_analysis *analysis) {
    if (analysis)
        ow_arena_release(&analysis->arena);
    ow_release(analysis);
}

static ow_status run_passes(ow_analysis *analysis) {
    OW_TRY(ow_link(analysis));
    OW_TRY(ow_resolve_versions(analysis));
    return ow_infer_graph(analysis);
}

ow_status ow_analyse(const ow_graph *graph, const ow_plan_request *request, ow_report report,
                     void *user, ow_analysis **analysis) {
    *analysis = ow_allocate(sizeof **analysis);
    if (!*analysis)
        return OW_ERROR_MEMORY;
    **analysis = (ow_analysis){.graph = graph, .request = request, .report = report, .user = user};
    const ow_status status = run_passes(*analysis);
    if (status) {
        ow_analysis_destroy(*analysis);
        *analysis = nullptr;
    }
    return status;
}

ow_status ow_note(const ow_analysis *analysis, ow_severity severity, const ow_vertex *vertex,
                  ow_status status) {
    ow_fail_in(status, "node '%.200s'", vertex->node->name);
    if (!analysis->report)
        return severity == OW_FAULT ? status : OW_OK;
    analysis->report(analysis->user, &(ow_finding){severity, vertex->node->name, ow_last_error()});
    return OW_OK;
}

ow_text ow_input_text(const ow_vertex *vertex, int32_t port) {
    ow_text text = {""};
    if (vertex->op && port < vertex->op->input_count)
        ow_text_append(&text, "%s: input '%s'", vertex->op->name, vertex->op->inputs[port].name);
    else
        ow_text_append(&text, "%.200s: input %d", vertex->node->op, port);
    return text;
}

static ow_status analyse_again(ow_graph *graph, ow_report report, void *user) {
    if (!graph)
        return ow_fail(OW_ERROR_ARGUMENT, "the graph is null");
    ow_analysis_destroy(graph->analysis);
    return ow_analyse(graph, nullptr, report, user, &graph->analysis);
}

ow_status ow_graph_infer(ow_graph *graph) {
    return analyse_again(graph, nullptr, nullptr);
}

ow_status ow_graph_check(ow_graph *graph, ow_report report, void *user) {
    return report ? analyse_again(graph, report, user)
                  : ow_fail(OW_ERROR_ARGUMENT, "the function to report to is null");
}

ow_status ow_graph_type(const ow_graph *graph, ow_edge edge, ow_tensor *type) {
    if (!graph || !type || !graph->analysis)
        return ow_fail(
            OW_ERROR_ARGUMENT,
            "a pointer is null, or the graph has not been inferred since it last changed");
    int32_t tensor = OW_NONE;
    OW_TRY(ow_find_tensor(graph->analysis, edge, &tensor));
    *type = graph->analysis->tensors[tensor].type;
    return OW_OK;
}
