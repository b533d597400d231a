/* The passes from an analysis to a plan, in the order in which they run. */
#ifndef OW_GRAPH_PLANNER_H
#define OW_GRAPH_PLANNER_H

#include "graph/analysis.h"
#include "graph/plan.h"

/* By vertex. */
typedef struct ow_task {
    const ow_shape *domain; /* nullptr if it cannot be fused */
    int64_t count;          /* of the domain */
    ow_reduction reduction;

    bool is_view; /* a Reshape that only renames memory */
    int32_t group;
} ow_task;

/* By tensor. */
typedef struct ow_tensor_plan {
    ow_place *place; /* nullptr until it is known to need memory */
    ow_buffer data;  /* a constant's, on the device */
    int32_t base;    /* the tensor whose memory it shares, as a view; or itself */
    int32_t uses;    /* by tasks, and one more if it outlives them */
    int32_t last_group;
    bool constant, outlives;
} ow_tensor_plan;

typedef struct ow_group {
    int32_t *tasks, task_count;
} ow_group;

typedef struct ow_planner {
    ow_analysis *analysis;
    ow_arena *arena; /* for as long as the planning */
    ow_plan *plan;
    ow_queue queue;
    ow_task *tasks;
    ow_tensor_plan *tensors;
    ow_order schedule; /* the vertices that run */
    ow_group *groups;  /* in running order */
    int32_t group_count;
} ow_planner;

/* Computes at once each node whose inputs are all constants. */
ow_status ow_fold_constants(ow_planner *planner);
/* Gives a constant a place in the plan. */
ow_status ow_keep_constant(ow_planner *planner, int32_t tensor);
/* Finds the nodes that have to run, and an order in which readers go before writers. */
ow_status ow_schedule(ow_planner *planner);
ow_status ow_fuse(ow_planner *planner);
/* The groups from `first` on that run in bands. If there are none, its `group_count` is 1. */
ow_bands ow_find_bands(const ow_planner *planner, int32_t first);
/* Makes each group a launch, and gives memory to the tensors that cross between them. */
ow_status ow_emit(ow_planner *planner);

static inline const ow_tensor *ow_type_of(const ow_planner *planner, int32_t tensor) {
    return &planner->analysis->tensors[tensor].type;
}

/* Whether the tensor is a feed, or what an in-place write makes of one. */
static inline bool ow_lives_in_feed(const ow_planner *planner, int32_t tensor) {
    return ow_is_feed(planner->analysis, planner->analysis->tensors[tensor].buffer);
}

static inline int32_t ow_writing_group(const ow_planner *planner, int32_t tensor) {
    return ow_is_feed(planner->analysis, tensor) || planner->tensors[tensor].constant
               ? OW_NONE
               : planner->tasks[planner->analysis->tensors[tensor].producer].group;
}

static inline bool ow_is_wanted_after(const ow_planner *planner, int32_t tensor, int32_t group) {
    return planner->tensors[tensor].outlives || planner->tensors[tensor].last_group > group;
}

static inline ow_feed *ow_feed_of(const ow_planner *planner, int32_t tensor) {
    return &planner->plan
                ->feeds[planner->analysis->tensors[tensor].buffer - planner->analysis->first_feed];
}

static inline void ow_input_types(const ow_planner *planner, const ow_vertex *vertex,
                                  ow_tensor *types) {
    for (int32_t k = 0; k < vertex->input_count; k++)
        ow_input_type(planner->analysis, vertex, k, &types[k]);
}

/* Whether a built-in operator reads the port's data when it runs, and not only for its shape. */
static inline bool ow_reads_port(const ow_vertex *vertex, int32_t port) {
    const ow_recipe *recipe = vertex->op->recipe;
    return !recipe || !recipe->reads || ow_has_bit(recipe->reads | recipe->prepare_reads, port);
}

#endif
