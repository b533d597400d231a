/* Lowers consecutive steps to a chain. */
#include "cpu/chain.h"

#include "cpu/lowering.h"

#include <string.h>

enum { NOTHING = -1, MOST_PORTS = OW_MAX_VALUES + OW_MAX_OPERANDS };

typedef struct builder {
    ow_lowering *lowering;
    const ow_program *program;
    ow_dtype compute;
    int32_t end;
    int32_t steps[OW_MAX_STEPS], step_count; /* those that are not uniform */

    ow_chain chain;
    ow_spot ports[MOST_PORTS], homes[MOST_PORTS]; /* they differ by a conversion */
    ow_link links[OW_MAX_STEPS * OW_MOST_LINKS_FOR_STEP + OW_MAX_OPERANDS + 1];
    int32_t port_count, link_count;

    /* By value. */
    ow_slot port_of[OW_MAX_VALUES], cells[OW_MAX_VALUES]; /* a cell has it in the compute dtype */
    uint8_t uses_left[OW_MAX_VALUES];
    bool is_made[OW_MAX_VALUES];

    ow_slot sum_cells[OW_MAX_OPERANDS]; /* by store */
    int32_t held;
    ow_slot spare_cells[OW_MAX_VALUES];
    int32_t spare_count;
} builder;

static const ow_value_id *inputs_of(const ow_program *program, const ow_step *step) {
    return program->args + step->args;
}

/* The lanes in which a chain can run the step, if any. */
static ow_dtype lanes_for(const ow_program *program, const ow_step *step) {
    const ow_traits traits = ow_formulas[step->formula].traits;
    const ow_value_id *inputs = inputs_of(program, step);
    if (step->formula == OW_NO_FORMULA) {
        const ow_dtype from = program->values[inputs[0]].dtype;
        const ow_dtype to = ow_compute_dtype(program->values[step->out].dtype);
        return from == OW_BOOL || ow_compute_dtype(from) == to ? to : OW_UNKNOWN_DTYPE;
    }
    bool suits = ow_can_link(traits);
    for (int32_t k = 0; suits && k < traits.coefficients; k++)
        suits = program->values[inputs[traits.tensors + k]].uniform;
    return suits ? step->compute : OW_UNKNOWN_DTYPE;
}

/* Bits: the stores that add up all of the value's elements. */
static uint64_t whole_sums_of(const ow_program *program, ow_value_id id) {
    uint64_t sums = 0;
    for (int32_t k = 0; program->summed && k < program->store_count; k++) {
        const ow_store store = program->stores[k];
        if (store.value == id && program->values[store.operand].uniform &&
            (store.kind == OW_SUM || store.kind == OW_MEAN))
            sums |= OW_BIT(k);
    }
    return sums;
}

int32_t ow_chain_end(const ow_lowering *lowering, int32_t first) {
    const ow_program *program = lowering->program;
    const ow_step *step = &program->steps[first];
    if ((first + 1 == program->step_count && !program->summed) ||
        program->values[step->out].uniform)
        return first;
    const ow_dtype lanes = lanes_for(program, step);
    if (!lowering->code->kernels->chains[lanes])
        return first;
    int32_t end = first + 1;
    for (int32_t s = first + 1; s < program->step_count; s++) {
        if (program->values[program->steps[s].out].uniform)
            continue;
        if (lanes_for(program, &program->steps[s]) != lanes)
            break;
        end = s + 1;
    }
    /* A step on its own does better in its own loop. */
    return end > first + 1 || whole_sums_of(program, step->out) ? end : first;
}

/* `home` is where the value lies outside the chain. */
static void add_port(builder *builder, ow_value_id id, ow_spot home, bool is_output) {
    const bool suits =
        (home.uniform ? home.dtype : ow_compute_dtype(home.dtype)) == builder->compute;
    const ow_spot wanted = {OW_NOWHERE, (uint8_t)builder->compute, home.uniform};
    builder->homes[builder->port_count] = home;
    builder->ports[builder->port_count] =
        suits       ? home
        : is_output ? ow_new_spot(builder->lowering, builder->compute, false)
                    : ow_lower_conversion(builder->lowering, home, wanted);
    if (!is_output && builder->ports[builder->port_count].dtype == builder->compute)
        builder->cells[id] = (ow_slot)builder->port_count;
    builder->port_of[id] = (ow_slot)builder->port_count++;
}

static ow_slot add_inputs(builder *builder, bool uniform) {
    const int32_t before = builder->port_count;
    for (int32_t id = 0; id < builder->program->value_count; id++)
        if (builder->uses_left[id] && !builder->is_made[id] &&
            builder->program->values[id].uniform == uniform)
            add_port(builder, (ow_value_id)id, ow_spot_of(builder->lowering, (ow_value_id)id),
                     false);
    return (ow_slot)(builder->port_count - before);
}

