#include "cpu/convert.h"

#include <string.h>

static ow_dtype next_dtype(ow_dtype from, ow_dtype to) {
    const ow_dtypes whole = OW_INTEGERS | OW_DTYPE_BIT(OW_BOOL);
    if (ow_is_16_bit_float(from) || from == OW_F64 || (from == OW_BOOL && ow_is_16_bit_float(to)))
        return OW_F32;
    return ow_dtype_in(from, whole) && ow_dtype_in(to, whole) ? OW_I64 : OW_F64;
}

ow_cpu_kernel ow_cpu_next_conversion(const ow_isa_kernels *kernels, ow_dtype from, ow_dtype to,
                                     ow_dtype *reached) {
    const ow_conversions *conversions = kernels->conversions;
    *reached = to;
    if (conversions->direct[from][to])
        return conversions->direct[from][to];
    *reached = next_dtype(from, to);
    if (from == OW_F64)
        return conversions->f64_to_odd_f32;
    return from == OW_I64 ? conversions->i64_to_odd_f64 : conversions->direct[from][*reached];
}

static void copy_run(const ow_isa_kernels *kernels, ow_run to, ow_run from, int64_t count) {
    const int64_t size = ow_size_of(to.dtype);
    if (to.stride == 1 && from.stride == 1) {
        memcpy(to.data, from.data, (size_t)(count * size));
        return;
    }
    ow_box boxes[2];
    boxes[0].data = to.data;
    boxes[0].strides[0] = to.stride * size;
    boxes[1].data = from.data;
    boxes[1].strides[0] = from.stride * size;
    kernels->copy(&boxes[0], &boxes[1], &count, 1, size);
}

enum { CHUNK = 512 };

static void convert_chunk(const ow_isa_kernels *kernels, ow_run to, ow_run from, int64_t count) {
    double buffers[2][CHUNK];
    int spare = 0;
    if (from.stride != 1) {
        const ow_run gathered = {buffers[spare++], from.dtype, 1};
        copy_run(kernels, gathered, from, count);
        from = gathered;
    }
    while (from.dtype != to.dtype) {
        ow_run next = {buffers[spare++ % 2], to.dtype, 1};
        const ow_cpu_kernel kernel =
            ow_cpu_next_conversion(kernels, from.dtype, to.dtype, &next.dtype);
        if (next.dtype == to.dtype && to.stride == 1)
            next = to;
        kernel(&(ow_slots){.at = (char *[]){from.data, next.data}}, (const ow_slot[]){0, 1}, 1,
               count);
        from = next;
    }
    if (from.data != to.data)
        copy_run(kernels, to, from, count);
}

static ow_run skip(ow_run run, int64_t count) {
    run.data = (char *)run.data + count * run.stride * ow_size_of(run.dtype);
    return run;
}

void ow_cpu_convert(const ow_isa_kernels *kernels, ow_run to, ow_run from, int64_t count) {
    if (to.dtype == from.dtype) {
        copy_run(kernels, to, from, count);
        return;
    }
    for (int64_t at = 0; at < count; at += CHUNK)
        convert_chunk(kernels, skip(to, at), skip(from, at), ow_min(CHUNK, count - at));
}
