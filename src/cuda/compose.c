/* Value k is the variable vk. A uniform value that an element needs crosses over as a member of
 * Uniforms, already converted to the dtype in which it is needed. */
#include "cuda/compose.h"

#include <string.h>

typedef struct composer {
    ow_bytes *source;
    const ow_program *program;
    ow_dtypes needed_as[OW_MAX_VALUES]; /* for uniform values */
} composer;

#define PRINT(...) ow_bytes_print(composer->source, __VA_ARGS__)

const char *ow_device_type(ow_dtype dtype) {
    static const char *const names[OW_DTYPE_COUNT] = {
        [OW_F16] = "f16", [OW_BF16] = "bf16",   [OW_F32] = "f32", [OW_F64] = "f64",
        [OW_I8] = "i8",   [OW_U8] = "u8",       [OW_I16] = "i16", [OW_I32] = "i32",
        [OW_I64] = "i64", [OW_BOOL] = "boolean"};
    return names[dtype];
}

uint64_t ow_spans_of(const ow_program *program) {
    uint64_t spans = 0;
    OW_EACH_BIT(k, program->loaded | program->stored) {
        spans |= program->values[k].uniform ? 0 : OW_BIT(k);
    }
    return spans;
}

int64_t ow_widest_span(const ow_program *program) {
    int64_t widest = 1;
    OW_EACH_BIT(k, ow_spans_of(program)) {
        widest = ow_max(widest, ow_size_of(program->values[k].dtype));
    }
    return widest;
}

ow_status ow_check_aligned(const void *data, ow_dtype dtype) {
    if (((uintptr_t)data & (uintptr_t)(ow_size_of(dtype) - 1)) == 0)
        return OW_OK;
    return ow_fail(OW_ERROR_ARGUMENT,
                   "a %s operand is at %p; on a GPU its address must be a multiple of %" PRId64,
                   ow_dtype_name(dtype), data, ow_size_of(dtype));
}

static bool is_uniform(const composer *composer, uint64_t value) {
    return composer->program->values[value].uniform;
}

static ow_dtype dtype_of(const composer *composer, uint64_t value) {
    return (ow_dtype)composer->program->values[value].dtype;
}

static const char *type_of(const composer *composer, uint64_t value) {
    return ow_device_type(dtype_of(composer, value));
}

static ow_dtype input_dtype(const composer *composer, const ow_step *step) {
    return step->formula == OW_NO_FORMULA ? dtype_of(composer, step->out) : (ow_dtype)step->compute;
}

static bool stores_once(const composer *composer, const ow_store *store) {
    return store->kind == OW_STORE && is_uniform(composer, store->operand);
}

/* Tells whether there are any. */
static bool find_needed_uniforms(composer *composer) {
    const ow_program *program = composer->program;
    for (const ow_step *step = program->steps; step < program->steps + program->step_count; step++)
        for (int32_t k = 0; !is_uniform(composer, step->out) && k < ow_step_input_count(step); k++)
            composer->needed_as[program->args[step->args + k]] |=
                OW_DTYPE_BIT(input_dtype(composer, step));
    for (int32_t k = 0; k < program->store_count; k++) {
        const ow_store *store = &program->stores[k];
        if (!stores_once(composer, store))
            composer->needed_as[store->value] |= OW_DTYPE_BIT(dtype_of(composer, store->value));
    }
    bool any = false;
    for (int32_t value = 0; value < program->value_count; value++) {
        if (composer->needed_as[value] && !is_uniform(composer, (uint64_t)value))
            composer->needed_as[value] = 0;
        any |= composer->needed_as[value] != 0;
    }
    return any;
}

static void write_value(const composer *composer, ow_value_id value, ow_dtype dtype,
                        bool per_element) {
    if (per_element && is_uniform(composer, value))
        PRINT("uniforms.v%d_%s", value, ow_device_type(dtype));
    else
        PRINT("convert<%s>(v%d)", ow_device_type(dtype), value);
}

