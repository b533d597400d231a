#include "program/program.h"

static ow_value_id new_value(ow_program *program, ow_dtype dtype, bool uniform) {
    program->values[program->value_count] = (ow_value){(uint8_t)ow_storage_dtype(dtype), uniform};
    return (ow_value_id)program->value_count++;
}

static void note_use(ow_program *program, ow_value_id value) {
    if (value < OW_MAX_OPERANDS)
        program->loaded |= OW_BIT(value);
}

ow_value_id ow_program_literal(ow_program *program, double number) {
    const ow_value_id value = new_value(program, OW_F64, true);
    program->literals[program->literal_count++] = (ow_literal){number, value};
    return value;
}

ow_value_id ow_program_step(ow_program *program, ow_formula_id formula, ow_dtype compute,
                            const ow_value_id *inputs, ow_dtype result) {
    const ow_step step = {(uint8_t)formula, (uint8_t)compute, (uint16_t)program->arg_count,
                          (ow_value_id)program->value_count};
    program->steps[program->step_count++] = step;
    bool uniform = true;
    for (int32_t k = 0, count = ow_step_input_count(&step); k < count; k++) {
        program->args[program->arg_count++] = inputs[k];
        uniform &= program->values[inputs[k]].uniform;
        note_use(program, inputs[k]);
    }
    for (int32_t k = ow_step_output_count(&step); k > 0; k--)
        new_value(program, result, uniform);
    return step.out;
}

ow_value_id ow_program_convert(ow_program *program, ow_value_id value, ow_dtype dtype) {
    if (program->values[value].dtype == ow_storage_dtype(dtype))
        return value;
    return ow_program_step(program, OW_NO_FORMULA, OW_F64, &value, dtype);
}

void ow_program_store(ow_program *program, ow_value_id value, ow_value_id operand,
                      ow_store_kind kind) {
    program->stores[program->store_count++] = (ow_store){value, operand, (uint8_t)kind};
    *(kind == OW_STORE ? &program->stored : &program->summed) |= OW_BIT(operand);
    note_use(program, value);
}

/* Lists the inputs and attributes that `reads` picks, and gives the end of the list. */
static ow_value_id *pick(ow_program *program, const ow_op_use *use, const ow_value_id *inputs,
                         uint32_t reads, ow_value_id *picked) {
    const uint32_t ports = (uint32_t)use->op->input_count;
    OW_EACH_BIT(k, reads ? reads : OW_BIT(ports) - 1) {
        const ow_attr *attr = k < ports ? nullptr : &use->attrs[k - ports];
        *picked++ =
            !attr ? inputs[k]
                  : ow_program_literal(program, attr->kind == OW_ATTR_FLOAT ? attr->number
                                                                            : attr->integer != 0);
    }
    return picked;
}

/* A comparison computes in its inputs' dtype. Beside any other, an f64 input is a host number. */
static ow_dtype compute_dtype(const ow_program *program, ow_dtype result, const ow_value_id *args) {
    if (result != OW_BOOL)
        return ow_compute_dtype(result);
    const ow_dtype first = (ow_dtype)program->values[args[0]].dtype;
    return ow_compute_dtype(first == OW_F64 ? (ow_dtype)program->values[args[1]].dtype : first);
}

ow_value_id ow_program_op(ow_program *program, const ow_op_use *use, const ow_value_id *inputs) {
    const ow_recipe *recipe = use->op->recipe;
    const bool reduces = use->reduction.kind != OW_STORE;
    ow_value_id args[OW_MAX_FORMULA_INPUTS] = {};
    ow_value_id *end = pick(program, use, inputs, recipe->reads, args);
    if (recipe->formula == OW_NO_FORMULA)
        return ow_program_convert(program, args[0], use->result);
    if (recipe->prepare) {
        ow_value_id raw[OW_MAX_FORMULA_INPUTS] = {};
        pick(program, use, inputs, recipe->prepare_reads, raw);
        const ow_value_id first = ow_program_step(program, recipe->prepare, OW_F64, raw, OW_F64);
        for (int32_t k = 0; k < ow_formulas[recipe->prepare].traits.outputs; k++)
            end[k] = (ow_value_id)(first + k);
    }
    const ow_dtype compute = compute_dtype(program, use->result, args);
    bool sums_many = false;
    for (const ow_value_id *arg = args; reduces && arg < end; arg++)
        sums_many |= !program->values[*arg].uniform;
    return ow_program_step(program, sums_many ? recipe->formula_to_sum : recipe->formula, compute,
                           args, reduces ? compute : use->result);
}

ow_program_size ow_op_size(const ow_op *op) {
    const ow_traits *main = &ow_formulas[op->recipe->formula].traits;
    ow_program_size size = {op->attr_count + main->outputs, 1, main->tensors + main->coefficients};
    if (op->recipe->prepare) {
        const ow_traits *prepare = &ow_formulas[op->recipe->prepare].traits;
        size.values += prepare->outputs;
        size.steps++;
        size.args += prepare->coefficients;
    }
    return size;
}

ow_status ow_program_keep(ow_arena *arena, const ow_program *program, ow_program *kept) {
    *kept = *program;
    OW_COPY(arena, kept->values, program->values, program->value_count);
    OW_COPY(arena, kept->steps, program->steps, program->step_count);
    OW_COPY(arena, kept->args, program->args, program->arg_count);
    OW_COPY(arena, kept->stores, program->stores, program->store_count);
    OW_COPY(arena, kept->literals, program->literals, program->literal_count);
    return OW_OK;
}
