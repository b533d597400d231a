/* Turns groups into launches. */
#include "core/attr.h"
#include "graph/planner.h"
#include "graph/space.h"

#include <string.h>

typedef struct emitter {
    ow_planner *planner;
    ow_space space;
    ow_value_id *values; /* by tensor, in the program that is being built */
    int32_t *valued_in;  /* by tensor: that program's group, plus 1 */
    int32_t *met_in;     /* by tensor: the last group in bands to have it as an operand, plus 1 */

    int32_t first, last; /* the groups that run together: one, or several in bands */
    int32_t group;
    ow_program program;
    uint64_t confined, kept_near; /* as in ow_launch */
    const ow_place *operands[OW_MAX_OPERANDS];
} emitter;

static const ow_vertex *member(const emitter *emitter, int32_t k) {
    return &emitter->planner->analysis->vertices[emitter->planner->groups[emitter->group].tasks[k]];
}

static const ow_task *task_of(const ow_planner *planner, const ow_vertex *vertex) {
    return &planner->tasks[vertex - planner->analysis->vertices];
}

static void find_last_groups(ow_planner *planner) {
    for (int32_t k = 0; k < planner->analysis->tensor_count; k++)
        planner->tensors[k].last_group = OW_NONE;
    for (int32_t k = 0; k < planner->schedule.count; k++) {
        const ow_vertex *vertex = &planner->analysis->vertices[planner->schedule.list[k]];
        for (int32_t port = 0; port < vertex->input_count; port++) {
            ow_tensor_plan *base = &planner->tensors[planner->tensors[vertex->inputs[port]].base];
            if (ow_reads_port(vertex, port))
                base->last_group =
                    (int32_t)ow_max(base->last_group, task_of(planner, vertex)->group);
        }
    }
}

static ow_status new_place(ow_planner *planner, int32_t tensor, ow_place_kind kind, int64_t at) {
    ow_place *place;
    OW_TAKE(&planner->plan->arena, place, 1);
    *place = (ow_place){kind, at, *ow_type_of(planner, tensor)};
    place->type.device = planner->plan->device;
    planner->tensors[tensor].place = place;
    return OW_OK;
}

static ow_status require_place(emitter *emitter, int32_t tensor, const ow_place **place) {
    ow_planner *planner = emitter->planner;
    if (!planner->tensors[tensor].place && planner->tensors[tensor].constant) {
        OW_TRY(ow_keep_constant(planner, tensor));
    } else if (!planner->tensors[tensor].place) {
        if (emitter->space.top > OW_MAX_COUNT)
            return ow_fail(OW_ERROR_LIMIT, "the intermediates are above the limit of 2^59 bytes");
        OW_TRY(
            new_place(planner, tensor, OW_IN_WORKSPACE,
                      ow_space_take(&emitter->space, ow_byte_count(ow_type_of(planner, tensor)))));
    }
    *place = planner->tensors[tensor].place;
    return OW_OK;
}

static void note_use_in_band(emitter *emitter, int32_t tensor, uint64_t operand_bit) {
    const ow_planner *planner = emitter->planner;
    const int32_t writer = ow_writing_group(planner, tensor);
    if (writer >= emitter->first && !ow_is_wanted_after(planner, tensor, emitter->last))
        emitter->confined |= operand_bit;
    if (emitter->met_in[tensor] > emitter->first ||
        (writer == emitter->group && writer < emitter->last))
        emitter->kept_near |= operand_bit;
    emitter->met_in[tensor] = emitter->group + 1;
}

static ow_status operand_for(emitter *emitter, int32_t tensor, ow_value_id *operand) {
    const ow_place *place = nullptr;
    OW_TRY(require_place(emitter, tensor, &place));
    for (*operand = 0; *operand < emitter->program.operand_count; ++*operand)
        if (emitter->operands[*operand] == place)
            return OW_OK;
    emitter->operands[ow_program_operand_like(&emitter->program, &place->type)] = place;
    if (emitter->last > emitter->first)
        note_use_in_band(emitter, tensor, OW_BIT(*operand));
    return OW_OK;
}

