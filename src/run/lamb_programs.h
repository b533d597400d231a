/* The LAMB step as programs for the map-sum-map loop. */
#ifndef OW_RUN_LAMB_PROGRAMS_H
#define OW_RUN_LAMB_PROGRAMS_H

#include "program/list.h"

typedef enum ow_lamb_operand {
    /* Of a parameter. */
    LAMB_WEIGHT,
    LAMB_GRADIENT,
    LAMB_EXP_AVG,
    LAMB_EXP_AVG_SQ,
    LAMB_MASTER,
    LAMB_UPDATE, /* the carry */
    LAMB_GRADIENT_SQUARES,
    LAMB_WEIGHT_SQUARES,
    LAMB_UPDATE_SQUARES,
    LAMB_TRUST_RATIO,
    /* Of a group: what the caller sets. The first three may be of any floating dtype. */
    LAMB_GIVEN_LR = OW_LIST_ITEM_OPERANDS,
    LAMB_GRAD_SCALE,
    LAMB_FOUND_INF,
    LAMB_BETA1,
    LAMB_SAMPLE_WEIGHT1,
    LAMB_BETA2,
    LAMB_SAMPLE_WEIGHT2,
    LAMB_BIAS_BETA1, /* 0 turns the correction off */
    LAMB_BIAS_BETA2,
    LAMB_EPS,
    LAMB_DECAY,
    LAMB_DECOUPLED_DECAY,
    LAMB_REFERENCE_LR,
    LAMB_ADAPTS,
    LAMB_RATIO_CAP,
    LAMB_SIGN,
    LAMB_MAX_NORM,
    LAMB_TOTAL_SQUARES,
    /* Its progress. */
    LAMB_STEP,
    LAMB_SKIPPED_STEPS,
    LAMB_RECORDED_NORM,
    /* What `settle` works out. The first four are the gate's outputs. */
    LAMB_GRADIENT_FACTOR,
    LAMB_GRADIENT_NORM,
    LAMB_SKIP,
    LAMB_BROKEN,
    LAMB_UNBIAS_M,
    LAMB_UNBIAS_V,
    LAMB_SHRINK,
    LAMB_LR,
    LAMB_OPERAND_COUNT
} ow_lamb_operand;

enum { LAMB_TENSORS = LAMB_MASTER + 1, LAMB_GIVEN_SCALARS = 3 };

ow_status ow_lamb_make_kind(ow_arena *arena, ow_dtype weight, ow_dtype gradient, ow_device device,
                            ow_list_kind *kind);

/* Sets the group's two programs, for the dtypes of its given scalars. */
ow_status ow_lamb_make_group_programs(ow_arena *arena, const ow_dtype given[LAMB_GIVEN_SCALARS],
                                      ow_list_group *group);

#endif
