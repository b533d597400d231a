/* How a built-in operator runs, and shorthand for writing its descriptor. */
#ifndef OW_OPS_RECIPE_H
#define OW_OPS_RECIPE_H

#include "core/tensor.h"
#include "ops/formula.h"

#include <opweld/op.h>

typedef enum ow_op_kind {
    OW_MAP = 0, /* a formula over broadcast inputs, which may end in a sum */
    OW_RESHAPE,
    OW_MULTILABEL,
    OW_MULTILABEL_GRAD,
    OW_CALLBACK,
    /* These have a meaning only in a graph. */
    OW_INPUT,
    OW_CONSTANT,
    OW_RESULTS,
    OW_NOTHING,
} ow_op_kind;

typedef enum ow_store_kind { OW_STORE = 0, OW_SUM, OW_MEAN, OW_SUM_OF_SQUARES } ow_store_kind;

typedef struct ow_reduction {
    ow_store_kind kind;
    uint32_t axes; /* bit 0 is the last dimension */
} ow_reduction;

#define OW_ALL_AXES ((1U << OW_MAX_RANK) - 1)

typedef struct ow_recipe {
    ow_op_kind kind;
    /* With no formula, the first argument is converted to the output's dtype. */
    ow_formula_id formula;
    /* Bits: the formula's arguments, among the inputs and then the attributes. 0: all the inputs.
     */
    uint32_t reads;
    /* Its results follow the formula's other arguments. */
    ow_formula_id prepare;
    uint32_t prepare_reads;
    uint32_t epsilons, betas; /* bits: inputs that a check warns of if they are 0, or 1 */
    ow_reduction (*reduction)(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs);
    /* The formula again with a wide output, since the terms of a sum are not narrowed first. */
    ow_formula_id formula_to_sum;
} ow_recipe;

static inline ow_op_kind ow_kind_of(const ow_op *op) {
    return op->recipe ? op->recipe->kind : OW_CALLBACK;
}

/* For a map whose arguments have passed its rules, with known shapes and `by_value` data. */
static inline ow_reduction ow_reduction_of(const ow_op *op, const ow_tensor *inputs,
                                           const ow_attr *attrs) {
    return op->recipe->reduction ? op->recipe->reduction(op, inputs, attrs) : (ow_reduction){};
}

/* Bits `first` to `last`. */
#define OW_SPAN(first, last) ((2U << (last)) - (1U << (first)))

#define OW_ARRAY(field, count, type, ...) \
    .field = (const type[]){__VA_ARGS__}, .count = OW_LENGTH(((const type[]){__VA_ARGS__}))
#define OW_INPUTS(...) OW_ARRAY(inputs, input_count, ow_input_port, __VA_ARGS__)
#define OW_OUTPUTS(...) OW_ARRAY(outputs, output_count, ow_output_port, __VA_ARGS__)
#define OW_ATTRS(...) OW_ARRAY(attrs, attr_count, ow_attr_spec, __VA_ARGS__)
#define OW_RECIPE(...) .recipe = (&(const ow_recipe){__VA_ARGS__})
#define OW_BROADCASTS .shape_rule = ow_rule_broadcast, .dtype_rule = ow_rule_follow

/* Dtypes of ports that also take a host number. */
#define OW_REALS (OW_FLOATS | OW_DTYPE_BIT(OW_NUMBER))
#define OW_ARITHMETIC (OW_REALS | OW_DTYPE_BIT(OW_I32))

#define OW_BOOL_ATTR(name, otherwise)                         \
    {                                                         \
        .value = {name, OW_ATTR_BOOL, .integer = (otherwise)} \
    }
#define OW_INT_ATTR(name, otherwise)                         \
    {                                                        \
        .value = {name, OW_ATTR_INT, .integer = (otherwise)} \
    }
#define OW_FLOAT_ATTR(name, otherwise)                        \
    {                                                         \
        .value = {name, OW_ATTR_FLOAT, .number = (otherwise)} \
    }
#define OW_REQUIRED_ATTR(name, kind) {.value = {name, kind}, .required = true}

/* y = formula(x) and y = formula(x1, x2). */
#define OW_UNARY(ge_name, formula_name, dtypes, text) \
    {.name = (ge_name),                               \
     .summary = (text),                               \
     OW_INPUTS({"x", dtypes}),                        \
     OW_OUTPUTS({"y"}),                               \
     OW_BROADCASTS,                                   \
     OW_RECIPE(.formula = ow_formula_##formula_name)}
#define OW_BINARY(ge_name, formula_name, dtypes, text) \
    {.name = (ge_name),                                \
     .summary = (text),                                \
     OW_INPUTS({"x1", dtypes}, {"x2", dtypes}),        \
     OW_OUTPUTS({"y"}),                                \
     OW_BROADCASTS,                                    \
     OW_RECIPE(.formula = ow_formula_##formula_name)}

/* Each file of descriptors defines one family, which registry.c lists. */
typedef struct ow_family {
    const ow_op *ops;
    int32_t count;
} ow_family;

#define OW_FAMILY(name, array) const ow_family ow_family_##name = {array, OW_LENGTH(array)}

#endif
