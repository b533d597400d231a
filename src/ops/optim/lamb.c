#include "ops/recipe.h"

#define REAL(name) {name, OW_REALS}
#define UPDATED(name) {name, OW_FLOATS}

#define NEXT_MV(ge_name, formula_name, text)                                                       \
    {.name = (ge_name),                                                                            \
     .summary = (text),                                                                            \
     OW_INPUTS(REAL("input_mul3"), REAL("input_mul2"), REAL("input_realdiv1"), REAL("input_mul1"), \
               REAL("input_mul0"), REAL("input_realdiv0"), REAL("input_mul4"), REAL("mul0_x"),     \
               REAL("mul1_sub"), REAL("mul2_x"), REAL("mul3_sub1"), REAL("mul4_x"),                \
               REAL("add2_y")),                                                                    \
     OW_OUTPUTS({"y1"}, {"y2"}, {"y3"}, {"y4"}),                                                   \
     OW_BROADCASTS,                                                                                \
     OW_RECIPE(.formula = ow_formula_##formula_name,                                               \
               .reads = OW_SPAN(0, 1) | OW_SPAN(3, 4) | OW_SPAN(6, 12),                            \
               .prepare = ow_formula_two_reciprocals, .prepare_reads = OW_BIT(2) | OW_BIT(5),      \
               .epsilons = OW_BIT(12), .betas = OW_BIT(7) | OW_BIT(9))}

static const ow_op ops[] = {
    {
        .name = "LambApplyOptimizerAssign",
        .summary = "From (g, v, m, w, b1, 1-b1, b2, 1-b2, eps, t, d, decay), updates v = b2*v + "
                   "(1-b2)*g*g and m = b1*m + (1-b1)*g in place, and gives the update "
                   "m/(1-b1^t) / (sqrt(v/(1-b2^t)) + eps) + w*decay*d.",
        OW_INPUTS(REAL("grad"), UPDATED("inputv"), UPDATED("inputm"), REAL("input3"),
                  REAL("mul0_x"), REAL("mul1_x"), REAL("mul2_x"), REAL("mul3_x"), REAL("add2_y"),
                  REAL("steps"), REAL("do_use_weight"), REAL("weight_decay_rate")),
        OW_OUTPUTS({"output0"}, {"inputv", .follows = 1, .in_place = true},
                   {"inputm", .follows = 2, .in_place = true}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_lamb_apply_optimizer,
                  .reads = OW_SPAN(0, 8) | OW_SPAN(10, 11),
                  .prepare = ow_formula_lamb_bias_corrections,
                  .prepare_reads = OW_BIT(4) | OW_BIT(6) | OW_BIT(9), .epsilons = OW_BIT(8),
                  .betas = OW_BIT(4) | OW_BIT(6)),
    },
    {
        .name = "LambApplyWeightAssign",
        .summary = "From (norm of w, norm of u, lr, u, w), updates w = w - lr*r*u in place. r is "
                   "the ratio of the norms if both are positive, and otherwise 1.",
        OW_INPUTS(REAL("input0"), REAL("input1"), REAL("input2"), REAL("input3"),
                  UPDATED("input_param")),
        OW_OUTPUTS({"input_param", .follows = 4, .in_place = true}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_lamb_descend, .reads = OW_SPAN(3, 4),
                  .prepare = ow_formula_lamb_rate, .prepare_reads = OW_SPAN(0, 2)),
    },
    NEXT_MV("LambNextMV", lamb_next_mv,
            "From (g*g, v, c2, g, m, c1, w, b1, 1-b1, b2, 1-b2, decay, eps), gives the new moments "
            "y2 and y3 and, with M = y2/c1 and V = y3/c2, y1 = M/sqrt(V + eps) + decay*w and "
            "y4 = M/(sqrt(V) + eps)."),
    NEXT_MV("LambNextMVWithDecay", lamb_next_mv_with_decay,
            "As LambNextMV, with decay*w added to y4 too."),
    {
        .name = "LambNextRight",
        .summary = "From (g, v, b2, 1-b2, 1/c2, eps), gives y1 = b2*v + (1-b2)*g*g and y2 = "
                   "sqrt(y1/c2) + eps.",
        OW_INPUTS(REAL("input_square"), REAL("input_mul2"), REAL("mul2_x"), REAL("mul3_x"),
                  REAL("truediv1_recip"), REAL("add2_y")),
        OW_OUTPUTS({"y1"}, {"y2"}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_lamb_next_right, .epsilons = OW_BIT(5), .betas = OW_BIT(2)),
    },
    {
        .name = "LambUpdateWithLr",
        .summary =
            "From (a, b, c, lr, u, w, low, fallback, high), gives w - lr*r*u. r is b/c if a "
            "and b are above low, and otherwise the fallback; it is then clipped to [low, high].",
        OW_INPUTS(REAL("input_greater1"), REAL("input_greater_realdiv"), REAL("input_realdiv"),
                  REAL("input_mul0"), REAL("input_mul1"), REAL("input_sub"), REAL("greater_y"),
                  REAL("select_e"), REAL("minimum_y")),
        OW_OUTPUTS({"y"}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_lamb_descend, .reads = OW_SPAN(4, 5),
                  .prepare = ow_formula_lamb_clipped_rate,
                  .prepare_reads = OW_SPAN(0, 3) | OW_SPAN(6, 8)),
    },
    {
        .name = "LambUpdateWithLrV2",
        .summary =
            "From (norm of w, norm of u, lr, u, w, low, fallback), gives w - lr*r*u. r is the "
            "ratio of the norms if both are above low, and otherwise the fallback.",
        OW_INPUTS(REAL("x1"), REAL("x2"), REAL("x3"), REAL("x4"), REAL("x5"), REAL("greater_y"),
                  REAL("select_e")),
        OW_OUTPUTS({"y"}),
        OW_BROADCASTS,
        OW_RECIPE(.formula = ow_formula_lamb_descend, .reads = OW_SPAN(3, 4),
                  .prepare = ow_formula_lamb_guarded_rate,
                  .prepare_reads = OW_SPAN(0, 2) | OW_SPAN(5, 6)),
    },
};
OW_FAMILY(lamb, ops);
