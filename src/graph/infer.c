/* Gives every tensor its type. */
#include "core/attr.h"
#include "graph/analysis.h"

static const ow_tensor unknown = {.shape.rank = OW_UNKNOWN_RANK};

/* Fills in what `type` leaves unknown. False, with `type` unchanged, if the two contradict. */
static bool refine(ow_tensor *type, const ow_tensor *other) {
    const bool dtypes_agree = !type->dtype || !other->dtype || type->dtype == other->dtype;
    ow_shape shape = type->shape;
    if (!dtypes_agree || !ow_shape_refine(&shape, &other->shape) || ow_shape_validate(&shape))
        return false;
    type->dtype = type->dtype ? type->dtype : other->dtype;
    type->shape = shape;
    ow_set_row_major(type);
    return true;
}

static ow_tensor *output_of(const ow_analysis *analysis, const ow_vertex *vertex, int32_t port) {
    return &analysis->tensors[vertex->first_output + port].type;
}

/* A recorded type may tell more than inference can, and so helps the nodes that follow. */
static void use_recorded(const ow_analysis *analysis, const ow_vertex *vertex) {
    const ow_node *node = vertex->node;
    if (analysis->report && vertex->output_count > 0 && node->recorded_count > vertex->output_count)
        ow_note(analysis, OW_FAULT, vertex,
                ow_fail(OW_ERROR_GRAPH, "%s: %d outputs are recorded, but it has %d", node->op,
                        node->recorded_count, vertex->output_count));
    for (int32_t port = 0; port < node->recorded_count && port < vertex->output_count; port++) {
        ow_tensor *type = output_of(analysis, vertex, port);
        if (!refine(type, &node->recorded[port]) && analysis->report && vertex->op)
            ow_note(analysis, OW_FAULT, vertex,
                    ow_fail(OW_ERROR_GRAPH, "%s: output '%s' is recorded as %s, but it is %s",
                            node->op, vertex->op->outputs[port].name,
                            ow_type_text(&node->recorded[port]).text, ow_type_text(type).text));
    }
}

/* The type that an input or a constant declares. */
static const ow_tensor *declared_type(const ow_vertex *vertex) {
    const ow_node *node = vertex->node;
    const bool is_input = ow_vertex_is(vertex, OW_INPUT);
    const ow_tensor *recorded = node->recorded_count > 0 ? node->recorded : &unknown;
    if (!is_input && !ow_vertex_is(vertex, OW_CONSTANT))
        return &unknown;
    for (int32_t k = 0; k < node->attr_count && !(is_input && recorded->dtype); k++)
        if (node->attrs[k].kind == OW_ATTR_TENSOR && node->attrs[k].tensor)
            return node->attrs[k].tensor;
    return recorded;
}

static ow_status take_feed(ow_analysis *analysis, const ow_graph_tensor *replaced) {
    const ow_vertex *vertex = &analysis->vertices[replaced->producer];
    const ow_tensor *feed = &analysis->request->feeds[replaced->stand_in - analysis->first_feed];
    ow_tensor declared = *declared_type(vertex);
    const ow_status status = ow_type_validate(feed);
    if (status)
        return ow_note(analysis, OW_FAULT, vertex, status);
    const bool number_fits = feed->dtype == OW_NUMBER && ow_dtype_in(declared.dtype, OW_FLOATS) &&
                             declared.shape.rank == 0;
    if (!feed->dtype || !ow_shape_is_known(&feed->shape) ||
        !(number_fits || refine(&declared, feed)))
        return ow_note(analysis, OW_FAULT, vertex,
                       ow_fail(declared.dtype && declared.dtype != feed->dtype ? OW_ERROR_DTYPE
                                                                               : OW_ERROR_SHAPE,
                               "%.200s: it is fed %s; it takes %s, with no extent left unknown",
                               vertex->node->op, ow_type_text(feed).text,
                               ow_type_text(&declared).text));
    analysis->tensors[replaced->stand_in].type = *feed;
    return OW_OK;
}

static bool is_doubtful(const ow_analysis *analysis, int32_t input) {
    if (input == OW_NONE)
        return true;
    const ow_graph_tensor *tensor = &analysis->tensors[input];
    return !tensor->type.dtype || (tensor->type.shape.rank == OW_UNKNOWN_RANK &&
                                   analysis->vertices[tensor->producer].unverified);
}

