#include "ops/recipe.h"

static const ow_op ops[] = {
    {
        .name = "Relu6Grad",
        .summary = "The gradients where 0 < features < 6, and 0 elsewhere, whatever they are.",
        OW_INPUTS({"gradients", OW_REALS}, {"features", OW_REALS}),
        OW_OUTPUTS({"backprops"}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_relu6_grad),
    },
    OW_UNARY("Relu6", relu6, OW_REALS, "min(max(x, 0), 6); NaN propagates."),
};
OW_FAMILY(relu6, ops);
