#include "graph/graph.h"

#include "core/attr.h"
#include "graph/analysis.h"

#include <string.h>

ow_status ow_graph_create(ow_graph **graph) {
    if (!graph)
        return ow_fail(OW_ERROR_ARGUMENT, "the place for the graph is null");
    *graph = ow_allocate(sizeof **graph);
    if (!*graph)
        return OW_ERROR_MEMORY;
    **graph = (ow_graph){};
    return OW_OK;
}

void ow_graph_destroy(ow_graph *graph) {
    if (!graph)
        return;
    ow_analysis_destroy(graph->analysis);
    ow_arena_release(&graph->arena);
    ow_release(graph);
}

/* The entry that holds the name, or the free one where it would go. */
static int32_t *entry_for(const ow_graph *graph, const char *name) {
    uint64_t hash = 0;
    for (const char *letter = name; *letter; letter++)
        hash = (hash + (unsigned char)*letter) * 0x9e3779b97f4a7c15U;
    for (hash >>= 32;; hash++) {
        int32_t *entry = &graph->by_name[hash & (2 * graph->capacity - 1)];
        if (*entry == 0 || strcmp(graph->nodes[*entry - 1]->name, name) == 0)
            return entry;
    }
}

int32_t ow_graph_find(const ow_graph *graph, const char *name) {
    return name && graph->capacity ? *entry_for(graph, name) - 1 : -1;
}

static ow_status grow(ow_graph *graph) {
    const uint32_t capacity = graph->capacity ? 2 * graph->capacity : 16;
    const ow_node **nodes;
    int32_t *by_name;
    OW_TAKE(&graph->arena, nodes, capacity);
    OW_TAKE(&graph->arena, by_name, 2 * capacity);
    for (int32_t k = 0; k < graph->node_count; k++)
        nodes[k] = graph->nodes[k];
    graph->nodes = nodes;
    graph->by_name = by_name;
    graph->capacity = capacity;
    for (int32_t k = 0; k < graph->node_count; k++)
        *entry_for(graph, nodes[k]->name) = k + 1;
    return OW_OK;
}

static ow_status check_node(const ow_graph *graph, const ow_node *node) {
    if (!node->op)
        return ow_fail(OW_ERROR_ARGUMENT, "its operator's name is null");
    if (graph->node_count == OW_MAX_NODES)
        return ow_fail(OW_ERROR_LIMIT, "the graph is at its limit of %d nodes", OW_MAX_NODES);
    if (ow_graph_find(graph, node->name) >= 0)
        return ow_fail(OW_ERROR_GRAPH, "another node has that name");
    OW_TRY(ow_check_list("inputs", node->inputs, node->input_count, OW_MAX_NODE_PORTS));
    OW_TRY(ow_check_list("attributes", node->attrs, node->attr_count, OW_MAX_NODE_PORTS));
    OW_TRY(
        ow_check_list("recorded types", node->recorded, node->recorded_count, OW_MAX_NODE_PORTS));
    for (int32_t k = 0; k < node->attr_count; k++)
        OW_TRY(ow_attr_validate(&node->attrs[k]));
    for (int32_t k = 0; k < node->recorded_count; k++) {
        const ow_status status = ow_type_validate(&node->recorded[k]);
        if (status)
            return ow_fail_in(status, "output %d", k);
    }
    return OW_OK;
}

static ow_status copy_node(ow_arena *arena, const ow_node *node, ow_node *copy) {
    ow_edge *inputs;
    OW_COPY(arena, copy->name, node->name, strlen(node->name) + 1);
    OW_COPY(arena, copy->op, node->op, strlen(node->op) + 1);
    OW_COPY(arena, copy->recorded, node->recorded, node->recorded_count);
    OW_COPY(arena, inputs, node->inputs, node->input_count);
    copy->inputs = inputs;
    for (int32_t k = 0; k < node->input_count; k++)
        if (inputs[k].node)
            OW_COPY(arena, inputs[k].node, node->inputs[k].node, strlen(node->inputs[k].node) + 1);
    return ow_attrs_copy(arena, node->attrs, node->attr_count, &copy->attrs);
}

ow_status ow_graph_add_node(ow_graph *graph, const ow_node *node) {
    if (!graph || !node || !node->name)
        return ow_fail(OW_ERROR_ARGUMENT, "the graph, the node or its name is null");
    const ow_status status = check_node(graph, node);
    if (status)
        return ow_fail_in(status, "node '%.200s'", node->name);
    if ((uint32_t)graph->node_count == graph->capacity)
        OW_TRY(grow(graph));
    ow_node *copy;
    OW_COPY(&graph->arena, copy, node, 1);
    OW_TRY(copy_node(&graph->arena, node, copy));
    graph->nodes[graph->node_count] = copy;
    *entry_for(graph, copy->name) = graph->node_count + 1;
    graph->node_count++;
    ow_analysis_destroy(graph->analysis);
    graph->analysis = nullptr;
    return OW_OK;
}

ow_status ow_graph_add_input(ow_graph *graph, const char *name, const ow_tensor *type) {
    return ow_graph_add_node(graph,
                             &(ow_node){name, "Data", .recorded = type, .recorded_count = 1});
}

ow_status ow_graph_add_variable(ow_graph *graph, const char *name, const ow_tensor *type) {
    return ow_graph_add_node(graph,
                             &(ow_node){name, "Variable", .recorded = type, .recorded_count = 1});
}

ow_status ow_graph_add_constant(ow_graph *graph, const char *name, const ow_tensor *value) {
    if (!value)
        return ow_fail(OW_ERROR_ARGUMENT, "the constant's value is null");
    const ow_attr attr = {"value", OW_ATTR_TENSOR, .tensor = value};
    return ow_graph_add_node(graph, &(ow_node){name, "Const", .attrs = &attr, .attr_count = 1});
}

ow_status ow_graph_set_outputs(ow_graph *graph, const ow_edge *edges, int32_t count) {
    return ow_graph_add_node(graph, &(ow_node){"NetOutput", "NetOutput", edges, count});
}