static void add_ports(builder *builder) {
    ow_lowering *lowering = builder->lowering;
    const uint64_t added_before = lowering->added_up;
    builder->chain.uniforms = add_inputs(builder, true);
    builder->chain.inputs = add_inputs(builder, false);
    for (int32_t k = 0; k < builder->step_count; k++) {
        const ow_value_id id = builder->program->steps[builder->steps[k]].out;
        ow_take_over_stores(lowering, id, whole_sums_of(builder->program, id));
        if (!lowering->store_count[id] && lowering->last_step[id] <= builder->end)
            continue;
        add_port(builder, id, ow_place_result(lowering, id, builder->steps[k] + 1, builder->end),
                 true);
        builder->chain.outputs++;
    }
    OW_EACH_BIT(k, lowering->added_up & ~added_before) {
        const ow_spot total = {builder->program->stores[k].operand, OW_F64, true};
        builder->sum_cells[k] = (ow_slot)builder->port_count;
        builder->homes[builder->port_count] = builder->ports[builder->port_count] = total;
        builder->port_count++;
        builder->chain.sums++;
    }
    builder->chain.cells = (ow_slot)builder->port_count;
}

static void add_link(builder *builder, ow_link link) {
    builder->links[builder->link_count++] = link;
}

static ow_slot take_cell(builder *builder) {
    return builder->spare_count ? builder->spare_cells[--builder->spare_count]
                                : builder->chain.cells++;
}

static void give_cell(builder *builder, ow_slot cell) {
    if (cell != OW_NOWHERE && cell >= builder->port_count)
        builder->spare_cells[builder->spare_count++] = cell;
}

/* The input of the step that should be held when its link runs, given what is held before. */
static int32_t held_position(const ow_program *program, const ow_step *step, int32_t held) {
    const ow_value_id *inputs = inputs_of(program, step);
    return ow_formulas[step->formula].traits.tensors > 1 && inputs[0] != held &&
           (inputs[1] == held ||
            (program->values[inputs[0]].uniform && !program->values[inputs[1]].uniform));
}

static ow_slot spread(builder *builder, ow_value_id id) {
    const ow_slot cell = take_cell(builder);
    add_link(builder, (ow_link){OW_LINK_SPREAD, {cell, builder->cells[id]}});
    return cell;
}

static ow_slot action_for(const builder *builder, int action, ow_value_id id) {
    return (ow_slot)OW_LINK_FOR(action, builder->ports[builder->port_of[id]].dtype);
}

/* An input is widened only once it is needed, when that can overlap the arithmetic before. */
static ow_slot cell_of(builder *builder, ow_value_id id) {
    if (builder->cells[id] == OW_NOWHERE) {
        builder->cells[id] = take_cell(builder);
        add_link(builder, (ow_link){action_for(builder, OW_LINK_WIDEN, id),
                                    {builder->cells[id], builder->port_of[id]}});
    }
    return builder->cells[id];
}

static void put(builder *builder, ow_value_id id) {
    builder->cells[id] = take_cell(builder);
    add_link(builder, (ow_link){OW_LINK_PUT, {builder->cells[id]}});
}

static void hold(builder *builder, ow_value_id id) {
    if (builder->held == id)
        return;
    if (builder->cells[id] != OW_NOWHERE) {
        const bool uniform = builder->program->values[id].uniform;
        add_link(builder,
                 (ow_link){uniform ? OW_LINK_TAKE_UNIFORM : OW_LINK_TAKE, {builder->cells[id]}});
        return;
    }
    add_link(builder, (ow_link){action_for(builder, OW_LINK_TAKE, id), {builder->port_of[id]}});
    if (builder->uses_left[id] > 1)
        put(builder, id);
}

static void link_formula(builder *builder, const ow_step *step, int32_t position, bool rounds) {
    const ow_value *values = builder->program->values;
    const ow_value_id *inputs = inputs_of(builder->program, step);
    const int32_t tensors = ow_formulas[step->formula].traits.tensors;
    bool uniform = tensors > 1;
    for (int32_t k = 0; k < tensors; k++)
        uniform &= k == position || values[inputs[k]].uniform;
    const int form = position * OW_HOLDS_SECOND + uniform * OW_OTHERS_UNIFORM + rounds * OW_IN_BF16;
    ow_link link = {(ow_slot)OW_LINK_FORMULA(step->formula, form)};
    uint32_t spread_out = 0;
    for (int32_t k = 0, cell = 0; k < ow_step_input_count(step); k++) {
        if (k == position)
            continue;
        const bool spreads = k < tensors && !uniform && values[inputs[k]].uniform;
        spread_out |= (uint32_t)spreads << cell;
        link.cells[cell++] = spreads ? spread(builder, inputs[k]) : cell_of(builder, inputs[k]);
    }
    add_link(builder, link);
    OW_EACH_BIT(cell, spread_out) {
        give_cell(builder, link.cells[cell]);
    }
}

