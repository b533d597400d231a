#include "ops/rules.h"

enum { REDUCTION = 3 };

static ow_reduction loss_reduction(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs) {
    (void)op, (void)inputs;
    const ow_store_kind kind = (ow_store_kind)attrs[REDUCTION].integer;
    return (ow_reduction){kind, kind == OW_STORE ? 0 : OW_ALL_AXES};
}

static ow_status loss_shape(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                            ow_tensor *outputs) {
    OW_TRY(ow_rule_broadcast(op, inputs, attrs, outputs));
    if (attrs[REDUCTION].integer != OW_STORE)
        outputs[0].shape.rank = 0;
    return OW_OK;
}

#define SETTINGS \
    OW_BOOL_ATTR("log_input", true), OW_BOOL_ATTR("full", false), OW_FLOAT_ATTR("eps", 1e-8)

#define GRADIENT(ge_name, formula_name, output, text)                                 \
    {.name = (ge_name),                                                               \
     .summary = (text),                                                               \
     OW_INPUTS({"input_x", OW_REALS}, {"target", OW_REALS}, {"loss_grad", OW_REALS}), \
     OW_OUTPUTS({output}),                                                            \
     OW_ATTRS(SETTINGS, OW_FLOAT_ATTR("scale", 1)),                                   \
     OW_BROADCASTS,                                                                   \
     OW_RECIPE(.formula = ow_formula_##formula_name, .reads = OW_SPAN(0, 6))}

static const ow_op ops[] = {
    {
        .name = "PoissonNllLoss",
        .summary = "exp(x) - t * x if log_input, or else x - t * log(x + eps). With full, "
                   "t * log(t) - t + log(2 * pi * t) / 2 is added where t > 1.",
        OW_INPUTS({"input_x", OW_REALS}, {"target", OW_REALS}),
        OW_OUTPUTS({"loss"}),
        OW_ATTRS(SETTINGS, OW_REDUCTION_ATTR),
        .shape_rule = loss_shape,
        .dtype_rule = ow_rule_follow,
        OW_RECIPE(.formula = ow_formula_poisson_nll, .reads = OW_SPAN(0, 4),
                  .reduction = loss_reduction, .formula_to_sum = ow_formula_poisson_nll_to_sum),
    },
    GRADIENT("PoissonNllLossGrad", poisson_nll_grad, "x_grad",
             "scale * loss_grad times each term's derivative by input_x. GE has no such operator."),
    GRADIENT("PoissonNllLossTargetGrad", poisson_nll_target_grad, "target_grad",
             "scale * loss_grad times each term's derivative by target. GE has no such operator."),
};
OW_FAMILY(poisson_nll, ops);
