#include "ops/recipe.h"

static const ow_op ops[] = {
    {
        .name = "FusedMulAdd",
        .summary = "x1 * x2 + x3, rounded once.",
        OW_INPUTS({"x1", OW_ARITHMETIC}, {"x2", OW_ARITHMETIC}, {"x3", OW_ARITHMETIC}),
        OW_OUTPUTS({"y"}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_fused_mul_add),
    },
    {
        .name = "FusedMulAddAdd",
        .summary = "(x1 * x2 + x3) + x4, with the product and the first sum rounded once.",
        OW_INPUTS({"x1", OW_ARITHMETIC}, {"x2", OW_ARITHMETIC}, {"x3", OW_ARITHMETIC},
                  {"x4", OW_ARITHMETIC}),
        OW_OUTPUTS({"y"}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_fused_mul_add_add),
    },
    OW_BINARY("MulNoNan", mul_no_nan, OW_ARITHMETIC,
              "x1 * x2, but +0 where x2 is zero, whatever x1 is."),
};
OW_FAMILY(multiply_add, ops);
