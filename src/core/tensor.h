#ifndef OW_CORE_TENSOR_H
#define OW_CORE_TENSOR_H

#include "core/dtype.h"
#include "core/shape.h"

/* As a type: it may be unknown in part. */
ow_status ow_type_validate(const ow_tensor *type);
/* As an operand, once its type has passed: all is known, and there is data unless it is empty. */
ow_status ow_operand_validate(const ow_tensor *tensor);
/* Such as "float16[-1, 80]". */
ow_text ow_type_text(const ow_tensor *type);

static inline bool ow_same_type(const ow_tensor *a, const ow_tensor *b) {
    return a->dtype == b->dtype && ow_shape_equal(&a->shape, &b->shape);
}

static inline int64_t ow_byte_count(const ow_tensor *tensor) {
    return ow_count(&tensor->shape) * ow_size_of(tensor->dtype);
}

static inline bool ow_same_device(ow_device a, ow_device b) {
    return a.kind == b.kind && (a.kind == OW_CPU || a.index == b.index);
}

/* Such as "cuda:0". */
ow_text ow_device_text(ow_device device);
/* An operand must be on `device`, except that one element that is only read may be on the host. */
ow_status ow_check_device(const ow_tensor *tensor, ow_device device, bool written);

static inline void ow_set_row_major(ow_tensor *tensor) {
    int64_t stride = 1;
    for (int32_t d = tensor->shape.rank - 1; d >= 0; d--) {
        tensor->strides[d] = stride;
        stride *= ow_max(tensor->shape.dims[d], 1);
    }
}

static inline bool ow_is_row_major(const ow_tensor *tensor) {
    int64_t stride = 1;
    for (int32_t d = tensor->shape.rank - 1; d >= 0; d--) {
        if (tensor->strides[d] != stride && tensor->shape.dims[d] > 1)
            return false;
        stride *= ow_max(tensor->shape.dims[d], 1);
    }
    return true;
}

/* Whether the elements fill one block from `data` up, in some order of the dimensions. */
bool ow_is_dense(const ow_tensor *tensor);
/* Whether the extents and the strides agree; leading ones, and strides of ones, do not count. */
bool ow_same_layout(const ow_tensor *a, const ow_tensor *b);
/* Lists the dimensions longer than 1, by growing size of stride, and returns how many. */
int32_t ow_dims_by_stride(const ow_tensor *tensor, int32_t order[OW_MAX_RANK]);

#endif
