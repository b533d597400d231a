/* Operators: descriptors, the registry, and inference. */
#ifndef OPWELD_OP_H
#define OPWELD_OP_H

#include <opweld/attr.h>

OW_BEGIN_C

enum { OW_MAX_INPUTS = 16, OW_MAX_OUTPUTS = 8, OW_MAX_ATTRS = 8 };

typedef struct ow_input_port {
    const char *name;
    ow_dtypes dtypes;
    bool own_dtype; /* free to differ from the one dtype that the other inputs share */
    bool by_value;  /* the output's shape depends on its data, so a graph needs it when planned */
} ow_input_port;

typedef struct ow_output_port {
    const char *name;
    int32_t follows; /* the input whose dtype it has */
    bool in_place;   /* it is that input's buffer, updated */
} ow_output_port;

typedef struct ow_op ow_op;

/* Fills in the dtypes or the shapes of `outputs`. `attrs` has every attribute, in the descriptor's
 * order. Inputs may have unknown dtypes, extents and ranks, and no data. */
typedef ow_status (*ow_rule)(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                             ow_tensor *outputs);

/* Computes your own operator on the CPU, on operands that have passed its rules. They may be
 * strided. An in-place output and its input are the same memory. */
typedef ow_status (*ow_kernel)(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                               const ow_tensor *outputs);

struct ow_op {
    const char *name;
    const char *summary;
    const ow_input_port *inputs;
    int32_t input_count;
    const ow_output_port *outputs;
    int32_t output_count;
    const ow_attr_spec *attrs;
    int32_t attr_count;
    ow_rule shape_rule;
    ow_rule dtype_rule;
    ow_kernel kernel;
    void *user;                     /* yours */
    const struct ow_recipe *recipe; /* private: how a built-in operator runs */
};

/* The operator with this GE name; or NULL, with a message. */
OW_API const ow_op *ow_op_find(const char *name);
OW_API int32_t ow_op_count(void);
OW_API const ow_op *ow_op_at(int32_t index);

/* Adds your operator, which must have both rules and a kernel. The descriptor is not copied, and
 * must live as long as the program. It is safe beside any other call. */
OW_API ow_status ow_op_register(const ow_op *op);

/* The usual shape rule: inputs broadcast as in NumPy, and every output has the result. */
OW_API ow_status ow_rule_broadcast(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                                   ow_tensor *outputs);

/* The usual dtype rule: inputs share one dtype, and each output follows its input. */
OW_API ow_status ow_rule_follow(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                                ow_tensor *outputs);

/* An operator's arguments. Attributes go by name, in any order; those left out have defaults. */
typedef struct ow_args {
    const ow_tensor *inputs;
    int32_t input_count;
    const ow_attr *attrs;
    int32_t attr_count;
} ow_args;

/* These check the arguments, then apply the dtype rule, the shape rule, or both. They need no
 * data, except in `by_value` ports. */
OW_API ow_status ow_op_infer_dtypes(const ow_op *op, const ow_args *args, ow_tensor *outputs,
                                    int32_t output_count);
OW_API ow_status ow_op_infer_shapes(const ow_op *op, const ow_args *args, ow_tensor *outputs,
                                    int32_t output_count);
/* The outputs come back as row-major types: give them data, and they suit ow_op_call. */
OW_API ow_status ow_op_infer(const ow_op *op, const ow_args *args, ow_tensor *outputs,
                             int32_t output_count);

OW_END_C

#endif
