/* Building and checking a graph. plan.h runs one. */
#ifndef OPWELD_GRAPH_H
#define OPWELD_GRAPH_H

#include <opweld/op.h>

OW_BEGIN_C

enum { OW_MAX_NODES = 1 << 20, OW_MAX_NODE_PORTS = 1 << 16, OW_CONTROL = -1 };

typedef struct ow_graph ow_graph;

/* An output of a node. With OW_CONTROL for `output`, it says only that the node runs first. A null
 * `node` is an input left unconnected. */
typedef struct ow_edge {
    const char *node;
    int32_t output;
} ow_edge;

typedef struct ow_node {
    const char *name;
    const char *op;        /* one that the registry lacks can be checked around, but not run */
    const ow_edge *inputs; /* data edges in port order, with control edges anywhere among them */
    int32_t input_count;
    const ow_attr *attrs;
    int32_t attr_count;
    /* What a file says of the outputs, as far as it is known. It is the type of a Data, RefData or
     * Variable node and of an unknown operator. Otherwise ow_graph_check compares it. */
    const ow_tensor *recorded;
    int32_t recorded_count;
} ow_node;

OW_API ow_status ow_graph_create(ow_graph **graph);
OW_API void ow_graph_destroy(ow_graph *graph);

/* Nodes come in any order: edges are resolved by name, later. Everything passed is copied. */
OW_API ow_status ow_graph_add_node(ow_graph *graph, const ow_node *node);
OW_API ow_status ow_graph_add_input(ow_graph *graph, const char *name, const ow_tensor *type);
/* `value` is row-major and on the host. */
OW_API ow_status ow_graph_add_constant(ow_graph *graph, const char *name, const ow_tensor *value);
/* State that outlives a run. The caller holds its buffer, and feeds it like an input. */
OW_API ow_status ow_graph_add_variable(ow_graph *graph, const char *name, const ow_tensor *type);
/* Adds the graph's one NetOutput node: its data edges are the results. */
OW_API ow_status ow_graph_set_outputs(ow_graph *graph, const ow_edge *edges, int32_t count);

typedef enum ow_severity {
    OW_FAULT,      /* the graph is wrong */
    OW_WARNING,    /* it runs, but probably not as meant */
    OW_UNVERIFIED, /* an operator that opweld lacks, or inputs whose types are unknown */
} ow_severity;

typedef struct ow_finding {
    ow_severity severity;
    const char *node;
    const char *message; /* names the node, the operator and the port */
} ow_finding;

typedef void (*ow_report)(void *user, const ow_finding *finding);

/* Infers every tensor's dtype and shape, and fails with the first fault. */
OW_API ow_status ow_graph_infer(ow_graph *graph);

/* Infers past every fault, compares the recorded types, and reports all that it finds. The status
 * tells only whether the check could be made. */
OW_API ow_status ow_graph_check(ow_graph *graph, ow_report report, void *user);

/* The type of an edge, from the latest ow_graph_infer or ow_graph_check. */
OW_API ow_status ow_graph_type(const ow_graph *graph, ow_edge edge, ow_tensor *type);

OW_END_C

#endif
