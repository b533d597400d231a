/* Resolves edges, puts feeds in place, and orders the nodes that count. */
#include "graph/analysis.h"

enum {
    MOST_UNRECORDED_OUTPUTS = 256, /* of an unknown operator */
    MOST_TENSORS = 1 << 22,
    MOST_EDGES = 1 << 25,
};

ow_status ow_find_tensor(const ow_analysis *analysis, ow_edge edge, int32_t *tensor) {
    const int32_t index = ow_graph_find(analysis->graph, edge.node);
    if (index < 0)
        return ow_fail(OW_ERROR_GRAPH, "there is no node '%.200s'", edge.node ? edge.node : "");
    const ow_vertex *vertex = &analysis->vertices[index];
    if (edge.output < 0 || edge.output >= vertex->output_count)
        return ow_fail(OW_ERROR_GRAPH, "node '%.200s' has %d outputs, so there is no '%.200s:%d'",
                       edge.node, vertex->output_count, edge.node, edge.output);
    *tensor = vertex->first_output + edge.output;
    return OW_OK;
}

/* An unknown operator has whatever outputs are asked of it. */
static void allow_outputs(ow_analysis *analysis, const ow_edge *edges, int32_t count) {
    for (int32_t k = 0; edges && k < count; k++) {
        const int32_t index = ow_graph_find(analysis->graph, edges[k].node);
        ow_vertex *vertex = index < 0 ? nullptr : &analysis->vertices[index];
        if (vertex && !vertex->op && edges[k].output < MOST_UNRECORDED_OUTPUTS)
            vertex->output_count = (int32_t)ow_max(vertex->output_count, edges[k].output + 1);
    }
}

static ow_status make_vertices(ow_analysis *analysis, int64_t *edge_count) {
    const ow_graph *graph = analysis->graph;
    const ow_plan_request *request = analysis->request;
    int32_t most_results = request && request->fetches ? request->fetch_count : 0;
    const ow_op **ops;
    OW_TAKE(&analysis->arena, ops, graph->node_count);
    bool any_unknown = false;
    for (int32_t k = 0; k < graph->node_count; k++) {
        ops[k] = ow_op_find(graph->nodes[k]->op);
        any_unknown |= !ops[k];
        *edge_count += graph->nodes[k]->input_count;
        if (ops[k] && ow_kind_of(ops[k]) == OW_RESULTS)
            most_results = (int32_t)ow_max(most_results, graph->nodes[k]->input_count);
    }
    analysis->vertex_count = graph->node_count;
    OW_TAKE(&analysis->arena, analysis->vertices, graph->node_count + most_results);
    for (int32_t k = 0; k < graph->node_count; k++)
        analysis->vertices[k] = (ow_vertex){
            graph->nodes[k], ops[k],
            .output_count = ops[k] ? ops[k]->output_count : graph->nodes[k]->recorded_count};
    for (int32_t k = 0; any_unknown && k < graph->node_count; k++)
        allow_outputs(analysis, graph->nodes[k]->inputs, graph->nodes[k]->input_count);
    if (request)
        allow_outputs(analysis, request->feed_edges, request->feed_count);
    analysis->result_count = most_results;
    return OW_OK;
}

static ow_status make_tensors(ow_analysis *analysis, int64_t edge_count) {
    int64_t count = 0;
    for (int32_t k = 0; k < analysis->vertex_count && count <= MOST_TENSORS; k++) {
        analysis->vertices[k].first_output = (int32_t)count;
        count += analysis->vertices[k].output_count;
    }
    analysis->first_feed = (int32_t)count;
    count += analysis->request ? analysis->request->feed_count : 0;
    if (count > MOST_TENSORS || edge_count > MOST_EDGES)
        return ow_fail(OW_ERROR_LIMIT, "the graph is above the limit of %d tensors or %d edges",
                       MOST_TENSORS, MOST_EDGES);
    analysis->tensor_count = (int32_t)count;
    OW_TAKE(&analysis->arena, analysis->tensors, count + analysis->result_count);
    for (int32_t k = 0; k < count + analysis->result_count; k++) {
        ow_graph_tensor *tensor = &analysis->tensors[k];
        tensor->type.shape.rank = OW_UNKNOWN_RANK;
        tensor->producer = tensor->previous = tensor->next = OW_NONE;
        tensor->stand_in = tensor->buffer = k;
    }
    for (int32_t k = 0; k < analysis->vertex_count; k++)
        for (int32_t port = 0; port < analysis->vertices[k].output_count; port++)
            analysis->tensors[analysis->vertices[k].first_output + port].producer = k;
    return OW_OK;
}

