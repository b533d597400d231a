/* Dtypes, shapes, devices and tensors. */
#ifndef OPWELD_TENSOR_H
#define OPWELD_TENSOR_H

#include <opweld/status.h>

OW_BEGIN_C

typedef enum ow_dtype {
    OW_UNKNOWN_DTYPE = 0,
    OW_F16,
    OW_BF16,
    OW_F32,
    OW_F64,
    OW_I8,
    OW_U8,
    OW_I16,
    OW_I32,
    OW_I64,
    OW_BOOL,
    /* One double that goes with tensors of any dtype, and is never rounded to 16 bits. */
    OW_NUMBER,
    OW_DTYPE_COUNT
} ow_dtype;

/* A set of dtypes, one bit for each. */
typedef uint32_t ow_dtypes;
#define OW_DTYPE_BIT(dtype) (1U << (dtype))
#define OW_FLOATS \
    (OW_DTYPE_BIT(OW_F16) | OW_DTYPE_BIT(OW_BF16) | OW_DTYPE_BIT(OW_F32) | OW_DTYPE_BIT(OW_F64))

/* NumPy's name for the dtype, such as "float16"; also "bfloat16", "number" and "unknown". */
OW_API const char *ow_dtype_name(ow_dtype dtype);
OW_API size_t ow_dtype_size(ow_dtype dtype);
/* The dtype that GE's attributes, such as Cast's dst_type, mean by `code`, or OW_UNKNOWN_DTYPE. */
OW_API ow_dtype ow_dtype_from_ge(int64_t code);

enum { OW_MAX_RANK = 16, OW_UNKNOWN_EXTENT = -1, OW_UNKNOWN_RANK = -2 };

typedef struct ow_shape {
    int32_t rank; /* or OW_UNKNOWN_RANK */
    int64_t dims[OW_MAX_RANK];
} ow_shape;

/* The number of elements, or -1 if that is unknown or above the limit of 2^59. */
OW_API int64_t ow_shape_count(const ow_shape *shape);

typedef enum ow_device_kind { OW_CPU = 0, OW_CUDA } ow_device_kind;

typedef struct ow_device {
    ow_device_kind kind;
    int32_t index;
} ow_device;

/* A view of the caller's memory. With no data it is a type, which is all that inference needs. */
typedef struct ow_tensor {
    void *data; /* the first element; any alignment will do on the CPU */
    ow_dtype dtype;
    ow_device device;
    ow_shape shape;
    int64_t strides[OW_MAX_RANK]; /* in elements; may be zero or negative */
} ow_tensor;

/* A row-major tensor on the CPU. A bad rank is kept, for the call that gets it to refuse. */
OW_API ow_tensor ow_tensor_make(void *data, ow_dtype dtype, int32_t rank, const int64_t *dims);

/* A host number as an operand. `value` is read when the operand is used. */
OW_API ow_tensor ow_number(const double *value);

OW_END_C

#endif
