/* Whether tensors share memory. Where that is hard to tell, the answer is that they may. */
#ifndef OW_CORE_OVERLAP_H
#define OW_CORE_OVERLAP_H

#include "core/tensor.h"

/* The bytes that a tensor spans. */
typedef struct ow_footprint {
    uintptr_t begin, end;
    const ow_tensor *tensor;
    int32_t label; /* the caller's */
    bool written;
} ow_footprint;

static inline ow_footprint ow_footprint_of(const ow_tensor *tensor, int32_t label, bool written) {
    const int64_t size = ow_size_of(tensor->dtype);
    int64_t low = 0, high = size;
    for (int32_t d = 0; d < tensor->shape.rank; d++) {
        if (tensor->shape.dims[d] == 0)
            return (ow_footprint){.tensor = tensor, .label = label};
        const int64_t span = tensor->strides[d] * (tensor->shape.dims[d] - 1) * size;
        low += ow_min(span, 0);
        high += ow_max(span, 0);
    }
    const uintptr_t first = (uintptr_t)tensor->data;
    return (ow_footprint){first + (uintptr_t)low, first + (uintptr_t)high, tensor, label, written};
}

/* For footprints that meet: whether they take turns, as two columns of a matrix do. */
bool ow_interleave(const ow_footprint *a, const ow_footprint *b);

static inline bool ow_may_overlap(const ow_footprint *a, const ow_footprint *b) {
    return a->begin < b->end && b->begin < a->end && !ow_interleave(a, b);
}

/* Whether two elements of the tensor may share memory, as in a broadcast view. */
bool ow_overlaps_itself(const ow_tensor *tensor);

/* Looks for a written footprint that overlaps another or itself, and gives the two labels. It
 * reorders the footprints and allocates nothing. */
bool ow_find_overlap(ow_footprint *footprints, int64_t count, int32_t labels[2]);

#endif
