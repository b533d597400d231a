#include "ops/recipe.h"

#define WITH_VALUE(ge_name, formula_name, text)          \
    {.name = (ge_name),                                  \
     .summary = (text),                                  \
     OW_INPUTS({"x", OW_REALS}),                         \
     OW_OUTPUTS({"y"}),                                  \
     OW_ATTRS(OW_REQUIRED_ATTR("value", OW_ATTR_FLOAT)), \
     OW_BROADCASTS,                                      \
     OW_RECIPE(.formula = ow_formula_##formula_name, .reads = OW_SPAN(0, 1))}

static const ow_op ops[] = {
    OW_BINARY("Add", add, OW_ARITHMETIC, "x1 + x2."),
    OW_BINARY("AddV2", add, OW_ARITHMETIC, "x1 + x2."),
    OW_BINARY("Sub", subtract, OW_ARITHMETIC, "x1 - x2."),
    OW_BINARY("Mul", multiply, OW_ARITHMETIC, "x1 * x2."),
    OW_BINARY("RealDiv", divide, OW_REALS, "x1 / x2."),
    OW_BINARY("Div", divide, OW_REALS, "x1 / x2."),
    OW_BINARY("Minimum", smaller, OW_ARITHMETIC, "The smaller of x1 and x2; NaN if either is."),
    OW_BINARY("Maximum", larger, OW_ARITHMETIC, "The larger of x1 and x2; NaN if either is."),
    OW_UNARY("Neg", negate, OW_ARITHMETIC, "-x."),
    OW_UNARY("Abs", magnitude, OW_ARITHMETIC, "The magnitude of x."),
    OW_UNARY("Square", square, OW_ARITHMETIC, "x * x."),
    OW_UNARY("Sqrt", root, OW_REALS, "The square root of x."),
    OW_UNARY("Rsqrt", reciprocal_root, OW_REALS, "1 / sqrt(x)."),
    OW_UNARY("Reciprocal", reciprocal, OW_REALS, "1 / x."),
    WITH_VALUE("Adds", add, "x + value."),
    WITH_VALUE("Muls", multiply, "x * value."),
    {
        .name = "ClipByValue",
        .summary = "max(min(x, clip_value_max), clip_value_min); NaN propagates.",
        OW_INPUTS({"x", OW_ARITHMETIC}, {"clip_value_min", OW_ARITHMETIC},
                  {"clip_value_max", OW_ARITHMETIC}),
        OW_OUTPUTS({"y"}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_clip),
    },
};
OW_FAMILY(arithmetic, ops);
