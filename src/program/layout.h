/* Where a program's operands lie, in as few dimensions as will do. */
#ifndef OW_PROGRAM_LAYOUT_H
#define OW_PROGRAM_LAYOUT_H

#include "program/program.h"

/* Dimension 0 is the innermost: the one along which the leading operand has its smallest stride.
 * The rank is at least 1. No extent is 1, unless it is the only one. */
typedef struct ow_layout {
    int32_t rank;
    uint32_t reduced; /* bits, by dimension: those that the sums add over */
    uint64_t strided; /* bits, by operand: the sums, and all others in use that are not uniform */
    int64_t count;    /* of the domain */
    int64_t extents[OW_MAX_RANK];
    const ow_tensor *const *operands;
    /* In elements, for `strided` operands only. A sum's are 0 along the reduced dimensions. */
    int64_t strides[OW_MAX_RANK][OW_MAX_OPERANDS];
} ow_layout;

/* Operands broadcast to `domain`. A sum has the dimensions that `axes` (as in ow_reduction) leaves,
 * with or without ones among them. */
void ow_layout_make(ow_layout *layout, const ow_program *program, const ow_shape *domain,
                    uint32_t axes, const ow_tensor *const *operands);

void ow_layout_swap(ow_layout *layout, int32_t a, int32_t b);

/* The number of terms in each sum. */
int64_t ow_layout_terms(const ow_layout *layout);

#endif
