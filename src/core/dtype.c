#include "core/dtype.h"

#include <string.h>

const uint8_t ow_dtype_sizes[OW_DTYPE_COUNT] = {
    [OW_F16] = 2, [OW_BF16] = 2, [OW_F32] = 4, [OW_F64] = 8,  [OW_I8] = 1,     [OW_U8] = 1,
    [OW_I16] = 2, [OW_I32] = 4,  [OW_I64] = 8, [OW_BOOL] = 1, [OW_NUMBER] = 8,
};

static const struct {
    const char *name;
    int ge_code;
} dtypes[OW_DTYPE_COUNT] = {
    [OW_UNKNOWN_DTYPE] = {"unknown", -1},
    [OW_F16] = {"float16", 1},
    [OW_BF16] = {"bfloat16", 27},
    [OW_F32] = {"float32", 0},
    [OW_F64] = {"float64", 11},
    [OW_I8] = {"int8", 2},
    [OW_U8] = {"uint8", 4},
    [OW_I16] = {"int16", 6},
    [OW_I32] = {"int32", 3},
    [OW_I64] = {"int64", 9},
    [OW_BOOL] = {"bool", 12},
    [OW_NUMBER] = {"number", -1},
};

const char *ow_dtype_name(ow_dtype dtype) {
    return dtypes[(unsigned)dtype < OW_DTYPE_COUNT ? dtype : OW_UNKNOWN_DTYPE].name;
}

size_t ow_dtype_size(ow_dtype dtype) {
    return (unsigned)dtype < OW_DTYPE_COUNT ? ow_dtype_sizes[dtype] : 0;
}

ow_dtype ow_dtype_from_ge(int64_t code) {
    OW_EACH_BIT(dtype, OW_ANY_TENSOR) {
        if (dtypes[dtype].ge_code == code)
            return (ow_dtype)dtype;
    }
    return OW_UNKNOWN_DTYPE;
}

ow_text ow_dtypes_text(ow_dtypes set) {
    ow_text text = {""};
    OW_EACH_BIT(dtype, set) {
        const char *joint = set >> dtype == 1 ? " or " : ", ";
        ow_text_append(&text, "%s%s", text.text[0] ? joint : "", ow_dtype_name((ow_dtype)dtype));
    }
    return text;
}

int64_t ow_read_index(const void *data, ow_dtype dtype, int64_t index) {
    const char *element = (const char *)data + index * ow_size_of(dtype);
    if (dtype == OW_I32) {
        int32_t narrow;
        memcpy(&narrow, element, sizeof narrow);
        return narrow;
    }
    int64_t wide;
    memcpy(&wide, element, sizeof wide);
    return wide;
}