static void write_step(const composer *composer, const ow_step *step, bool per_element) {
    const ow_value_id *inputs = composer->program->args + step->args;
    const ow_dtype dtype = input_dtype(composer, step);
    const char *type = ow_device_type(dtype);
    const int out = step->out;
    if (step->formula == OW_NO_FORMULA) {
        PRINT("        const %s v%d = ", type, out);
        write_value(composer, inputs[0], dtype, per_element);
        PRINT(";\n");
        return;
    }
    PRINT("        %s_lane::real out%d[%d], in%d[] = {", type, out, ow_step_output_count(step),
          out);
    for (int32_t k = 0; k < ow_step_input_count(step); k++) {
        PRINT("%s", k ? ", " : "");
        write_value(composer, inputs[k], dtype, per_element);
    }
    PRINT("};\n        %s_lane::formula_%s(in%d, out%d);\n", type, ow_formulas[step->formula].name,
          out, out);
    for (int32_t k = 0; k < ow_step_output_count(step); k++)
        PRINT("        const auto v%d = convert<%s>(%s(out%d[%d]));\n", out + k,
              type_of(composer, (uint64_t)out + (uint64_t)k), type, out, k);
}

static void write_steps(const composer *composer, bool per_element) {
    const ow_program *program = composer->program;
    for (const ow_step *step = program->steps; step < program->steps + program->step_count; step++)
        if (is_uniform(composer, step->out) != per_element)
            write_step(composer, step, per_element);
}

static void write_needed_uniforms(const composer *composer, bool as_members) {
    for (int32_t value = 0; value < composer->program->value_count; value++) {
        OW_EACH_BIT(dtype, composer->needed_as[value]) {
            const char *type = ow_device_type((ow_dtype)dtype);
            if (as_members)
                PRINT(" %s v%d_%s;", type, value, type);
            else
                PRINT("convert<%s>(v%d), ", type, value);
        }
    }
}

static void write_settle(const composer *composer, ow_literal_form literals) {
    const ow_program *program = composer->program;
    PRINT("    struct Uniforms {");
    write_needed_uniforms(composer, true);
    PRINT(" };\n    template <class Scalars>\n"
          "    static DEVICE Uniforms settle(const Scalars &scalars, bool stores) {\n");
    OW_EACH_BIT(k, program->loaded & ~ow_spans_of(program)) {
        PRINT("        %s v%d;\n        scalars.load(%d, v%d);\n", type_of(composer, k), (int)k,
              (int)k, (int)k);
    }
    for (int32_t k = 0; k < program->literal_count; k++) {
        uint64_t bits = 0;
        memcpy(&bits, &program->literals[k].number, sizeof bits);
        PRINT("        const f64 v%d = ", program->literals[k].value);
        if (literals == OW_LITERALS_FIXED)
            PRINT("reinterpret<f64>(0x%" PRIx64 "ULL);\n", bits);
        else
            PRINT("scalars.literal(%d);\n", k);
    }
    write_steps(composer, false);
    for (int32_t k = 0; k < program->store_count; k++)
        if (stores_once(composer, &program->stores[k]))
            PRINT("        if (stores) scalars.store(%d, v%d);\n", program->stores[k].operand,
                  program->stores[k].value);
    PRINT("        return {");
    write_needed_uniforms(composer, false);
    PRINT("};\n    }\n");
}

static void write_packs(const composer *composer) {
    const ow_program *program = composer->program;
    const struct {
        const char *verb, *member;
        uint64_t operands;
    } moves[] = {{"load", "in", program->loaded & ow_spans_of(program)},
                 {"store", "out", program->stored & ow_spans_of(program)}};
    PRINT("    template <int N> struct Packs {");
    for (int32_t m = 0; m < OW_LENGTH(moves); m++) {
        OW_EACH_BIT(k, moves[m].operands) {
            PRINT(" Pack<%s, N> %s%d;", type_of(composer, k), moves[m].member, (int)k);
        }
    }
    PRINT(" };\n");
    for (int32_t m = 0; m < OW_LENGTH(moves); m++) {
        PRINT("    template <class Place, int N>\n"
              "    static DEVICE void %s(const Place &place, Packs<N> &packs) {\n",
              moves[m].verb);
        OW_EACH_BIT(k, moves[m].operands) {
            PRINT("        place.%s(%d, packs.%s%d);\n", moves[m].verb, (int)k, moves[m].member,
                  (int)k);
        }
        PRINT("    }\n");
    }
}

