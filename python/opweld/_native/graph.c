/* Building, checking and planning graphs. */
#include "graph.h"

#define GRAPH "opweld graph"

static void destroy_graph(PyObject *capsule) {
    ow_graph_destroy(PyCapsule_GetPointer(capsule, GRAPH));
}

/* Each edge is (name or None, output). The names are borrowed. */
static ow_edge *read_edges(ow_arena *arena, PyObject *tuple, int32_t *count) {
    const Py_ssize_t size = PyTuple_Size(tuple);
    ow_edge *edges = size < 0 ? nullptr : take(arena, size, sizeof *edges);
    for (*count = 0; edges && *count < size; ++*count) {
        PyObject *name = nullptr;
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, *count), "Oi", &name, &edges[*count].output))
            return nullptr;
        edges[*count].node = name == Py_None ? nullptr : text_of(name);
        if (name != Py_None && !edges[*count].node)
            return nullptr;
    }
    return edges;
}

static ow_tensor *read_types(ow_arena *arena, PyObject *tuple, int32_t *count) {
    const Py_ssize_t size = PyTuple_Size(tuple);
    ow_tensor *types = size < 0 ? nullptr : take(arena, size, sizeof *types);
    for (*count = 0; types && *count < size; ++*count)
        if (!type_from_python(PyTuple_GetItem(tuple, *count), &types[*count]))
            return nullptr;
    return types;
}

static bool add_node(ow_graph *graph, ow_arena *arena, PyObject *fields) {
    ow_node node = {};
    PyObject *name = nullptr, *op = nullptr, *inputs = nullptr, *attrs = nullptr,
             *recorded = nullptr;
    if (!PyArg_ParseTuple(fields, "UUOO!O", &name, &op, &inputs, &PyDict_Type, &attrs, &recorded))
        return false;
    node.name = text_of(name);
    node.op = node.name ? text_of(op) : nullptr;
    node.inputs = node.op ? read_edges(arena, inputs, &node.input_count) : nullptr;
    node.recorded = node.inputs ? read_types(arena, recorded, &node.recorded_count) : nullptr;
    if (node.recorded &&
        attrs_from_dict(arena, ow_op_find(node.op), attrs, &node.attrs, &node.attr_count))
        return succeeded(ow_graph_add_node(graph, &node));
    if (node.name)
        locate_error("node '%.200s'", node.name);
    return false;
}

/* `nodes` is an iterator. */
static PyObject *graph_create(PyObject *module, PyObject *nodes) {
    (void)module;
    ow_graph *graph = nullptr;
    if (!succeeded(ow_graph_create(&graph)))
        return nullptr;
    for (PyObject *node = PyIter_Next(nodes), *next; node; node = next) {
        ow_arena arena = {};
        next = add_node(graph, &arena, node) ? PyIter_Next(nodes) : nullptr;
        ow_arena_release(&arena);
        Py_DECREF(node);
    }
    PyObject *capsule = PyErr_Occurred() ? nullptr : PyCapsule_New(graph, GRAPH, destroy_graph);
    if (!capsule)
        ow_graph_destroy(graph);
    return capsule;
}

static PyObject *graph_infer(PyObject *module, PyObject *capsule) {
    (void)module;
    ow_graph *graph = PyCapsule_GetPointer(capsule, GRAPH);
    return graph && succeeded(ow_graph_infer(graph)) ? Py_NewRef(Py_None) : nullptr;
}

static void collect(void *list, const ow_finding *finding) {
    if (!PyErr_Occurred())
        append_new(list, Py_BuildValue("(isN)", (int)finding->severity, finding->node,
                                       decode_message(finding->message)));
}

static PyObject *graph_check(PyObject *module, PyObject *capsule) {
    (void)module;
    ow_graph *graph = PyCapsule_GetPointer(capsule, GRAPH);
    PyObject *findings = graph ? PyList_New(0) : nullptr;
    const ow_status status = findings ? ow_graph_check(graph, collect, findings) : OW_OK;
    if (PyErr_Occurred() || !succeeded(status))
        Py_CLEAR(findings);
    return findings;
}

