#include "run/lamb_programs.h"

typedef struct builder {
    ow_program program;
    ow_program_storage storage;
    ow_dtype weight, gradient, compute;
    const ow_dtype *given;
    /* The first map stores the reconciled master, so that the second need not reconcile again. The
     * store costs nothing only while it stays in a cache. */
    bool hands_over_master;
} builder;

static void begin(builder *builder) {
    ow_program_begin(&builder->program, &builder->storage);
    for (int32_t k = 0; k < LAMB_OPERAND_COUNT; k++) {
        const bool given =
            builder->given && k >= LAMB_GIVEN_LR && k < LAMB_GIVEN_LR + LAMB_GIVEN_SCALARS;
        const ow_dtype dtype = k == LAMB_WEIGHT     ? builder->weight
                               : k == LAMB_GRADIENT ? builder->gradient
                               : k <= LAMB_UPDATE   ? builder->compute
                               : given              ? builder->given[k - LAMB_GIVEN_LR]
                                                    : OW_F64;
        ow_program_operand(&builder->program, dtype, k > LAMB_UPDATE);
    }
}

#define STEP(builder, dtype, formula, ...)                            \
    ow_program_step(&(builder)->program, ow_formula_##formula, dtype, \
                    (const ow_value_id[]){__VA_ARGS__}, dtype)

static void store(builder *builder, int value, int operand, ow_store_kind kind) {
    ow_program_store(&builder->program, (ow_value_id)value, (ow_value_id)operand, kind);
}

/* The weight in full precision. */
static ow_value_id load_weight(builder *builder) {
    if (builder->weight == builder->compute)
        return LAMB_WEIGHT;
    const ow_value_id is_f16 = ow_program_literal(&builder->program, builder->weight == OW_F16);
    return STEP(builder, OW_F32, lamb_step_reconcile, LAMB_WEIGHT, LAMB_MASTER, is_f16);
}

#define UPDATE_SETTINGS LAMB_EPS, LAMB_UNBIAS_M, LAMB_UNBIAS_V, LAMB_DECAY

static ow_status make_first(builder *builder, bool carry, ow_arena *arena, ow_program *kept) {
    begin(builder);
    const ow_value_id weight = load_weight(builder);
    const ow_value_id out =
        STEP(builder, builder->compute, lamb_step_moments, LAMB_GRADIENT, weight, LAMB_EXP_AVG,
             LAMB_EXP_AVG_SQ, LAMB_GRADIENT_FACTOR, LAMB_BETA1, LAMB_SAMPLE_WEIGHT1, LAMB_BETA2,
             LAMB_SAMPLE_WEIGHT2, UPDATE_SETTINGS);
    store(builder, out, LAMB_EXP_AVG, OW_STORE);
    store(builder, out + 1, LAMB_EXP_AVG_SQ, OW_STORE);
    if (carry)
        store(builder, out + 2, LAMB_UPDATE, OW_STORE);
    if (carry && builder->hands_over_master)
        store(builder, weight, LAMB_MASTER, OW_STORE);
    store(builder, out + 3, LAMB_WEIGHT_SQUARES, OW_SUM_OF_SQUARES);
    store(builder, out + 4, LAMB_UPDATE_SQUARES, OW_SUM_OF_SQUARES);
    return ow_program_keep(arena, &builder->program, kept);
}

static ow_status make_second(builder *builder, bool carry, ow_arena *arena, ow_program *kept) {
    begin(builder);
    const ow_value_id ratio =
        STEP(builder, OW_F64, lamb_step_rate, LAMB_WEIGHT_SQUARES, LAMB_UPDATE_SQUARES, LAMB_LR,
             LAMB_SHRINK, LAMB_ADAPTS, LAMB_RATIO_CAP);
    const ow_value_id rate = (ow_value_id)(ratio + 1);
    const ow_value_id weight =
        carry && builder->hands_over_master ? LAMB_MASTER : load_weight(builder);
    const ow_value_id update = carry ? LAMB_UPDATE
                                     : STEP(builder, builder->compute, lamb_step_recompute, weight,
                                            LAMB_EXP_AVG, LAMB_EXP_AVG_SQ, UPDATE_SETTINGS);
    const ow_value_id moved =
        STEP(builder, builder->compute, lamb_step_descend, update, weight, rate, LAMB_SHRINK);
    if (builder->weight != builder->compute)
        store(builder, moved, LAMB_MASTER, OW_STORE);
    store(builder, ow_program_convert(&builder->program, moved, builder->weight), LAMB_WEIGHT,
          OW_STORE);
    store(builder, ratio, LAMB_TRUST_RATIO, OW_STORE);
    return ow_program_keep(arena, &builder->program, kept);
}

