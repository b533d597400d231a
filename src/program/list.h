/* Map, sum, map over a list of tensors: the shape of any optimizer that scales each tensor's update
 * by norms. The loops know only programs. All programs of a job number their operands alike: those
 * of an item come first, and then those of its group. */
#ifndef OW_PROGRAM_LIST_H
#define OW_PROGRAM_LIST_H

#include "program/program.h"

enum {
    OW_LIST_ITEM_OPERANDS = 10,
    OW_LIST_GROUP_OPERANDS = OW_MAX_OPERANDS - OW_LIST_ITEM_OPERANDS
};
enum { OW_LIST_MAX_SUMS = 2 };

/* The programs for one combination of dtypes. Their sums are f64, over the whole item. */
typedef struct ow_list_kind {
    ow_program measure; /* one sum and no stores */
    ow_program first;   /* stores and sums */
    ow_program second;  /* loads those sums; recomputes from memory whatever else it needs */
    /* The same two, with one value handed over in the `carry` operand, which the loop keeps
     * wherever it likes. The results have the same bits. */
    ow_program first_with_carry, second_with_carry;
} ow_list_kind;

typedef struct ow_list_item {
    /* Operands that are not uniform are flat arrays of `count` elements, at any alignment. A
     * uniform one is an entry of an array: its addresses are evenly spaced from item to item. */
    void *data[OW_LIST_ITEM_OPERANDS];
    int64_t count;
    int32_t kind, group;
} ow_list_item;

/* A uniform operand of a group. With no address it is f64: either `number`, which may change from
 * step to step, or something that `settle` stores and the loop holds. */
typedef struct ow_list_setting {
    void *address; /* on the device */
    double number;
} ow_list_setting;

typedef struct ow_list_group {
    ow_list_setting settings[OW_LIST_GROUP_OPERANDS];
    /* Uniform programs over the settings. `settle` stores only to those with no address, and runs
     * after the measure and before the items. `record` stores to memory, once, after the items,
     * even if they were skipped. */
    const ow_program *settle, *record;
} ow_list_group;

/* The passes. */
enum {
    OW_LIST_MEASURE = 1,
    OW_LIST_FIRST = 2,
    OW_LIST_SECOND = 4, /* and `record` */
};

typedef struct ow_list_job {
    const ow_list_kind *kinds;
    const ow_list_item *items;
    const ow_list_group *groups;
    int32_t kind_count, item_count, group_count;
    uint32_t passes;
    double *total; /* on the device: the measure pass puts the sum of all items' sums here */
    int32_t carry; /* an item operand */
    int32_t skip;  /* a group operand that `settle` stores: if not 0, the group's items are left */
} ow_list_job;

#endif