static ow_status place_feed(ow_analysis *analysis, int32_t index, int32_t replaced) {
    ow_graph_tensor *tensor = &analysis->tensors[replaced];
    if (tensor->stand_in != replaced)
        return ow_fail(OW_ERROR_ARGUMENT, "node '%.200s' is fed twice",
                       analysis->vertices[tensor->producer].node->name);
    tensor->stand_in = analysis->first_feed + index;
    return OW_OK;
}

static ow_status place_feeds(ow_analysis *analysis) {
    const ow_plan_request *request = analysis->request;
    for (int32_t k = 0; request->feed_edges && k < request->feed_count; k++) {
        int32_t replaced = OW_NONE;
        if (ow_find_tensor(analysis, request->feed_edges[k], &replaced))
            return ow_fail_in(OW_ERROR_GRAPH, "cannot feed");
        OW_TRY(place_feed(analysis, k, replaced));
    }
    int32_t inputs = 0;
    for (int32_t k = 0; !request->feed_edges && k < analysis->vertex_count; k++)
        if (ow_vertex_is(&analysis->vertices[k], OW_INPUT) && inputs++ < request->feed_count)
            OW_TRY(place_feed(analysis, inputs - 1, analysis->vertices[k].first_output));
    if (!request->feed_edges && inputs != request->feed_count)
        return ow_fail(OW_ERROR_ARGUMENT, "the graph takes %d inputs, not %d", inputs,
                       request->feed_count);
    return OW_OK;
}

/* Edges that lead nowhere become OW_NONE here, and are reported only if their node counts. */
static ow_status link_vertex(ow_analysis *analysis, int32_t index, ow_wait **waits) {
    ow_vertex *vertex = &analysis->vertices[index];
    OW_TAKE(&analysis->arena, vertex->inputs, vertex->node->input_count);
    for (int32_t k = 0; k < vertex->node->input_count; k++) {
        const ow_edge edge = vertex->node->inputs[k];
        int32_t tensor = OW_NONE, before = OW_NONE;
        if (edge.output == OW_CONTROL) {
            before = ow_graph_find(analysis->graph, edge.node);
            vertex->dangles |= before < 0;
        } else if (edge.node && ow_find_tensor(analysis, edge, &tensor) == OW_OK) {
            tensor = analysis->tensors[tensor].stand_in;
            before = analysis->tensors[tensor].producer;
        }
        if (edge.output != OW_CONTROL) {
            vertex->inputs[vertex->input_count++] = tensor;
            vertex->dangles |= tensor == OW_NONE;
        }
        if (before >= 0)
            *(*waits)++ = (ow_wait){index, before};
    }
    OW_COPY(&analysis->arena, vertex->named, vertex->inputs, vertex->input_count);
    return OW_OK;
}

static ow_status report_dangling(const ow_analysis *analysis, const ow_vertex *vertex) {
    /* An unknown operator may have optional inputs, and an input of the graph has no producer. */
    const bool needs_all = vertex->op && !ow_vertex_is(vertex, OW_INPUT);
    for (int32_t k = 0, port = 0, tensor = 0; k < vertex->node->input_count; k++) {
        const ow_edge edge = vertex->node->inputs[k];
        ow_status status = OW_OK;
        if (edge.output == OW_CONTROL && ow_graph_find(analysis->graph, edge.node) < 0)
            status =
                ow_fail(OW_ERROR_GRAPH,
                        "%.200s: it has a control edge from '%.200s', and there is no such node",
                        vertex->node->op, edge.node ? edge.node : "");
        else if (edge.output != OW_CONTROL && !edge.node && needs_all)
            status =
                ow_fail(OW_ERROR_GRAPH, "%s is not connected", ow_input_text(vertex, port).text);
        else if (edge.output != OW_CONTROL && edge.node && ow_find_tensor(analysis, edge, &tensor))
            status = ow_fail_in(OW_ERROR_GRAPH, "%s", ow_input_text(vertex, port).text);
        if (status)
            OW_TRY(ow_note(analysis, OW_FAULT, vertex, status));
        port += edge.output != OW_CONTROL;
    }
    return OW_OK;
}