ow_status ow_lamb_make_kind(ow_arena *arena, ow_dtype weight, ow_dtype gradient, ow_device device,
                            ow_list_kind *kind) {
    builder builder = {.weight = weight,
                       .gradient = gradient,
                       .compute = ow_compute_dtype(weight),
                       .hands_over_master = device.kind == OW_CPU && ow_is_16_bit_float(weight)};
    begin(&builder);
    store(&builder, LAMB_GRADIENT, LAMB_GRADIENT_SQUARES, OW_SUM_OF_SQUARES);
    OW_TRY(ow_program_keep(arena, &builder.program, &kind->measure));
    OW_TRY(make_first(&builder, false, arena, &kind->first));
    OW_TRY(make_first(&builder, true, arena, &kind->first_with_carry));
    OW_TRY(make_second(&builder, false, arena, &kind->second));
    return make_second(&builder, true, arena, &kind->second_with_carry);
}

static void build_settle(builder *builder) {
    begin(builder);
    const ow_value_id gate = STEP(builder, OW_F64, lamb_step_gate, LAMB_TOTAL_SQUARES,
                                  LAMB_MAX_NORM, LAMB_GRAD_SCALE, LAMB_FOUND_INF, LAMB_SIGN);
    for (int k = 0; k <= LAMB_BROKEN - LAMB_GRADIENT_FACTOR; k++)
        store(builder, gate + k, LAMB_GRADIENT_FACTOR + k, OW_STORE);
    const ow_value_id t =
        STEP(builder, OW_F64, add, LAMB_STEP, ow_program_literal(&builder->program, 1));
    const ow_value_id unbias =
        STEP(builder, OW_F64, lamb_bias_corrections, LAMB_BIAS_BETA1, LAMB_BIAS_BETA2, t);
    store(builder, unbias, LAMB_UNBIAS_M, OW_STORE);
    store(builder, unbias + 1, LAMB_UNBIAS_V, OW_STORE);
    const ow_value_id lr = ow_program_convert(&builder->program, LAMB_GIVEN_LR, OW_F64);
    store(builder, lr, LAMB_LR, OW_STORE);
    store(builder,
          STEP(builder, OW_F64, lamb_step_shrink, lr, LAMB_DECOUPLED_DECAY, LAMB_REFERENCE_LR),
          LAMB_SHRINK, OW_STORE);
}

static void build_record(builder *builder) {
    begin(builder);
    const ow_value_id taken =
        STEP(builder, OW_F64, subtract, ow_program_literal(&builder->program, 1), LAMB_SKIP);
    store(builder, STEP(builder, OW_F64, add, LAMB_STEP, taken), LAMB_STEP, OW_STORE);
    store(builder, STEP(builder, OW_F64, add, LAMB_SKIPPED_STEPS, LAMB_BROKEN), LAMB_SKIPPED_STEPS,
          OW_STORE);
    store(builder, LAMB_GRADIENT_NORM, LAMB_RECORDED_NORM, OW_STORE);
}

ow_status ow_lamb_make_group_programs(ow_arena *arena, const ow_dtype given[LAMB_GIVEN_SCALARS],
                                      ow_list_group *group) {
    builder builder = {.weight = OW_F32, .gradient = OW_F32, .compute = OW_F32, .given = given};
    ow_program *programs;
    OW_TAKE(arena, programs, 2);
    group->settle = &programs[0];
    group->record = &programs[1];
    build_settle(&builder);
    OW_TRY(ow_program_keep(arena, &builder.program, &programs[0]));
    build_record(&builder);
    return ow_program_keep(arena, &builder.program, &programs[1]);
}
