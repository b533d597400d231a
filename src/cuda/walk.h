/* How a kernel's threads walk a layout: in packs, along kept and reduced dimensions. */
#ifndef OW_CUDA_WALK_H
#define OW_CUDA_WALK_H

#include "program/layout.h"

/* What the code depends on, as device/sweep.cuh describes it. It has no padding. */
typedef struct ow_walk_form {
    uint64_t contiguous, repeated;
    int32_t width, kept_rank, reduced_rank, packs_are_terms;
} ow_walk_form;

typedef struct ow_walk_dimension {
    int64_t extent;
    int64_t scale;  /* one step is this many along... */
    int32_t source; /* ...this dimension of the layout */
} ow_walk_dimension;

enum { OW_MOST_WALK_RANK = OW_MAX_RANK + 2 };

typedef struct ow_walk {
    ow_walk_form form;
    ow_walk_dimension dimensions[OW_MOST_WALK_RANK];
    int64_t kept, reduced; /* steps in all, along each sort of dimension */
    int64_t tail;
} ow_walk;

void ow_walk_choose(ow_walk *walk, const ow_program *program, const ow_layout *layout);

#endif
