#include "cpu/lowering.h"

#include <string.h>

enum { UNUSED = 0, AT_THE_END = UINT8_MAX };

ow_spot ow_new_spot(ow_lowering *lowering, ow_dtype dtype, bool uniform) {
    ow_cpu_code *code = lowering->code;
    if (uniform)
        return (ow_spot){(ow_slot)(OW_FIRST_SCALAR + code->scalar_count++), (uint8_t)dtype, true};
    code->widest = (int32_t)ow_max(code->widest, ow_size_of(dtype));
    const ow_slot slot = lowering->free_tile_count
                             ? lowering->free_tiles[--lowering->free_tile_count]
                             : (ow_slot)(OW_FIRST_TILE + code->tile_count++);
    return (ow_spot){slot, (uint8_t)dtype, false};
}

void ow_free_slot(ow_lowering *lowering, ow_slot slot) {
    if (slot >= OW_FIRST_TILE && slot < OW_FIRST_SCALAR)
        lowering->free_tiles[lowering->free_tile_count++] = slot;
}

static void emit(ow_cpu_code *code, ow_cpu_calls *calls, ow_cpu_kernel kernel, uint32_t mode,
                 const ow_spot *args, int32_t count) {
    calls->list[calls->count++] = (ow_cpu_call){kernel, mode, (uint32_t)code->arg_count};
    code->work += calls == &code->body;
    for (int32_t k = 0; k < count; k++)
        code->args[code->arg_count++] = args[k].slot;
}

ow_spot ow_lower_conversion(ow_lowering *lowering, ow_spot from, ow_spot to) {
    ow_cpu_code *code = lowering->code;
    for (bool first = true; from.dtype != to.dtype; first = false) {
        ow_dtype reached = OW_UNKNOWN_DTYPE;
        const ow_cpu_kernel kernel =
            ow_cpu_next_conversion(code->kernels, from.dtype, to.dtype, &reached);
        const bool arrives = reached == to.dtype && to.slot != OW_NOWHERE;
        const ow_spot next = arrives ? to : ow_new_spot(lowering, reached, from.uniform);
        emit(code, from.uniform ? &code->before : &code->body, kernel, 1, (ow_spot[]){from, next},
             2);
        if (!first)
            ow_free_slot(lowering, from.slot);
        from = next;
    }
    return from;
}

/* For these two, the mode is the size of an element. */
static void copy_span(const ow_slots *slots, const ow_slot *args, uint32_t size, int64_t count) {
    memmove(slots->at[args[1]], slots->at[args[0]], (size_t)count * size);
}

static void fill_span(const ow_slots *slots, const ow_slot *args, uint32_t size, int64_t count) {
    const ow_box from = {.data = slots->at[args[0]]}, to = {slots->at[args[1]], {size}};
    ow_cpu_kernels()->copy(&to, &from, &count, 1, size);
}

static ow_spot copy(ow_lowering *lowering, ow_cpu_calls *calls, ow_spot from, ow_spot to) {
    emit(lowering->code, calls, from.uniform && !to.uniform ? fill_span : copy_span,
         (uint32_t)ow_size_of(from.dtype), (ow_spot[]){from, to}, 2);
    return to;
}

/* A result goes straight to the operand that it is stored in, unless a later step needs what that
 * held. */
ow_spot ow_place_result(ow_lowering *lowering, ow_value_id id, int32_t step_number,
                        int32_t last_reader) {
    const ow_program *program = lowering->program;
    const ow_value value = program->values[id];
    const ow_store *store =
        lowering->store_count[id] ? &program->stores[lowering->store_of[id]] : nullptr;
    const bool direct = store && store->kind == OW_STORE && !value.uniform &&
                        lowering->last_step[store->operand] <= step_number &&
                        !lowering->store_count[store->operand];
    if (direct && lowering->store_count[id] == 1 && lowering->last_step[id] <= last_reader)
        lowering->code->write_only |= OW_BIT(store->operand) & ~program->loaded;
    lowering->slots[id] =
        direct ? store->operand : ow_new_spot(lowering, value.dtype, value.uniform).slot;
    return ow_spot_of(lowering, id);
}

void ow_take_over_stores(ow_lowering *lowering, ow_value_id id, uint64_t stores) {
    lowering->added_up |= stores;
    lowering->store_count[id] -= (uint8_t)__builtin_popcountll(stores);
    for (int32_t k = 0; stores && k < lowering->program->store_count; k++)
        if (lowering->program->stores[k].value == id && !ow_has_bit(stores, k))
            lowering->store_of[id] = (uint8_t)k;
}

/* An output that the formula adds up has no spot but its total. */
static ow_spot place_output(ow_lowering *lowering, ow_value_id id, int32_t step_number,
                            bool adds_up) {
    if (!adds_up)
        return ow_place_result(lowering, id, step_number, UNUSED);
    lowering->slots[id] = lowering->program->stores[lowering->store_of[id]].operand;
    ow_take_over_stores(lowering, id, OW_BIT(lowering->store_of[id]));
    return ow_spot_of(lowering, id);
}