typedef enum rounding { NONE, WITH_FORMULA, AFTER } rounding;

/* A result that only leaves the chain is rounded as it is stored. */
static rounding rounding_of(const builder *builder, const ow_step *step) {
    const ow_program *program = builder->program;
    const ow_dtype dtype = program->values[step->out].dtype;
    if (!ow_is_16_bit_float(dtype) ||
        !(builder->uses_left[step->out] || whole_sums_of(program, step->out)))
        return NONE;
    bool all_alike = true, spans_alike = true;
    for (int32_t k = 0; k < ow_step_input_count(step); k++) {
        const ow_value input = program->values[inputs_of(program, step)[k]];
        const bool alike = input.dtype == dtype || input.dtype == OW_BOOL;
        all_alike &= alike;
        spans_alike &= alike || input.uniform;
    }
    if (step->formula == OW_NO_FORMULA || ow_formulas[step->formula].traits.selects)
        return all_alike ? NONE : AFTER;
    return dtype == OW_BF16 && spans_alike ? WITH_FORMULA : AFTER;
}

static void link_step(builder *builder, const ow_step *step, const ow_step *next) {
    const ow_program *program = builder->program;
    const ow_value_id *inputs = inputs_of(program, step), out = step->out;
    const int32_t position = held_position(program, step, builder->held);
    const rounding rounding = rounding_of(builder, step);
    hold(builder, inputs[position]);
    if (step->formula != OW_NO_FORMULA)
        link_formula(builder, step, position, rounding == WITH_FORMULA);
    if (rounding == AFTER)
        add_link(builder,
                 (ow_link){(ow_slot)OW_LINK_FOR(OW_LINK_ROUND, program->values[out].dtype)});
    for (int32_t k = 0; k < ow_step_input_count(step); k++)
        if (--builder->uses_left[inputs[k]] == 0)
            give_cell(builder, builder->cells[inputs[k]]);
    builder->held = out;
    OW_EACH_BIT(k, whole_sums_of(program, out)) {
        add_link(builder, (ow_link){OW_LINK_SUM, {builder->sum_cells[k]}});
    }
    const bool next_holds_it =
        next && inputs_of(program, next)[held_position(program, next, out)] == out;
    if (builder->port_of[out] != OW_NOWHERE)
        add_link(builder,
                 (ow_link){action_for(builder, OW_LINK_STORE, out), {builder->port_of[out]}});
    if (builder->uses_left[out] > next_holds_it)
        put(builder, out);
}

static void append(ow_cpu_code *code, const void *data, size_t size) {
    memcpy(code->args + code->arg_count, data, size);
    code->arg_count += (int32_t)(size / sizeof(ow_slot));
}

static void emit(const builder *builder) {
    ow_cpu_code *code = builder->lowering->code;
    ow_cpu_call *call = &code->body.list[code->body.count++];
    *call = (ow_cpu_call){code->kernels->chains[builder->compute], (uint32_t)builder->link_count,
                          (uint32_t)code->arg_count};
    code->has_chain = true;
    append(code, &builder->chain, sizeof builder->chain);
    for (int32_t k = 0; k < builder->port_count; k++) {
        const ow_chain_port port = {builder->ports[k].slot, builder->ports[k].dtype};
        append(code, &port, sizeof port);
    }
    append(code, builder->links, (size_t)builder->link_count * sizeof(ow_link));
    code->work += builder->step_count;
}

void ow_lower_chain(ow_lowering *lowering, int32_t first, int32_t end) {
    const ow_program *program = lowering->program;
    builder builder = {lowering, program, lanes_for(program, &program->steps[first]), end,
                       .held = NOTHING};
    memset(builder.port_of, UINT8_MAX, sizeof builder.port_of);
    memset(builder.cells, UINT8_MAX, sizeof builder.cells);
    for (int32_t s = first; s < end; s++) {
        const ow_step *step = &program->steps[s];
        if (program->values[step->out].uniform)
            continue;
        builder.steps[builder.step_count++] = s;
        builder.is_made[step->out] = true;
        for (int32_t k = 0; k < ow_step_input_count(step); k++)
            builder.uses_left[inputs_of(program, step)[k]]++;
    }
    add_ports(&builder);
    for (int32_t k = 0; k < builder.step_count; k++)
        link_step(&builder, &program->steps[builder.steps[k]],
                  k + 1 < builder.step_count ? &program->steps[builder.steps[k + 1]] : nullptr);
    add_link(&builder, (ow_link){OW_LINK_END});
    emit(&builder);
    for (int32_t k = 0; k < builder.port_count; k++) {
        if (builder.ports[k].slot == builder.homes[k].slot)
            continue;
        if (k >= builder.chain.uniforms + builder.chain.inputs)
            ow_lower_conversion(lowering, builder.ports[k], builder.homes[k]);
        ow_free_slot(lowering, builder.ports[k].slot);
    }
}
