/* Turns a LAMB step into a job for the map-sum-map loop. */
#include "cpu/convert.h"
#include "run/lamb_check.h"

#include <math.h>
#include <string.h>

/* The loop takes flat arrays. A tensor that is not laid out like its weight goes through a copy. */
typedef struct stand_in {
    struct stand_in *next;
    const ow_tensor *original;
    ow_tensor copy;
    size_t offset;
    void **in_item;
    bool written;
} stand_in;

typedef struct step {
    const ow_lamb *lamb;
    ow_list_job job;
    ow_list_kind kinds[OW_F64 * OW_F64];
    int32_t kind_numbers[OW_F64 + 1]
                        [OW_F64 + 1]; /* from 1, by the weight's and gradient's dtypes */
    stand_in *stand_ins;
    size_t stand_in_bytes;
    ow_arena arena;
} step;

/* A scalar on the host becomes a number, so that one on the wrong side of the bus does no harm. */
static ow_dtype set_given(ow_list_setting *setting, const ow_tensor *scalar, double otherwise) {
    setting->number = otherwise;
    if (scalar && scalar->device.kind != OW_CPU) {
        setting->address = scalar->data;
        return scalar->dtype;
    }
    if (scalar)
        ow_cpu_convert(ow_cpu_kernels(), (ow_run){&setting->number, OW_F64, 1},
                       (ow_run){scalar->data, ow_storage_dtype(scalar->dtype), 1}, 1);
    return OW_F64;
}

#define SETTING(name) settings[LAMB_##name - OW_LIST_ITEM_OPERANDS]

static void set_group(const ow_lamb *lamb, const ow_lamb_group *group, ow_list_setting *settings,
                      ow_dtype given[LAMB_GIVEN_SCALARS]) {
    given[0] = set_given(&SETTING(GIVEN_LR), group->lr_tensor, group->lr);
    given[1] = set_given(&SETTING(GRAD_SCALE), lamb->grad_scale, 1);
    given[2] = set_given(&SETTING(FOUND_INF), lamb->found_inf, 0);
    SETTING(BETA1).number = group->beta1;
    SETTING(BETA2).number = group->beta2;
    SETTING(SAMPLE_WEIGHT1).number = group->grad_averaging ? 1 - group->beta1 : 1;
    SETTING(SAMPLE_WEIGHT2).number = 1 - group->beta2;
    SETTING(BIAS_BETA1).number = group->bias_correction ? group->beta1 : 0;
    SETTING(BIAS_BETA2).number = group->bias_correction ? group->beta2 : 0;
    SETTING(EPS).number = group->eps;
    SETTING(DECAY).number = group->decoupled_decay ? 0 : group->weight_decay;
    SETTING(DECOUPLED_DECAY).number = group->decoupled_decay ? group->weight_decay : 0;
    SETTING(REFERENCE_LR).number = group->reference_lr;
    SETTING(ADAPTS).number = group->weight_decay != 0 || group->always_adapt;
    SETTING(RATIO_CAP).number = group->trust_clip ? 1 : INFINITY;
    SETTING(SIGN).number = group->maximize ? -1 : 1;
    SETTING(MAX_NORM).number = lamb->max_grad_norm;
    SETTING(TOTAL_SQUARES) =
        (ow_list_setting){lamb->max_grad_norm > 0 ? lamb->total_gradient_squares : nullptr, NAN};
    SETTING(STEP).address = &group->progress->step;
    SETTING(SKIPPED_STEPS).address = &group->progress->skipped_steps;
    SETTING(RECORDED_NORM).address = &group->progress->gradient_norm;
}

static ow_status make_groups(step *step) {
    const ow_lamb *lamb = step->lamb;
    ow_list_group *groups;
    OW_TAKE(&step->arena, groups, lamb->group_count);
    step->job.groups = groups;
    ow_dtype given[LAMB_GIVEN_SCALARS], previous[LAMB_GIVEN_SCALARS] = {};
    for (int32_t g = 0; g < lamb->group_count; g++) {
        set_group(lamb, &lamb->groups[g], groups[g].settings, given);
        if (memcmp(given, previous, sizeof given) != 0) {
            OW_TRY(ow_lamb_make_group_programs(&step->arena, given, &groups[g]));
            memcpy(previous, given, sizeof given);
        } else {
            groups[g].settle = groups[g - 1].settle;
            groups[g].record = groups[g - 1].record;
        }
    }
    return OW_OK;
}

static ow_status add_stand_in(step *step, const ow_tensor *original, const ow_tensor *like,
                              void **in_item, bool written) {
    stand_in *added;
    OW_TAKE(&step->arena, added, 1);
    *added = (stand_in){step->stand_ins, original, *like, step->stand_in_bytes, in_item, written};
    added->copy.dtype = original->dtype;
    if (!ow_is_dense(like))
        ow_set_row_major(&added->copy);
    step->stand_ins = added;
    step->stand_in_bytes += (size_t)ow_round_up(ow_byte_count(original), OW_CACHE_LINE);
    return OW_OK;
}

