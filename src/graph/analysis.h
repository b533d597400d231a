/* What checking and planning both need to know of a graph. Three passes fill it in: link.c resolves
 * and orders, versions.c works out what in-place writes mean, and infer.c gives the types. */
#ifndef OW_GRAPH_ANALYSIS_H
#define OW_GRAPH_ANALYSIS_H

#include "graph/graph.h"
#include "graph/order.h"
#include "ops/infer.h"

#include <opweld/plan.h>

enum { OW_NONE = -1 };

/* A node. */
typedef struct ow_vertex {
    const ow_node *node;
    const ow_op *op;      /* nullptr if the registry lacks it */
    const ow_attr *attrs; /* in the descriptor's order, once inferred */
    int32_t *inputs;      /* tensors, or OW_NONE */
    int32_t *named; /* the same, before versions.c; a later version may have more leading ones */
    int32_t input_count;
    int32_t first_output, output_count;
    bool dangles; /* some edge leads nowhere */
    bool unverified;
} ow_vertex;

/* An output of a node, or a feed. An in-place write makes a new tensor in the same buffer. */
typedef struct ow_graph_tensor {
    ow_tensor type;         /* with data if it is a constant or a feed */
    int32_t producer;       /* OW_NONE for a feed */
    int32_t stand_in;       /* the feed that replaces it, or itself */
    int32_t buffer;         /* the first tensor in its buffer */
    int32_t previous, next; /* in its buffer, or OW_NONE */
} ow_graph_tensor;

typedef struct ow_analysis {
    ow_arena arena;
    const ow_graph *graph;
    const ow_plan_request *request; /* nullptr unless it is for a plan */
    ow_report report;               /* nullptr: the first fault ends it */
    void *user;

    /* For a plan, both arrays have room for one more for each result. */
    ow_vertex *vertices;
    ow_graph_tensor *tensors;
    int32_t vertex_count, tensor_count, first_feed;
    int32_t *results, *named_results, result_count; /* tensors, as in a vertex */
    ow_order order;
    int32_t needed; /* how many of the order's vertices count */
} ow_analysis;

ow_status ow_analyse(const ow_graph *graph, const ow_plan_request *request, ow_report report,
                     void *user, ow_analysis **analysis);
void ow_analysis_destroy(ow_analysis *analysis);

ow_status ow_link(ow_analysis *analysis);
ow_status ow_resolve_versions(ow_analysis *analysis);
ow_status ow_infer_graph(ow_analysis *analysis);
void ow_warn_of_ruined_constants(ow_analysis *analysis, const ow_vertex *vertex);

/* Reports this thread's message against the vertex. It gives `status` back only for a fault that
 * ends the analysis. */
ow_status ow_note(const ow_analysis *analysis, ow_severity severity, const ow_vertex *vertex,
                  ow_status status);

/* The tensor that an edge names, before feeds replace any. */
ow_status ow_find_tensor(const ow_analysis *analysis, ow_edge edge, int32_t *tensor);
/* Such as "input 'x1'", or "input 3" where the port has no name. */
ow_text ow_input_text(const ow_vertex *vertex, int32_t port);

static inline bool ow_vertex_is(const ow_vertex *vertex, ow_op_kind kind) {
    return vertex->op && ow_kind_of(vertex->op) == kind;
}

static inline ow_vertex *ow_vertex_at(const ow_analysis *analysis, int32_t position) {
    return &analysis->vertices[analysis->order.list[position]];
}

/* The type of a connected input as its node sees it. */
static inline void ow_input_type(const ow_analysis *analysis, const ow_vertex *vertex, int32_t port,
                                 ow_tensor *type) {
    *type = analysis->tensors[vertex->named[port]].type;
    type->data = analysis->tensors[vertex->inputs[port]].type.data;
}

static inline bool ow_is_feed(const ow_analysis *analysis, int32_t tensor) {
    return analysis->tensors[tensor].producer == OW_NONE;
}

#endif
