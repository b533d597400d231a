#include "ops/recipe.h"

static const ow_op ops[] = {
    OW_UNARY("Relu", relu, OW_ARITHMETIC, "max(x, 0); NaN propagates."),
    OW_UNARY("Sigmoid", sigmoid, OW_REALS, "1 / (1 + exp(-x))."),
    OW_UNARY("Tanh", hyperbolic_tangent, OW_REALS, "The hyperbolic tangent of x."),
};
OW_FAMILY(activation, ops);
