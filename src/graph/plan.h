/* A plan, as it is run. */
#ifndef OW_GRAPH_PLAN_H
#define OW_GRAPH_PLAN_H

#include "graph/bands.h"
#include "run/queue.h"

#include <opweld/plan.h>

typedef enum ow_place_kind {
    OW_IN_FEED,
    OW_IN_OUTPUT,
    OW_IN_PLAN,      /* a constant: the type has its data */
    OW_IN_FEED_VIEW, /* a row-major feed in another shape */
    OW_IN_WORKSPACE,
} ow_place_kind;

/* Where a tensor lies during a run. */
typedef struct ow_place {
    ow_place_kind kind;
    int64_t at; /* the feed's or output's number, or the offset in the workspace */
    ow_tensor type;
} ow_place;

/* A group: a program, or else one operator that is not made of formulas. */
typedef struct ow_launch {
    ow_plan_group summary;
    const ow_place **operands; /* the program's; or the inputs, then the outputs */
    int32_t operand_count;
    ow_program program;
    const void *code;
    uint32_t axes;
    const ow_bands *bands; /* if it is the first of the launches that run in them */
    uint64_t confined;     /* bits, by operand: the intermediates that only those launches use */
    uint64_t kept_near;    /* as in ow_queue */
    const ow_op *op;       /* nullptr for a program */
    const ow_attr *attrs;
} ow_launch;

typedef struct ow_feed {
    ow_place place; /* its type has data if the plan depends on that, as row-major i32 or i64 */
    const char *name;
    bool written, must_be_row_major, must_be_integral;
} ow_feed;

typedef struct ow_constant {
    struct ow_constant *next;
    ow_buffer buffer;
} ow_constant;

struct ow_plan {
    ow_arena arena;
    ow_device device;
    ow_feed *feeds;
    ow_place *outputs;
    ow_launch *launches;
    int32_t feed_count, output_count, launch_count;
    ow_constant *constants;
    int64_t intermediate_size;
};

#endif