static bool must_store(const emitter *emitter, int32_t tensor) {
    const ow_planner *planner = emitter->planner;
    const int32_t next = planner->analysis->tensors[tensor].next;
    if (ow_lives_in_feed(planner, tensor) && next != OW_NONE) /* unless this group overwrites it */
        return planner->tasks[planner->analysis->tensors[next].producer].group != emitter->group;
    return ow_is_wanted_after(planner, tensor, emitter->group);
}

static ow_status add_to_program(emitter *emitter, const ow_vertex *vertex) {
    const ow_planner *planner = emitter->planner;
    ow_value_id inputs[OW_MAX_INPUTS] = {};
    for (int32_t port = 0; port < vertex->input_count; port++) {
        const int32_t input = vertex->inputs[port];
        if (emitter->valued_in[input] == emitter->group + 1)
            inputs[port] = emitter->values[input];
        else if (ow_reads_port(vertex, port))
            OW_TRY(operand_for(emitter, input, &inputs[port]));
    }
    const ow_op_use use = {vertex->op, vertex->attrs,
                           ow_type_of(planner, vertex->first_output)->dtype,
                           task_of(planner, vertex)->reduction};
    const ow_value_id first = ow_program_op(&emitter->program, &use, inputs);
    for (int32_t port = 0; port < vertex->output_count; port++) {
        const int32_t output = vertex->first_output + port;
        emitter->values[output] = (ow_value_id)(first + port);
        emitter->valued_in[output] = emitter->group + 1;
        ow_value_id operand = 0;
        if (!must_store(emitter, output))
            continue;
        OW_TRY(operand_for(emitter, output, &operand));
        ow_program_store(&emitter->program, emitter->values[output], operand, use.reduction.kind);
    }
    return OW_OK;
}

static ow_status emit_program(emitter *emitter, ow_launch *launch) {
    ow_planner *planner = emitter->planner;
    ow_plan *plan = planner->plan;
    ow_program_storage storage;
    ow_program_begin(&emitter->program, &storage);
    emitter->confined = emitter->kept_near = 0;
    for (int32_t k = 0; k < planner->groups[emitter->group].task_count; k++) {
        const ow_task *task = task_of(planner, member(emitter, k));
        OW_TRY(add_to_program(emitter, member(emitter, k)));
        if (task->count != 1)
            launch->summary.domain = *task->domain;
        launch->axes |= task->reduction.axes;
    }
    const ow_program *program = &launch->program;
    OW_TRY(ow_program_keep(&plan->arena, &emitter->program, &launch->program));
    for (int32_t k = 0; k < program->operand_count; k++) {
        launch->summary.reads += !program->values[k].uniform && ow_has_bit(program->loaded, k);
        launch->summary.writes +=
            !program->values[k].uniform && ow_has_bit(program->stored | program->summed, k);
    }
    launch->summary.joins_bands = emitter->group > emitter->first;
    launch->confined = emitter->confined;
    launch->kept_near = emitter->kept_near;
    launch->operand_count = program->operand_count;
    OW_COPY(&plan->arena, launch->operands, emitter->operands, program->operand_count);
    return planner->queue.backend->prepare(program, plan->device, &plan->arena, &launch->code);
}

static ow_status emit_operator(emitter *emitter, ow_launch *launch) {
    ow_planner *planner = emitter->planner;
    const ow_vertex *vertex = member(emitter, 0);
    launch->op = vertex->op;
    launch->operand_count = vertex->input_count + vertex->output_count;
    OW_TRY(ow_attrs_copy(&planner->plan->arena, vertex->attrs, vertex->op->attr_count,
                         &launch->attrs));
    OW_TAKE(&planner->plan->arena, launch->operands, launch->operand_count);
    for (int32_t k = 0; k < launch->operand_count; k++) {
        const bool is_input = k < vertex->input_count;
        const int32_t tensor =
            is_input ? vertex->inputs[k] : vertex->first_output + k - vertex->input_count;
        const bool unwanted_flags = ow_vertex_is(vertex, OW_MULTILABEL) &&
                                    k == launch->operand_count - 1 &&
                                    planner->tensors[tensor].uses == 0;
        if (unwanted_flags)
            OW_TRY(new_place(planner, tensor, OW_IN_PLAN, 0));
        OW_TRY(require_place(emitter, tensor, &launch->operands[k]));
        const ow_shape *shape = &ow_type_of(planner, tensor)->shape;
        if (ow_count(shape) > ow_count(&launch->summary.domain))
            launch->summary.domain = *shape;
        *(is_input ? &launch->summary.reads : &launch->summary.writes) +=
            ow_count(shape) > 1 && !unwanted_flags;
    }
    return OW_OK;
}

