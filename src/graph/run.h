/* One run of a plan. */
#ifndef OW_GRAPH_RUN_H
#define OW_GRAPH_RUN_H

#include "graph/plan.h"

typedef struct ow_running {
    const ow_plan *plan;
    const ow_tensor *feeds, *outputs;
    ow_queue queue;
} ow_running;

/* `room` is for a tensor that exists nowhere else. */
static inline const ow_tensor *ow_tensor_at(const ow_running *run, const ow_place *place,
                                            ow_tensor *room) {
    switch (place->kind) {
    case OW_IN_FEED: return &run->feeds[place->at];
    case OW_IN_OUTPUT: return &run->outputs[place->at];
    case OW_IN_PLAN: return &place->type;
    default: break;
    }
    *room = place->type;
    if (place->kind == OW_IN_FEED_VIEW) {
        room->data = run->feeds[place->at].data;
        room->device = run->feeds[place->at].device;
    } else {
        room->data = (char *)run->queue.workspace->intermediates.data + place->at;
    }
    return room;
}

/* Runs the launches that share the bands of the first. False if this run's operands do not suit
 * bands, and then nothing has run. */
bool ow_run_in_bands(const ow_running *run, const ow_launch *launches);

#endif
