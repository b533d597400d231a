/* Planning a graph for known types, and running it. */
#ifndef OPWELD_PLAN_H
#define OPWELD_PLAN_H

#include <opweld/graph.h>
#include <opweld/runtime.h>

OW_BEGIN_C

/* A fused schedule with its memory laid out. It is immutable and does not refer to its graph. Many
 * threads may run it at once, each with its own workspace. */
typedef struct ow_plan ow_plan;

typedef struct ow_plan_request {
    /* The tensors that a run is given. Extents that the graph leaves unknown are fixed here. Data
     * is read only where a shape depends on it, as with the axes of a sum. */
    const ow_tensor *feeds;
    int32_t feed_count;
    /* The edge that each feed replaces. NULL: the Data, RefData and Variable nodes, in the order
     * in which they were added. */
    const ow_edge *feed_edges;
    /* The results, for which only the nodes needed run. NULL: the graph's outputs, and then every
     * in-place write runs too. */
    const ow_edge *fetches;
    int32_t fetch_count;
    ow_device device;
    bool unfused; /* run each node on its own */
} ow_plan_request;

OW_API ow_status ow_plan_create(const ow_graph *graph, const ow_plan_request *request,
                                ow_plan **plan);
OW_API void ow_plan_destroy(ow_plan *plan);

OW_API int32_t ow_plan_output_count(const ow_plan *plan);
/* A row-major type on the plan's device; or NULL if there is no such output. */
OW_API const ow_tensor *ow_plan_output(const ow_plan *plan, int32_t index);
/* Whether a run updates this feed in place. */
OW_API bool ow_plan_writes_feed(const ow_plan *plan, int32_t index);
/* Whether the plan was made for feeds like these. If it was not, make another. */
OW_API bool ow_plan_accepts(const ow_plan *plan, const ow_tensor *feeds, int32_t feed_count);

/* With a workspace that has run this plan before, nothing is allocated. A buffer that the run
 * writes may not overlap any other. */
OW_API ow_status ow_plan_run(const ow_plan *plan, const ow_tensor *feeds, int32_t feed_count,
                             const ow_tensor *outputs, int32_t output_count,
                             const ow_context *context);

/* The same for operands that are all on the host: they are copied to the plan's device and back. */
OW_API ow_status ow_plan_run_from_host(const ow_plan *plan, const ow_tensor *feeds,
                                       int32_t feed_count, const ow_tensor *outputs,
                                       int32_t output_count, const ow_context *context);

/* Nodes that pass over memory together. */
typedef struct ow_plan_group {
    const char *const *nodes;
    int32_t node_count;
    ow_shape domain;
    int32_t reads, writes; /* operands of more than one element */
    /* It takes each band of rows from the group before, while that is still in the cache. A run
     * whose operands are not row-major makes whole passes instead. */
    bool joins_bands;
} ow_plan_group;

/* The groups in running order; NULL past the last. */
OW_API const ow_plan_group *ow_plan_group_at(const ow_plan *plan, int32_t index);
/* The bytes that the intermediates of a run occupy in its workspace. */
OW_API size_t ow_plan_intermediate_size(const ow_plan *plan);

OW_END_C

#endif
