/* Warns of constants that have lost their meaning, as 1e-8 does in f16 and 0.999 in bf16. */
#include "cpu/convert.h"
#include "graph/analysis.h"

static bool constant_is(const ow_analysis *analysis, int32_t input, ow_dtypes dtypes,
                        double wanted) {
    const ow_tensor *type = input == OW_NONE ? nullptr : &analysis->tensors[input].type;
    if (!type || !type->data || !ow_dtype_in(type->dtype, dtypes) || ow_count(&type->shape) != 1 ||
        !ow_cpu_kernels())
        return false;
    double value = 0;
    ow_cpu_convert(ow_cpu_kernels(), (ow_run){&value, OW_F64, 1},
                   (ow_run){type->data, type->dtype, 1}, 1);
    return value == wanted;
}

/* The node that gives a binary operator its other input, if it is one that opweld has. */
static const ow_vertex *partner(const ow_analysis *analysis, const ow_vertex *vertex,
                                int32_t port) {
    const int32_t other = vertex->input_count == 2 ? vertex->inputs[1 - port] : OW_NONE;
    const ow_vertex *source =
        other == OW_NONE ? nullptr : &analysis->vertices[analysis->tensors[other].producer];
    return source && source->op ? source : nullptr;
}

void ow_warn_of_ruined_constants(ow_analysis *analysis, const ow_vertex *vertex) {
    if (!ow_vertex_is(vertex, OW_MAP))
        return;
    const ow_recipe *recipe = vertex->op->recipe;
    /* A primitive's ports have no roles, but in 16 bits it is suspect to add 0 to what the graph's
     * own arithmetic gave, or to multiply an input, as a moment is, by 1. */
    const bool adds = recipe->formula == ow_formula_add,
               multiplies = recipe->formula == ow_formula_multiply;
    const ow_dtypes dtypes =
        adds || multiplies ? OW_DTYPE_BIT(OW_F16) | OW_DTYPE_BIT(OW_BF16) : OW_FLOATS;
    for (int32_t port = 0; port < vertex->input_count; port++) {
        const int32_t input = vertex->inputs[port];
        const ow_vertex *other = partner(analysis, vertex, port);
        const bool decays = multiplies && other && ow_vertex_is(other, OW_INPUT);
        const bool lost_epsilon = ((adds && other) || ow_has_bit(recipe->epsilons, port)) &&
                                  constant_is(analysis, input, dtypes, 0);
        const bool lost_beta =
            (decays || ow_has_bit(recipe->betas, port)) && constant_is(analysis, input, dtypes, 1);
        if (lost_epsilon || lost_beta)
            ow_note(analysis, OW_WARNING, vertex,
                    ow_fail(OW_ERROR_VALUE,
                            "%s is the constant '%.200s', which is %s; %s may have rounded it",
                            ow_input_text(vertex, port).text,
                            analysis->vertices[analysis->tensors[input].producer].node->name,
                            lost_epsilon ? "0 and so no use as an epsilon"
                                         : "1 and so no use as a beta",
                            ow_dtype_name(analysis->tensors[input].type.dtype)));
    }
}
