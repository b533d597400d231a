/* What is known while a program is lowered to code. */
#ifndef OW_CPU_LOWERING_H
#define OW_CPU_LOWERING_H

#include "cpu/code.h"

/* Where a value is, or is wanted. */
typedef struct ow_spot {
    /* As bits it is stored whole, and so can be loaded again at once. */
    ow_slot slot : 16;
    uint8_t dtype : 8;
    bool uniform : 1;
} ow_spot;

enum { OW_NOWHERE = UINT16_MAX };

typedef struct ow_lowering {
    const ow_program *program;
    ow_cpu_code *code;
    ow_slot slots[OW_MAX_VALUES];     /* OW_NOWHERE for a value that stays in a chain */
    uint8_t last_step[OW_MAX_VALUES]; /* counted from 1: the last that reads the value */
    uint8_t store_count[OW_MAX_VALUES];
    uint8_t store_of[OW_MAX_VALUES]; /* one of its stores, if it has any */
    uint64_t added_up;               /* bits, by store: sums that a kernel of the body adds up */
    ow_slot free_tiles[OW_FIRST_SCALAR];
    int32_t free_tile_count;
} ow_lowering;

static inline ow_spot ow_spot_of(const ow_lowering *lowering, ow_value_id id) {
    const ow_value value = lowering->program->values[id];
    return (ow_spot){id < OW_MAX_OPERANDS ? id : lowering->slots[id], value.dtype, value.uniform};
}

ow_spot ow_new_spot(ow_lowering *lowering, ow_dtype dtype, bool uniform);
void ow_free_slot(ow_lowering *lowering, ow_slot slot);
/* Converts to `to`, or to a new spot if that is OW_NOWHERE. */
ow_spot ow_lower_conversion(ow_lowering *lowering, ow_spot from, ow_spot to);
/* Finds a spot for the result of a step. After step `last_reader`, it need not be read again. */
ow_spot ow_place_result(ow_lowering *lowering, ow_value_id id, int32_t step_number,
                        int32_t last_reader);

/* The kernel that makes the value will add up these of its stores. */
void ow_take_over_stores(ow_lowering *lowering, ow_value_id id, uint64_t stores);

/* The end of the chain that begins at step `first`; or `first`, if a chain is not worth it. */
int32_t ow_chain_end(const ow_lowering *lowering, int32_t first);
/* Lowers the steps from `first` to `end` that are not uniform. The others are lowered already. */
void ow_lower_chain(ow_lowering *lowering, int32_t first, int32_t end);

#endif