static ow_status apply_rules(ow_analysis *analysis, ow_vertex *vertex, ow_attr *attrs) {
    const ow_op *op = vertex->op;
    const ow_op_kind kind = ow_kind_of(op);
    ow_tensor inputs[OW_MAX_INPUTS], outputs[OW_MAX_OUTPUTS];
    ow_args args = {inputs, vertex->input_count, vertex->node->attrs, vertex->node->attr_count};
    for (int32_t k = 0; k < vertex->input_count && k < op->input_count; k++)
        if (vertex->inputs[k] == OW_NONE)
            inputs[k] = unknown;
        else
            ow_input_type(analysis, vertex, k, &inputs[k]);
    if (kind == OW_INPUT)
        inputs[0] = *declared_type(vertex);
    if (kind == OW_INPUT || kind == OW_RESULTS)
        args.input_count = op->input_count;
    for (int32_t k = 0; k < op->input_count; k++) /* a plan must not depend on other data */
        inputs[k].data = op->inputs[k].by_value && k < args.input_count ? inputs[k].data : nullptr;
    OW_TRY(ow_infer(op, &args, attrs, outputs, op->output_count));
    for (int32_t k = 0; k < op->output_count; k++)
        *output_of(analysis, vertex, k) = outputs[k];
    if (kind == OW_CONSTANT && attrs[0].tensor)
        output_of(analysis, vertex, 0)->data = attrs[0].tensor->data;
    return OW_OK;
}

static ow_status infer_vertex(ow_analysis *analysis, ow_vertex *vertex) {
    ow_attr *attrs;
    OW_TAKE(&analysis->arena, attrs, vertex->op ? vertex->op->attr_count : 0);
    vertex->attrs = attrs;
    ow_status status = vertex->op ? apply_rules(analysis, vertex, attrs)
                                  : ow_fail(OW_ERROR_UNSUPPORTED, "opweld has no operator '%.200s'",
                                            vertex->node->op);
    if (status == OW_OK && analysis->report)
        ow_warn_of_ruined_constants(analysis, vertex);
    for (int32_t k = 0; status == OW_OK && analysis->report &&
                        ow_kind_of(vertex->op) <= OW_CALLBACK && k < vertex->input_count;
         k++)
        if (is_doubtful(analysis, vertex->inputs[k]))
            status = ow_fail(OW_ERROR_UNSUPPORTED, "%s has no known type",
                             ow_input_text(vertex, k).text);
    vertex->unverified = status != OW_OK;
    if (status)
        OW_TRY(
            ow_note(analysis,
                    status == OW_ERROR_UNSUPPORTED && !analysis->request ? OW_UNVERIFIED : OW_FAULT,
                    vertex, status));
    if (!analysis->request)
        use_recorded(analysis, vertex);
    return OW_OK;
}

/* For a plan: an input of the graph must be fed, and so must a constant that lacks its data. */
static ow_status require_data(const ow_analysis *analysis, int32_t tensor) {
    if (tensor == OW_NONE || ow_is_feed(analysis, tensor))
        return OW_OK;
    const ow_tensor *type = &analysis->tensors[tensor].type;
    const ow_vertex *vertex = &analysis->vertices[analysis->tensors[tensor].producer];
    const bool stripped = ow_vertex_is(vertex, OW_CONSTANT) && !type->data &&
                          (!type->dtype || ow_shape_count(&type->shape) != 0);
    if (!stripped && !ow_vertex_is(vertex, OW_INPUT))
        return OW_OK;
    return ow_note(analysis, OW_FAULT, vertex,
                   ow_fail(OW_ERROR_GRAPH, "%s: %sit must be fed, as %s", vertex->node->op,
                           stripped ? "its data is missing, so " : "", ow_type_text(type).text));
}

static ow_status require_values(const ow_analysis *analysis, const ow_vertex *vertex) {
    for (int32_t k = 0; k < vertex->input_count && k < vertex->op->input_count; k++) {
        const ow_tensor *type =
            vertex->op->inputs[k].by_value ? &analysis->tensors[vertex->inputs[k]].type : nullptr;
        if (type && ow_count(&type->shape) > 0 &&
            !(type->data && type->device.kind == OW_CPU && ow_is_row_major(type)))
            return ow_note(analysis, OW_FAULT, vertex,
                           ow_fail(OW_ERROR_UNSUPPORTED,
                                   "%s decides a shape, so it must be a constant, or be fed from a "
                                   "contiguous array on the host",
                                   ow_input_text(vertex, k).text));
    }
    return OW_OK;
}

ow_status ow_infer_graph(ow_analysis *analysis) {
    for (int32_t k = 0; analysis->request && k < analysis->first_feed; k++)
        if (analysis->tensors[k].stand_in != k)
            OW_TRY(take_feed(analysis, &analysis->tensors[k]));
    for (int32_t position = 0; position < analysis->needed; position++) {
        ow_vertex *vertex = ow_vertex_at(analysis, position);
        for (int32_t k = 0; analysis->request && k < vertex->input_count; k++)
            OW_TRY(require_data(analysis, vertex->inputs[k]));
        if (analysis->request && vertex->op)
            OW_TRY(require_values(analysis, vertex));
        OW_TRY(infer_vertex(analysis, vertex));
    }
    for (int32_t k = 0; analysis->request && k < analysis->result_count; k++)
        OW_TRY(require_data(analysis, analysis->results[k]));
    return OW_OK;
}
