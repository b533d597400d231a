/* A program is all that a back end runs: loads, formulas, then stores and sums, at each element of
 * a domain. Every load sees memory as it was before any store. One call is a program of one
 * operator, and fusion only makes longer ones. */
#ifndef OW_PROGRAM_PROGRAM_H
#define OW_PROGRAM_PROGRAM_H

#include "core/memory.h"
#include "ops/recipe.h"

enum {
    OW_MAX_OPERANDS = 48,
    OW_MAX_VALUES = 176,
    OW_MAX_STEPS = 64,
    OW_MAX_STEP_ARGS = 200, /* of all steps together */
};

/* An index into a program's values. Value k, for k below OW_MAX_OPERANDS, is operand k as loaded.
 */
typedef uint8_t ow_value_id;

typedef struct ow_value {
    uint8_t dtype; /* never OW_NUMBER */
    bool uniform;  /* the same at every element; an operand like this has one element */
} ow_value;

/* Converts its inputs to `compute`, applies the formula, and converts to its outputs' dtypes. With
 * OW_NO_FORMULA it converts its one input straight to its output's dtype, as Cast does. */
typedef struct ow_step {
    uint8_t formula; /* an ow_formula_id */
    uint8_t compute; /* f32, f64 or i32 */
    uint16_t args;   /* where its inputs begin in `args` */
    ow_value_id out; /* its first output; the others follow */
} ow_step;

/* A store has its operand's dtype. A sum may differ: it adds in f64 (integers wrap) over the
 * reduced axes, and rounds once. An operand is stored at most once. */
typedef struct ow_store {
    ow_value_id value;
    uint8_t operand;
    uint8_t kind; /* an ow_store_kind */
} ow_store;

/* A uniform f64 value. A back end takes it as data, so its code does not depend on the number. */
typedef struct ow_literal {
    double number;
    ow_value_id value;
} ow_literal;

typedef struct ow_program {
    ow_value *values;
    ow_step *steps;
    ow_value_id *args;
    ow_store *stores;
    ow_literal *literals;
    int32_t operand_count, value_count, step_count, arg_count, store_count, literal_count;
    uint64_t loaded, stored, summed; /* bits, by operand */
} ow_program;

/* Room for the longest program. */
typedef struct ow_program_storage {
    ow_value values[OW_MAX_VALUES];
    ow_step steps[OW_MAX_STEPS];
    ow_value_id args[OW_MAX_STEP_ARGS];
    ow_store stores[OW_MAX_OPERANDS];
    ow_literal literals[OW_MAX_VALUES - OW_MAX_OPERANDS];
} ow_program_storage;

static inline int32_t ow_step_input_count(const ow_step *step) {
    const ow_traits *traits = &ow_formulas[step->formula].traits;
    return traits->tensors + traits->coefficients;
}

static inline int32_t ow_step_output_count(const ow_step *step) {
    return ow_formulas[step->formula].traits.outputs;
}

/* Building. The caller keeps within the limits above; ow_op_size tells what an operator takes. */

static inline void ow_program_begin(ow_program *program, ow_program_storage *storage) {
    *program = (ow_program){.values = storage->values,
                            .steps = storage->steps,
                            .args = storage->args,
                            .stores = storage->stores,
                            .literals = storage->literals,
                            .value_count = OW_MAX_OPERANDS};
}

static inline ow_value_id ow_program_operand(ow_program *program, ow_dtype dtype, bool uniform) {
    program->values[program->operand_count] = (ow_value){(uint8_t)ow_storage_dtype(dtype), uniform};
    return (ow_value_id)program->operand_count++;
}

static inline ow_value_id ow_program_operand_like(ow_program *program, const ow_tensor *type) {
    return ow_program_operand(program, type->dtype, ow_count(&type->shape) == 1);
}

ow_value_id ow_program_literal(ow_program *program, double number);
/* Gives the first output. */
ow_value_id ow_program_step(ow_program *program, ow_formula_id formula, ow_dtype compute,
                            const ow_value_id *inputs, ow_dtype result);
ow_value_id ow_program_convert(ow_program *program, ow_value_id value, ow_dtype dtype);
void ow_program_store(ow_program *program, ow_value_id value, ow_value_id operand,
                      ow_store_kind kind);

/* A node or a call whose arguments have passed its rules. */
typedef struct ow_op_use {
    const ow_op *op;
    const ow_attr *attrs; /* in the descriptor's order */
    ow_dtype result;      /* the dtype of its outputs */
    ow_reduction reduction;
} ow_op_use;

/* Appends a map and gives its first output. If it reduces, that is the value to be summed. */
ow_value_id ow_program_op(ow_program *program, const ow_op_use *use, const ow_value_id *inputs);

/* The most that ow_program_op adds. */
typedef struct ow_program_size {
    int32_t values, steps, args;
} ow_program_size;
ow_program_size ow_op_size(const ow_op *op);

/* A copy that takes only the room that it needs. */
ow_status ow_program_keep(ow_arena *arena, const ow_program *program, ow_program *kept);

#endif
