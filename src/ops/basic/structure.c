/* Operators that compute nothing: a graph's inputs, constants and results. */
#include "ops/rules.h"

static ow_status no_outputs(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                            ow_tensor *outputs) {
    (void)op, (void)inputs, (void)attrs, (void)outputs;
    return OW_OK;
}

static ow_status dtype_of_value(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                                ow_tensor *outputs) {
    (void)op, (void)inputs;
    outputs[0].dtype = attrs[0].tensor ? attrs[0].tensor->dtype : OW_UNKNOWN_DTYPE;
    return OW_OK;
}

static ow_status shape_of_value(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                                ow_tensor *outputs) {
    (void)op, (void)inputs;
    outputs[0].shape =
        attrs[0].tensor ? attrs[0].tensor->shape : (ow_shape){.rank = OW_UNKNOWN_RANK};
    return OW_OK;
}

#define VALUE                              \
    {                                      \
        .value = {"value", OW_ATTR_TENSOR} \
    }
#define TEXT(name) {.value = {name, OW_ATTR_STRING, .text = ""}}

#define INPUT(ge_name, text, ...)                               \
    {.name = (ge_name),                                         \
     .summary = (text),                                         \
     OW_INPUTS({"x", OW_ANY_TENSOR | OW_DTYPE_BIT(OW_NUMBER)}), \
     OW_OUTPUTS({"y"}),                                         \
     OW_ATTRS(__VA_ARGS__),                                     \
     OW_BROADCASTS,                                             \
     OW_RECIPE(.kind = OW_INPUT)}

#define CONSTANT(ge_name)              \
    {.name = (ge_name),                \
     .summary = "The tensor `value`.", \
     OW_OUTPUTS({"y"}),                \
     OW_ATTRS(VALUE),                  \
     .shape_rule = shape_of_value,     \
     .dtype_rule = dtype_of_value,     \
     OW_RECIPE(.kind = OW_CONSTANT)}

#define MARKER(ge_name, op_kind, text) \
    {.name = (ge_name),                \
     .summary = (text),                \
     .shape_rule = no_outputs,         \
     .dtype_rule = no_outputs,         \
     OW_RECIPE(.kind = (op_kind))}

static const ow_op ops[] = {
    INPUT("Data", "An input of a graph.", OW_INT_ATTR("index", 0)),
    INPUT("RefData", "An input of a graph that is meant to be updated in place.",
          OW_INT_ATTR("index", 0)),
    INPUT("Variable", "State of a graph that outlives a run.", OW_INT_ATTR("index", 0), VALUE,
          TEXT("container"), TEXT("shared_name")),
    CONSTANT("Const"),
    CONSTANT("Constant"),
    MARKER("NetOutput", OW_RESULTS,
           "Takes any number of inputs, which are the results of a graph."),
    MARKER("NoOp", OW_NOTHING, "Does nothing; it carries control edges."),
};
OW_FAMILY(structure, ops);