static void release_if_done(emitter *emitter, int32_t tensor) {
    ow_tensor_plan *base = &emitter->planner->tensors[emitter->planner->tensors[tensor].base];
    if (base->place && base->place->kind == OW_IN_WORKSPACE && base->last_group <= emitter->last) {
        ow_space_give_back(&emitter->space, base->place->at, ow_byte_count(&base->place->type));
        base->last_group = INT32_MAX;
    }
}

static ow_status emit_launch(emitter *emitter, ow_launch *launch) {
    ow_plan *plan = emitter->planner->plan;
    const int32_t count = emitter->planner->groups[emitter->group].task_count;
    const char **names;
    OW_TAKE(&plan->arena, names, count);
    launch->summary.nodes = names;
    for (int32_t k = 0; k < count; k++) {
        const char *name = member(emitter, k)->node ? member(emitter, k)->node->name : nullptr;
        if (name)
            OW_COPY(&plan->arena, names[launch->summary.node_count], name, strlen(name) + 1);
        launch->summary.node_count += name != nullptr;
    }
    return ow_vertex_is(member(emitter, 0), OW_MAP) ? emit_program(emitter, launch)
                                                    : emit_operator(emitter, launch);
}

static ow_status emit_group(emitter *emitter) {
    ow_planner *planner = emitter->planner;
    const ow_vertex *first = member(emitter, 0);
    if (!task_of(planner, first)->is_view)
        return emit_launch(emitter, &planner->plan->launches[planner->plan->launch_count++]);
    const ow_place *base = planner->tensors[planner->tensors[first->first_output].base].place;
    return new_place(planner, first->first_output,
                     base->kind == OW_IN_FEED ? OW_IN_FEED_VIEW : base->kind, base->at);
}

static void release_group(emitter *emitter) {
    for (int32_t k = 0; k < emitter->planner->groups[emitter->group].task_count; k++) {
        const ow_vertex *vertex = member(emitter, k);
        for (int32_t port = 0; port < vertex->input_count; port++)
            release_if_done(emitter, vertex->inputs[port]);
        for (int32_t port = 0; port < vertex->output_count; port++)
            release_if_done(emitter, vertex->first_output + port);
    }
}

ow_status ow_emit(ow_planner *planner) {
    ow_plan *plan = planner->plan;
    emitter emitter = {.planner = planner};
    OW_TAKE(planner->arena, emitter.space.gaps, planner->analysis->tensor_count);
    OW_TAKE(planner->arena, emitter.values, planner->analysis->tensor_count);
    OW_TAKE(planner->arena, emitter.valued_in, planner->analysis->tensor_count);
    OW_TAKE(planner->arena, emitter.met_in, planner->analysis->tensor_count);
    OW_TAKE(&plan->arena, plan->launches, planner->group_count);
    find_last_groups(planner);
    for (; emitter.first < planner->group_count; emitter.first = emitter.last + 1) {
        const ow_bands bands = ow_find_bands(planner, emitter.first);
        if (bands.group_count > 1)
            OW_COPY(&plan->arena, plan->launches[plan->launch_count].bands, &bands, 1);
        emitter.last = emitter.first + bands.group_count - 1;
        for (emitter.group = emitter.first; emitter.group <= emitter.last; emitter.group++)
            OW_TRY(emit_group(&emitter));
        for (emitter.group = emitter.first; emitter.group <= emitter.last; emitter.group++)
            release_group(&emitter);
    }
    plan->intermediate_size = emitter.space.size;
    return OW_OK;
}