static ow_status make_item(step *step, int32_t index, ow_list_item *item) {
    const ow_lamb *lamb = step->lamb;
    const ow_lamb_parameter *parameter = &lamb->parameters[index];
    const ow_tensor *weight = &parameter->weight, *tensors[LAMB_TENSORS];
    int32_t *kind = &step->kind_numbers[weight->dtype][parameter->gradient.dtype];
    if (*kind == 0) {
        OW_TRY(ow_lamb_make_kind(&step->arena, weight->dtype, parameter->gradient.dtype,
                                 lamb->device, &step->kinds[step->job.kind_count]));
        *kind = ++step->job.kind_count;
    }
    *item = (ow_list_item){
        .count = ow_count(&weight->shape), .kind = *kind - 1, .group = parameter->group};
    item->data[LAMB_GRADIENT_SQUARES] = &lamb->gradient_squares[index];
    item->data[LAMB_WEIGHT_SQUARES] = &lamb->norms[index].weight_squares;
    item->data[LAMB_UPDATE_SQUARES] = &lamb->norms[index].update_squares;
    item->data[LAMB_TRUST_RATIO] = &lamb->trust_ratios[index];
    const bool dense = ow_is_dense(weight);
    for (int32_t k = 0, count = ow_lamb_tensors(parameter, tensors); k < count; k++) {
        const bool flat = dense ? ow_same_layout(tensors[k], weight) : ow_is_row_major(tensors[k]);
        const bool used =
            step->job.passes != (k == LAMB_GRADIENT ? OW_LIST_SECOND : OW_LIST_MEASURE);
        item->data[k] = tensors[k]->data;
        if (!flat && used && item->count > 0)
            OW_TRY(add_stand_in(step, tensors[k], weight, &item->data[k], k != LAMB_GRADIENT));
    }
    return OW_OK;
}

static ow_status run_step(step *step, const ow_queue *queue) {
    const ow_lamb *lamb = step->lamb;
    OW_TRY(ow_lamb_check(lamb, queue));
    if (step->job.passes == 0)
        return OW_OK;
    OW_TRY(make_groups(step));
    ow_list_item *items;
    OW_TAKE(&step->arena, items, lamb->parameter_count);
    step->job.items = items;
    for (int32_t k = 0; k < lamb->parameter_count; k++)
        OW_TRY(make_item(step, k, &items[k]));

    ow_buffer *copies = &queue->workspace->intermediates;
    OW_TRY(ow_buffer_reserve(copies, queue, step->stand_in_bytes));
    for (stand_in *each = step->stand_ins; each; each = each->next) {
        *each->in_item = each->copy.data = (char *)copies->data + each->offset;
        OW_TRY(ow_queue_copy(queue, &each->copy, each->original));
    }
    OW_TRY(queue->backend->run_list(queue, &step->job));
    for (const stand_in *each = step->stand_ins; each; each = each->next)
        if (each->written)
            OW_TRY(ow_queue_copy(queue, each->original, &each->copy));
    return OW_OK;
}

ow_status ow_lamb_step(const ow_lamb *lamb, ow_lamb_phases phases, const ow_context *context) {

    static_assert(OW_LAMB_MEASURE == (unsigned)OW_LIST_MEASURE &&
                      OW_LAMB_MOMENTS == (unsigned)OW_LIST_FIRST &&
                      OW_LAMB_APPLY == (unsigned)OW_LIST_SECOND,
                  "the phases are the loop's passes");
    if (!lamb || phases < OW_LAMB_MEASURE || phases > OW_LAMB_ALL ||
        phases == (OW_LAMB_MEASURE | OW_LAMB_APPLY))
        return ow_fail(OW_ERROR_ARGUMENT,
                       "LAMB: the step is null, or its phases are not a run of consecutive ones");
    ow_workspace spare;
    ow_queue queue;
    OW_TRY(ow_queue_open(&queue, lamb->device, context, &spare));
    step step = {.lamb = lamb};
    step.job = (ow_list_job){
        .kinds = step.kinds,
        .item_count = lamb->parameter_count,
        .group_count = lamb->group_count,
        .passes = lamb->max_grad_norm > 0 ? phases : phases & ~(uint32_t)OW_LAMB_MEASURE,
        .total = lamb->total_gradient_squares,
        .carry = LAMB_UPDATE,
        .skip = LAMB_SKIP};
    const ow_status status = ow_queue_close(&spare, run_step(&step, &queue));
    ow_arena_release(&step.arena);
    return status ? ow_fail_in(status, "LAMB") : OW_OK;
}