static PyObject *graph_types(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = nullptr;
    ow_edge edge = {};
    const ow_graph *graph = PyArg_ParseTuple(arguments, "Os", &capsule, &edge.node)
                                ? PyCapsule_GetPointer(capsule, GRAPH)
                                : nullptr;
    PyObject *types = graph ? PyList_New(0) : nullptr;
    for (ow_tensor type; types && ow_graph_type(graph, edge, &type) == OW_OK; edge.output++)
        if (!append_new(types, type_to_python(&type)))
            Py_CLEAR(types);
    return types;
}

ow_plan *plan_from_python(PyObject *recipe, ow_plan_request request) {
    PyObject *capsule = nullptr, *feeds = nullptr, *fetches = nullptr;
    int unfused = 0;
    const ow_graph *graph = PyArg_ParseTuple(recipe, "OOOp", &capsule, &feeds, &fetches, &unfused)
                                ? PyCapsule_GetPointer(capsule, GRAPH)
                                : nullptr;
    ow_arena arena = {};
    ow_plan *plan = nullptr;
    int32_t edge_count = 0;
    request.unfused = unfused != 0;
    request.feed_edges = graph ? read_edges(&arena, feeds, &edge_count) : nullptr;
    if (request.feed_edges && fetches != Py_None)
        request.fetches = read_edges(&arena, fetches, &request.fetch_count);
    if (request.feed_edges && (fetches == Py_None || request.fetches))
        succeeded(edge_count == request.feed_count
                      ? ow_plan_create(graph, &request, &plan)
                      : ow_fail(OW_ERROR_ARGUMENT, "the graph takes %d inputs, not %d", edge_count,
                                request.feed_count));
    ow_arena_release(&arena);
    return plan;
}

static PyObject *describe_group(const ow_plan_group *group) {
    PyObject *names = PyList_New(0);
    for (int32_t k = 0; names && k < group->node_count; k++)
        if (!append_new(names, PyUnicode_FromString(group->nodes[k])))
            Py_CLEAR(names);
    return Py_BuildValue("(NNiiN)", names, shape_to_python(&group->domain), group->reads,
                         group->writes, PyBool_FromLong(group->joins_bands));
}

static PyObject *describe_plan(const ow_plan *plan, int32_t feed_count) {
    PyObject *groups = PyList_New(0), *written = PyList_New(0);
    for (int32_t k = 0; groups && ow_plan_group_at(plan, k); k++)
        if (!append_new(groups, describe_group(ow_plan_group_at(plan, k))))
            Py_CLEAR(groups);
    for (int32_t k = 0; written && k < feed_count; k++)
        if (ow_plan_writes_feed(plan, k) && !append_new(written, PyLong_FromLong(k)))
            Py_CLEAR(written);
    return Py_BuildValue("(NnN)", groups, (Py_ssize_t)ow_plan_intermediate_size(plan), written);
}

static PyObject *graph_plan(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *recipe = nullptr, *types = nullptr;
    if (!PyArg_ParseTuple(arguments, "OO", &recipe, &types))
        return nullptr;
    ow_arena arena = {};
    ow_plan_request request = {};
    request.feeds = read_types(&arena, types, &request.feed_count);
    ow_plan *plan = request.feeds ? plan_from_python(recipe, request) : nullptr;
    PyObject *description = plan ? describe_plan(plan, request.feed_count) : nullptr;
    ow_plan_destroy(plan);
    ow_arena_release(&arena);
    return description;
}

PyMethodDef graph_functions[] = {
    {"graph_create", graph_create, METH_O},   {"graph_infer", graph_infer, METH_O},
    {"graph_check", graph_check, METH_O},     {"graph_types", graph_types, METH_VARARGS},
    {"graph_plan", graph_plan, METH_VARARGS}, {nullptr},
};
