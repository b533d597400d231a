#include "core/tensor.h"

#include <stdckdint.h>

ow_tensor ow_tensor_make(void *data, ow_dtype dtype, int32_t rank, const int64_t *dims) {
    ow_tensor tensor = {.data = data, .dtype = dtype, .shape.rank = rank};
    if (rank > OW_MAX_RANK)
        return tensor;
    for (int32_t d = 0; d < rank; d++)
        tensor.shape.dims[d] = dims ? dims[d] : OW_UNKNOWN_EXTENT;
    if (ow_shape_count(&tensor.shape) >= 0)
        ow_set_row_major(&tensor);
    return tensor;
}

ow_tensor ow_number(const double *value) {
    return (ow_tensor){.data = (void *)value, .dtype = OW_NUMBER};
}

ow_status ow_type_validate(const ow_tensor *type) {
    if ((unsigned)type->dtype >= OW_DTYPE_COUNT)
        return ow_fail(OW_ERROR_DTYPE, "%d is not a dtype", (int)type->dtype);
    if (type->dtype == OW_NUMBER && type->shape.rank != 0)
        return ow_fail(OW_ERROR_SHAPE, "a number has rank 0, not %d", type->shape.rank);
    return ow_shape_validate(&type->shape);
}

ow_status ow_operand_validate(const ow_tensor *tensor) {
    if (tensor->dtype == OW_UNKNOWN_DTYPE || !ow_shape_is_known(&tensor->shape))
        return ow_fail(OW_ERROR_SHAPE, "%s is not fully known, so it cannot be run",
                       ow_type_text(tensor).text);
    if (!tensor->data && ow_count(&tensor->shape) > 0)
        return ow_fail(OW_ERROR_ARGUMENT, "its data is null");
    int64_t reach = 0;
    for (int32_t d = 0; d < tensor->shape.rank; d++) {
        int64_t span = 0;
        if (ckd_mul(&span, tensor->strides[d], ow_max(tensor->shape.dims[d] - 1, 0)) ||
            span < -OW_MAX_COUNT || ow_abs(span) > OW_MAX_COUNT - reach)
            return ow_fail(OW_ERROR_LIMIT, "its strides reach past the limit of 2^59 elements");
        reach += ow_abs(span);
    }
    return OW_OK;
}

ow_text ow_type_text(const ow_tensor *type) {
    ow_text text = {""};
    ow_text_append(&text, "%s%s", ow_dtype_name(type->dtype), ow_shape_text(&type->shape).text);
    return text;
}

ow_text ow_device_text(ow_device device) {
    if (device.kind == OW_CPU)
        return (ow_text){"cpu"};
    ow_text text = {""};
    ow_text_append(&text, "%s:%d", device.kind == OW_CUDA ? "cuda" : "unknown", device.index);
    return text;
}

ow_status ow_check_device(const ow_tensor *tensor, ow_device device, bool written) {
    if (ow_same_device(tensor->device, device) ||
        (!written && tensor->device.kind == OW_CPU && ow_count(&tensor->shape) == 1))
        return OW_OK;
    return ow_fail(OW_ERROR_ARGUMENT, "it is on %s, but the work is on %s; move it there",
                   ow_device_text(tensor->device).text, ow_device_text(device).text);
}

int32_t ow_dims_by_stride(const ow_tensor *tensor, int32_t order[OW_MAX_RANK]) {
    int32_t count = 0;
    for (int32_t d = tensor->shape.rank - 1; d >= 0; d--) {
        if (tensor->shape.dims[d] <= 1)
            continue;
        int32_t at = count++;
        for (; at > 0 && ow_abs(tensor->strides[order[at - 1]]) > ow_abs(tensor->strides[d]); at--)
            order[at] = order[at - 1];
        order[at] = d;
    }
    return count;
}

bool ow_is_dense(const ow_tensor *tensor) {
    int32_t order[OW_MAX_RANK];
    const int32_t count = ow_dims_by_stride(tensor, order);
    int64_t stride = 1;
    for (int32_t k = 0; k < count; k++) {
        if (tensor->strides[order[k]] != stride)
            return false;
        stride *= tensor->shape.dims[order[k]];
    }
    return true;
}

bool ow_same_layout(const ow_tensor *a, const ow_tensor *b) {
    for (int32_t back = 0; back < a->shape.rank || back < b->shape.rank; back++) {
        const int64_t extent = ow_extent_from_end(&a->shape, back);
        if (extent != ow_extent_from_end(&b->shape, back))
            return false;
        if (extent > 1 &&
            a->strides[a->shape.rank - 1 - back] != b->strides[b->shape.rank - 1 - back])
            return false;
    }
    return true;
}