static ow_status visit_fetches(ow_analysis *analysis) {
    const ow_plan_request *request = analysis->request;
    analysis->result_count = request->fetch_count;
    OW_TAKE(&analysis->arena, analysis->results, request->fetch_count);
    analysis->named_results = analysis->results;
    for (int32_t k = 0; k < request->fetch_count; k++) {
        int32_t tensor = OW_NONE;
        if (ow_find_tensor(analysis, request->fetches[k], &tensor))
            return ow_fail_in(OW_ERROR_GRAPH, "cannot fetch");
        tensor = analysis->results[k] = analysis->tensors[tensor].stand_in;
        if (!ow_is_feed(analysis, tensor))
            ow_order_visit(&analysis->order, analysis->tensors[tensor].producer);
    }
    analysis->needed = analysis->order.count;
    return OW_OK;
}

static bool writes_in_place(const ow_vertex *vertex) {
    for (int32_t k = 0; vertex->op && k < vertex->op->output_count; k++)
        if (vertex->op->outputs[k].in_place)
            return true;
    return false;
}

static ow_status visit_all(ow_analysis *analysis) {
    const ow_vertex *results = nullptr;
    analysis->result_count = 0;
    for (int32_t k = 0; k < analysis->vertex_count; k++) {
        const ow_vertex *vertex = &analysis->vertices[k];
        if (ow_vertex_is(vertex, OW_RESULTS) && results)
            OW_TRY(ow_note(analysis, OW_FAULT, vertex,
                           ow_fail(OW_ERROR_GRAPH,
                                   "NetOutput: a graph has one, and node '%.200s' is the first",
                                   results->node->name)));
        if (ow_vertex_is(vertex, OW_RESULTS) && !results) {
            results = vertex;
            analysis->results = vertex->inputs;
            analysis->named_results = vertex->named;
            analysis->result_count = vertex->input_count;
        }
        /* For a check every node counts, and findings come in the order of the file if they can. */
        if (!analysis->request || vertex == results || writes_in_place(vertex))
            ow_order_visit(&analysis->order, k);
    }
    analysis->needed = analysis->order.count;
    for (int32_t k = 0; k < analysis->vertex_count; k++)
        ow_order_visit(&analysis->order, k);
    return OW_OK;
}

ow_status ow_link(ow_analysis *analysis) {
    const ow_plan_request *request = analysis->request;
    int64_t edge_count = 0;
    OW_TRY(make_vertices(analysis, &edge_count));
    OW_TRY(make_tensors(analysis, edge_count));
    if (request)
        OW_TRY(place_feeds(analysis));
    ow_wait *waits;
    OW_TAKE(&analysis->arena, waits, edge_count);
    ow_wait *end = waits;
    for (int32_t k = 0; k < analysis->vertex_count; k++)
        OW_TRY(link_vertex(analysis, k, &end));
    ow_order *order = &analysis->order;
    OW_TRY(ow_order_create(order, &analysis->arena, analysis->vertex_count, waits,
                           (int32_t)(end - waits)));
    OW_TRY(request && request->fetches ? visit_fetches(analysis) : visit_all(analysis));

    for (int32_t k = 0; k < order->count; k++)
        if (ow_vertex_at(analysis, k)->dangles)
            OW_TRY(report_dangling(analysis, ow_vertex_at(analysis, k)));
    for (const ow_wait *cycle = order->cycles; cycle < order->cycles + order->cycle_count;
         cycle++) {
        const ow_vertex *vertex = &analysis->vertices[cycle->item];
        OW_TRY(ow_note(analysis, OW_FAULT, vertex,
                       ow_fail(OW_ERROR_GRAPH,
                               "%.200s: it is in a cycle: it needs node '%.200s', which needs it",
                               vertex->node->op, analysis->vertices[cycle->before].node->name)));
    }
    return OW_OK;
}
