/* A graph as it was built: nodes that refer to each other by name. */
#ifndef OW_GRAPH_GRAPH_H
#define OW_GRAPH_GRAPH_H

#include "core/memory.h"

#include <opweld/graph.h>

struct ow_graph {
    ow_arena arena;
    const ow_node **nodes;
    int32_t node_count;
    int32_t *by_name;             /* open addressing: a node's index plus 1 */
    uint32_t capacity;            /* of nodes; the table is twice that */
    struct ow_analysis *analysis; /* the latest, until a node is added */
};

/* The node's index, or -1. */
int32_t ow_graph_find(const ow_graph *graph, const char *name);

#endif
