/* Attributes: the named settings of an operator. */
#ifndef OPWELD_ATTR_H
#define OPWELD_ATTR_H

#include <opweld/tensor.h>

OW_BEGIN_C

typedef enum ow_attr_kind {
    OW_ATTR_BOOL,
    OW_ATTR_INT,
    OW_ATTR_FLOAT,
    OW_ATTR_STRING,
    OW_ATTR_INTS,
    OW_ATTR_TENSOR,
} ow_attr_kind;

/* An int may be given for a float, and 0 or 1 for a bool. */
typedef struct ow_attr {
    const char *name;
    ow_attr_kind kind;
    int64_t integer; /* a bool or an int; the length of `integers`; a string's place in `choices` */
    union {
        double number;
        const char *text;
        const int64_t *integers;
        const ow_tensor *tensor;
    };
} ow_attr;

typedef struct ow_attr_spec {
    ow_attr value; /* the name, the kind and the default */
    bool required;
    const char *const *choices; /* the strings allowed, ended by NULL; or NULL for any */
} ow_attr_spec;

OW_END_C

#endif