static void write_sums(const composer *composer) {
    static const char *const terms[] = {
        [OW_SUM] = "PLAIN", [OW_MEAN] = "AVERAGED", [OW_SUM_OF_SQUARES] = "SQUARED"};
    const ow_program *program = composer->program;
    PRINT("    struct Sums {");
    for (int32_t k = 0; k < program->store_count; k++) {
        const ow_store *store = &program->stores[k];
        if (store->kind != OW_STORE)
            PRINT(" Sum<%s, Terms::%s> sum%d;", type_of(composer, store->operand),
                  terms[store->kind], store->operand);
    }
    PRINT(
        " };\n    template <class Visit> static DEVICE void each_sum(Sums &sums, Visit visit) {\n");
    int number = 0;
    OW_EACH_BIT(k, program->summed) {
        PRINT("        visit(%d, %d, sums.sum%d);\n", number++, (int)k, (int)k);
    }
    PRINT("    }\n");
}

static void write_apply(const composer *composer) {
    const ow_program *program = composer->program;
    PRINT("    template <int N>\n    static DEVICE void apply(const Uniforms &uniforms, "
          "Packs<N> &packs, int lane, Sums &sums) {\n");
    OW_EACH_BIT(k, program->loaded & ow_spans_of(program)) {
        PRINT("        const auto v%d = packs.in%d.lanes[lane];\n", (int)k, (int)k);
    }
    write_steps(composer, true);
    for (int32_t k = 0; k < program->store_count; k++) {
        const ow_store *store = &program->stores[k];
        if (stores_once(composer, store))
            continue;
        PRINT(store->kind == OW_STORE ? "        packs.out%d.lanes[lane] = ("
                                      : "        sums.sum%d.add(",
              store->operand);
        write_value(composer, store->value, dtype_of(composer, store->value), true);
        PRINT(");\n");
    }
    PRINT("    }\n");
}

void ow_compose(ow_bytes *source, const char *name, const ow_program *program,
                ow_literal_form literals) {
    composer *composer = &(struct composer){source, program};
    const uint64_t spans = ow_spans_of(program);
    const bool has_uniforms = find_needed_uniforms(composer) || (program->stored & ~spans);
    int64_t bytes_loaded = 0;
    OW_EACH_BIT(k, program->loaded & spans) {
        bytes_loaded += ow_size_of(dtype_of(composer, k));
    }
    PRINT("\nstruct %s {\n    static constexpr bool has_uniforms = %s;\n"
          "    static constexpr u64 loaded = 0x%" PRIx64 ";\n"
          "    static constexpr int bytes_loaded = %" PRId64 ", widest = %" PRId64 ";\n",
          name, has_uniforms ? "true" : "false", program->loaded, bytes_loaded,
          ow_widest_span(program));
    write_settle(composer, literals);
    write_packs(composer);
    write_sums(composer);
    write_apply(composer);
    PRINT("};\n");
}

void ow_compose_key(ow_bytes *key, const ow_program *program, ow_literal_form literals) {
    const uint8_t counts[] = {(uint8_t)program->operand_count, (uint8_t)program->value_count,
                              (uint8_t)program->step_count, (uint8_t)program->store_count,
                              (uint8_t)program->literal_count};
    ow_bytes_add(key, counts, sizeof counts);
    ow_bytes_add(key, program->values, (size_t)program->operand_count * sizeof(ow_value));
    ow_bytes_add(key, program->values + OW_MAX_OPERANDS,
                 (size_t)(program->value_count - OW_MAX_OPERANDS) * sizeof(ow_value));
    for (int32_t k = 0; k < program->step_count; k++) /* without their padding */
        ow_bytes_add(key, &program->steps[k], offsetof(ow_step, out) + sizeof(ow_value_id));
    ow_bytes_add(key, program->args, (size_t)program->arg_count * sizeof(ow_value_id));
    ow_bytes_add(key, program->stores, (size_t)program->store_count * sizeof(ow_store));
    for (int32_t k = 0; literals == OW_LITERALS_FIXED && k < program->literal_count; k++)
        ow_bytes_add(key, &program->literals[k].number, sizeof(double));
}
