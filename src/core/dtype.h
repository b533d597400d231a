#ifndef OW_CORE_DTYPE_H
#define OW_CORE_DTYPE_H

#include "core/error.h"
#include "core/integer.h"

#include <opweld/tensor.h>

#define OW_INTEGERS (OW_DTYPE_BIT(OW_I8) | OW_DTYPE_BIT(OW_U8) | OW_DTYPE_BIT(OW_I16) | OW_INDICES)
#define OW_INDICES (OW_DTYPE_BIT(OW_I32) | OW_DTYPE_BIT(OW_I64))
#define OW_ANY_TENSOR (OW_FLOATS | OW_INTEGERS | OW_DTYPE_BIT(OW_BOOL))

extern const uint8_t ow_dtype_sizes[OW_DTYPE_COUNT];

/* ow_dtype_size, for a dtype that is known to be valid. */
static inline int64_t ow_size_of(ow_dtype dtype) {
    return ow_dtype_sizes[dtype];
}

static inline bool ow_dtype_in(ow_dtype dtype, ow_dtypes set) {
    return ow_has_bit(set, (int32_t)dtype);
}

static inline bool ow_is_16_bit_float(ow_dtype dtype) {
    return dtype == OW_F16 || dtype == OW_BF16;
}

/* How a value lies in memory. */
static inline ow_dtype ow_storage_dtype(ow_dtype dtype) {
    return dtype == OW_NUMBER ? OW_F64 : dtype;
}

/* What arithmetic on a dtype is done in. */
static inline ow_dtype ow_compute_dtype(ow_dtype dtype) {
    return ow_is_16_bit_float(dtype) ? OW_F32 : ow_storage_dtype(dtype);
}

/* Such as "float16, float32 or int32". */
ow_text ow_dtypes_text(ow_dtypes set);

/* Element `index` of host memory that holds i32 or i64. */
int64_t ow_read_index(const void *data, ow_dtype dtype, int64_t index);

#endif