/* A kernel's spans share one dtype, apart from the formula's wide ones. If the step's do not, they
 * are all converted to the compute dtype. */
static ow_dtype span_dtype(const ow_lowering *lowering, const ow_step *step,
                           const ow_traits *traits) {
    const ow_program *program = lowering->program;
    if (step->compute != OW_F32)
        return step->compute;
    ow_dtypes seen = 0;
    for (int32_t k = 0; k < ow_step_input_count(step); k++) {
        const ow_value value = program->values[program->args[step->args + k]];
        seen |= value.uniform || ow_has_bit(traits->wide_inputs, k) ? 0 : OW_DTYPE_BIT(value.dtype);
    }
    if (traits->wide_outputs != OW_BIT(traits->outputs) - 1)
        seen |= OW_DTYPE_BIT(program->values[step->out].dtype);
    return seen == OW_DTYPE_BIT(OW_F16) ? OW_F16 : seen == OW_DTYPE_BIT(OW_BF16) ? OW_BF16 : OW_F32;
}

static void lower_formula(ow_lowering *lowering, const ow_step *step, int32_t step_number) {
    const ow_program *program = lowering->program;
    ow_cpu_code *code = lowering->code;
    const ow_traits *traits = &ow_formulas[step->formula].traits;
    const ow_dtype dtype = span_dtype(lowering, step, traits);
    const int32_t inputs = ow_step_input_count(step), count = inputs + traits->outputs;
    ow_spot values[OW_MAX_FORMULA_INPUTS + OW_MAX_FORMULA_OUTPUTS], args[OW_LENGTH(values)];
    uint32_t mode = 0;
    for (int32_t k = 0; k < inputs; k++) {
        values[k] = ow_spot_of(lowering, program->args[step->args + k]);
        const bool wide = values[k].uniform || ow_has_bit(traits->wide_inputs, k);
        const ow_spot wanted = {OW_NOWHERE, wide ? step->compute : (uint8_t)dtype,
                                values[k].uniform};
        args[k] = values[k].dtype == wanted.dtype
                      ? values[k]
                      : ow_lower_conversion(lowering, values[k], wanted);
        if (!args[k].uniform)
            mode |= 1U << k | (args[k].slot < OW_FIRST_TILE ? OW_MODE_PREFETCH : 0);
    }
    for (int32_t k = 0; k < traits->outputs; k++) {
        const ow_spot value = place_output(lowering, (ow_value_id)(step->out + k), step_number,
                                           ow_has_bit(traits->sums | traits->norms, k));
        const ow_dtype written = ow_has_bit(traits->wide_outputs, k) ? step->compute : dtype;
        values[inputs + k] = value;
        args[inputs + k] =
            value.dtype == written ? value : ow_new_spot(lowering, written, value.uniform);
    }
    code->work += mode ? traits->effort : 0;
    code->has_formula |= mode != 0;
    emit(code, mode ? &code->body : &code->before, code->kernels->formulas[dtype][step->formula],
         mode, args, count);
    for (int32_t k = 0; k < count; k++) {
        if (args[k].slot == values[k].slot)
            continue;
        if (k >= inputs)
            ow_lower_conversion(lowering, args[k], values[k]);
        ow_free_slot(lowering, args[k].slot);
    }
}

static void free_if_done(ow_lowering *lowering, ow_value_id id, int32_t step_number) {
    if (id >= OW_MAX_OPERANDS && !lowering->store_count[id] &&
        lowering->last_step[id] <= step_number) {
        ow_free_slot(lowering, lowering->slots[id]);
        lowering->last_step[id] = AT_THE_END; /* a step may name it twice */
    }
}

static void free_after(ow_lowering *lowering, const ow_step *step, int32_t step_number) {
    for (int32_t k = 0; k < ow_step_input_count(step); k++)
        free_if_done(lowering, lowering->program->args[step->args + k], step_number);
    for (int32_t k = 0; k < ow_step_output_count(step); k++)
        free_if_done(lowering, (ow_value_id)(step->out + k), step_number);
}

static void lower_step(ow_lowering *lowering, const ow_step *step, int32_t step_number) {
    if (step->formula == OW_NO_FORMULA)
        ow_lower_conversion(lowering, ow_spot_of(lowering, lowering->program->args[step->args]),
                            ow_place_result(lowering, step->out, step_number, UNUSED));
    else
        lower_formula(lowering, step, step_number);
}

