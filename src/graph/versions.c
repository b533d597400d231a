/* Gives in-place writes one meaning. A reader sees the last write that edges order before it, and
 * goes before the next. After this pass each input names just the version that it reads. */
#include "graph/analysis.h"

static int32_t writer_of(const ow_analysis *analysis, int32_t version) {
    return analysis->tensors[version].producer;
}

static int32_t version_seen(ow_analysis *analysis, int32_t reader, int32_t named,
                            const int32_t *latest) {
    int32_t version = latest[analysis->tensors[named].buffer];
    while (version != named && analysis->tensors[version].previous != OW_NONE &&
           !ow_order_waits_for(&analysis->order, reader, writer_of(analysis, version)))
        version = analysis->tensors[version].previous;
    return version;
}

static ow_status add_version(ow_analysis *analysis, ow_vertex *vertex, int32_t port,
                             int32_t *latest) {
    const int32_t input = vertex->op->outputs[port].follows, written = vertex->first_output + port;
    if (input >= vertex->input_count || vertex->inputs[input] == OW_NONE)
        return OW_OK;
    const int32_t buffer = analysis->tensors[vertex->inputs[input]].buffer,
                  previous = latest[buffer];
    const int32_t origin = analysis->tensors[buffer].producer;
    const char *problem = nullptr;
    if (origin != OW_NONE && ow_vertex_is(&analysis->vertices[origin], OW_CONSTANT))
        problem = "is a constant";
    else if (writer_of(analysis, previous) == vertex - analysis->vertices)
        problem = "is the same buffer as another such input";
    if (problem)
        return ow_note(analysis, OW_FAULT, vertex,
                       ow_fail(OW_ERROR_GRAPH, "%s is updated in place, but %s",
                               ow_input_text(vertex, input).text, problem));
    vertex->inputs[input] = previous;
    analysis->tensors[previous].next = latest[buffer] = written;
    analysis->tensors[written].previous = previous;
    analysis->tensors[written].buffer = buffer;
    return OW_OK;
}

static void warn_of_races(ow_analysis *analysis, int32_t index) {
    const ow_vertex *vertex = &analysis->vertices[index];
    for (int32_t port = 0; port < vertex->input_count; port++) {
        if (vertex->inputs[port] == OW_NONE)
            continue;
        const ow_graph_tensor *read = &analysis->tensors[vertex->inputs[port]];
        int32_t other = OW_NONE;
        if (read->next != OW_NONE && writer_of(analysis, read->next) != index)
            other = ow_order_waits_for(&analysis->order, writer_of(analysis, read->next), index)
                        ? OW_NONE
                        : writer_of(analysis, read->next);
        else if (read->next != OW_NONE && read->previous != OW_NONE) /* one write after another */
            other = ow_order_waits_for(&analysis->order, index, read->producer) ? OW_NONE
                                                                                : read->producer;
        if (other != OW_NONE)
            ow_note(
                analysis, OW_WARNING, vertex,
                ow_fail(
                    OW_ERROR_GRAPH,
                    "%s is written in place by node '%.200s', and no edge orders the two. opweld "
                    "runs this node %s, but a device may not; add a control edge",
                    ow_input_text(vertex, port).text, analysis->vertices[other].node->name,
                    other == read->producer ? "second" : "first"));
    }
}

ow_status ow_resolve_versions(ow_analysis *analysis) {
    int32_t *latest; /* by buffer */
    OW_TAKE(&analysis->arena, latest, analysis->tensor_count);
    for (int32_t k = 0; k < analysis->tensor_count; k++)
        latest[k] = k;
    for (int32_t position = 0; position < analysis->needed; position++) {
        ow_vertex *vertex = ow_vertex_at(analysis, position);
        for (int32_t port = 0; port < vertex->input_count; port++)
            if (vertex->inputs[port] != OW_NONE)
                vertex->inputs[port] = version_seen(analysis, analysis->order.list[position],
                                                    vertex->inputs[port], latest);
        for (int32_t port = 0; vertex->op && port < vertex->output_count; port++)
            if (vertex->op->outputs[port].in_place)
                OW_TRY(add_version(analysis, vertex, port, latest));
    }
    for (int32_t position = 0; analysis->report && position < analysis->needed; position++)
        warn_of_races(analysis, analysis->order.list[position]);
    return OW_OK;
}
