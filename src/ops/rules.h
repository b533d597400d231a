/* Pieces that shape and dtype rules share. */
#ifndef OW_OPS_RULES_H
#define OW_OPS_RULES_H

#include "ops/recipe.h"

/* Checks each input against its port, and gives the dtype that they share: OW_NUMBER if all the
 * inputs are numbers, and unknown if none that counts is known. */
ow_status ow_shared_dtype(const ow_op *op, const ow_tensor *inputs, ow_dtype *shared);

/* What the inputs broadcast to, `by_value` ports aside. */
ow_status ow_broadcast_inputs(const ow_op *op, const ow_tensor *inputs, ow_shape *shape);

/* Narrows `shape`, which comes from input `first`, by input `second`, which must have the same. */
ow_status ow_require_same_shape(const ow_op *op, const ow_tensor *inputs, int32_t first,
                                int32_t second, ow_shape *shape);

/* Reads a `by_value` port that lists at most OW_MAX_RANK integers. `count` is -1 if the length is
 * unknown; `known` tells whether the values are. */
typedef struct ow_int_list {
    int32_t count;
    bool known;
    int64_t values[OW_MAX_RANK];
} ow_int_list;
ow_status ow_read_int_list(const ow_op *op, const ow_tensor *inputs, int32_t port,
                           ow_int_list *list);

/* The `reduction` attribute of the losses. Its choices are in the order of ow_store_kind. */
extern const char *const ow_reduction_names[];
#define OW_REDUCTION_ATTR \
    {.value = {"reduction", OW_ATTR_STRING, .text = "mean"}, .choices = ow_reduction_names}

#endif