static void lower_steps(ow_lowering *lowering) {
    const ow_program *program = lowering->program;
    for (int32_t first = 0, end = 0; first < program->step_count; first = end) {
        const int32_t chain_end = ow_chain_end(lowering, first);
        const bool is_chain = chain_end > first;
        end = is_chain ? chain_end : first + 1;
        for (int32_t s = first; s < end; s++)
            if (!is_chain || program->values[program->steps[s].out].uniform)
                lower_step(lowering, &program->steps[s], s + 1);
        if (is_chain)
            ow_lower_chain(lowering, first, end);
        for (int32_t s = first; s < end; s++)
            free_after(lowering, &program->steps[s], s + 1);
    }
}

static void lower_sum(ow_lowering *lowering, int32_t index, ow_spot terms) {
    ow_cpu_code *code = lowering->code;
    const ow_store *store = &lowering->program->stores[index];
    const bool is_left = !ow_has_bit(lowering->added_up, index);
    if (terms.uniform)
        terms = copy(lowering, &code->body, terms, ow_new_spot(lowering, terms.dtype, false));
    code->sums[code->sum_count++] =
        (ow_cpu_sum){is_left ? code->kernels->sums[terms.dtype] : nullptr, terms.slot,
                     store->operand, store->kind, (uint8_t)ow_compute_dtype(terms.dtype)};
    code->passes += is_left;
}

static void lower_stores(ow_lowering *lowering) {
    const ow_program *program = lowering->program;
    ow_cpu_code *code = lowering->code;
    ow_spot sources[OW_MAX_OPERANDS];
    for (int32_t k = 0; k < program->store_count; k++) {
        const ow_value_id id = program->stores[k].value;
        const ow_spot source = sources[k] = ow_spot_of(lowering, id);
        if (id < OW_MAX_OPERANDS &&
            ow_has_bit(program->stored, id)) /* another store overwrites it */
            sources[k] = copy(lowering, source.uniform ? &code->before : &code->body, source,
                              ow_new_spot(lowering, source.dtype, source.uniform));
    }
    for (int32_t k = 0; k < program->store_count; k++) {
        const ow_store *store = &program->stores[k];
        const ow_spot to = ow_spot_of(lowering, store->operand);
        if (store->kind != OW_STORE)
            lower_sum(lowering, k, sources[k]);
        else if (sources[k].slot != to.slot)
            copy(lowering, to.uniform ? &code->after : &code->body, sources[k], to);
    }
}

static void find_uses(ow_lowering *lowering) {
    const ow_program *program = lowering->program;
    memset(lowering->last_step, UNUSED, sizeof lowering->last_step);
    memset(lowering->store_count, 0, sizeof lowering->store_count);
    for (int32_t s = 0; s < program->step_count; s++) {
        const ow_step *step = &program->steps[s];
        for (int32_t k = 0; k < ow_step_input_count(step); k++)
            lowering->last_step[program->args[step->args + k]] = (uint8_t)(s + 1);
    }
    for (int32_t k = 0; k < program->store_count; k++) {
        lowering->store_count[program->stores[k].value]++;
        lowering->store_of[program->stores[k].value] = (uint8_t)k;
    }
}

void ow_cpu_lower(const ow_isa_kernels *kernels, const ow_program *program, ow_cpu_code *code,
                  ow_cpu_code_storage *storage) {
    *code = (ow_cpu_code){.kernels = kernels,
                          .before.list = storage->before,
                          .body.list = storage->body,
                          .after.list = storage->after,
                          .args = storage->args,
                          .sums = storage->sums,
                          .widest = 1};
    ow_lowering lowering;
    lowering.program = program;
    lowering.code = code;
    lowering.free_tile_count = 0;
    lowering.added_up = 0;
    memset(lowering.slots, UINT8_MAX, sizeof lowering.slots);
    find_uses(&lowering);
    OW_EACH_BIT(k, program->loaded | program->stored) {
        if (!program->values[k].uniform)
            code->widest = (int32_t)ow_max(code->widest, ow_size_of(program->values[k].dtype));
    }
    for (int32_t k = 0; k < program->literal_count; k++)
        lowering.slots[program->literals[k].value] = ow_new_spot(&lowering, OW_F64, true).slot;
    lower_steps(&lowering);
    lower_stores(&lowering);
    code->passes += code->body.count;
}

ow_status ow_cpu_prepare(const ow_program *program, ow_device device, ow_arena *arena,
                         const void **code) {
    (void)device;
    ow_cpu_code_storage storage;
    ow_cpu_code *kept;
    OW_TAKE(arena, kept, 1);
    ow_cpu_lower(ow_cpu_kernels(), program, kept, &storage);
    OW_COPY(arena, kept->before.list, storage.before, kept->before.count);
    OW_COPY(arena, kept->body.list, storage.body, kept->body.count);
    OW_COPY(arena, kept->after.list, storage.after, kept->after.count);
    OW_COPY(arena, kept->args, storage.args, kept->arg_count);
    OW_COPY(arena, kept->sums, storage.sums, kept->sum_count);
    *code = kept;
    return OW_OK;
}
