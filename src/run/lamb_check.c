#include "run/lamb_check.h"

#include "core/overlap.h"

#include <math.h>

static const char *const tensor_names[LAMB_TENSORS] = {"weight", "gradient", "exp_avg",
                                                       "exp_avg_sq", "master"};

static ow_status check_floats(const ow_tensor *tensor, ow_dtypes allowed, ow_device device,
                              bool must_be_there) {
    OW_TRY(ow_type_validate(tensor));
    if (!ow_dtype_in(tensor->dtype, allowed))
        return ow_fail(OW_ERROR_DTYPE, "it is %s; it must be %s", ow_dtype_name(tensor->dtype),
                       ow_dtypes_text(allowed).text);
    OW_TRY(ow_operand_validate(tensor));
    return ow_check_device(tensor, device, must_be_there);
}

static ow_status check_scalar(const char *name, const ow_tensor *scalar, ow_device device) {
    if (!scalar)
        return OW_OK;
    ow_status status = check_floats(scalar, OW_FLOATS | OW_DTYPE_BIT(OW_NUMBER), device, false);
    if (status == OW_OK && ow_count(&scalar->shape) != 1)
        status = ow_fail(OW_ERROR_SHAPE, "it has shape %s; it must have one element",
                         ow_shape_text(&scalar->shape).text);
    return status ? ow_fail_in(status, "%s", name) : OW_OK;
}

static ow_status check_range(const char *name, double value, double limit) {
    if (value >= 0 && value < limit)
        return OW_OK;
    return ow_fail(OW_ERROR_VALUE, "%s is %g; it must be at least 0 and below %g", name, value,
                   limit);
}

static ow_status check_group(const ow_lamb_group *group, ow_device device) {
    if (!group->progress)
        return ow_fail(OW_ERROR_ARGUMENT, "its progress is null");
    OW_TRY(check_scalar("lr", group->lr_tensor, device));
    OW_TRY(check_range("lr", group->lr_tensor ? 0 : group->lr, INFINITY));
    OW_TRY(check_range("beta1", group->beta1, 1));
    OW_TRY(check_range("beta2", group->beta2, 1));
    OW_TRY(check_range("eps", group->eps, INFINITY));
    OW_TRY(check_range("weight_decay", group->weight_decay, INFINITY));
    return check_range("reference_lr", group->reference_lr, INFINITY);
}

static ow_status check_parameter(const ow_lamb *lamb, int32_t index, ow_footprint **footprints) {
    const ow_lamb_parameter *parameter = &lamb->parameters[index];
    if (parameter->group < 0 || parameter->group >= lamb->group_count)
        return ow_fail(OW_ERROR_ARGUMENT, "it is in group %d, but there are %d", parameter->group,
                       lamb->group_count);
    const ow_tensor *tensors[LAMB_TENSORS];
    for (int32_t k = 0, count = ow_lamb_tensors(parameter, tensors); k < count; k++) {
        const ow_dtypes allowed = k <= LAMB_GRADIENT
                                      ? OW_FLOATS
                                      : OW_DTYPE_BIT(ow_compute_dtype(parameter->weight.dtype));
        ow_status status = check_floats(tensors[k], allowed, lamb->device, true);
        if (status == OW_OK && !ow_shape_equal(&tensors[k]->shape, &parameter->weight.shape))
            status = ow_fail(OW_ERROR_SHAPE, "it has shape %s; it must have the weight's, %s",
                             ow_shape_text(&tensors[k]->shape).text,
                             ow_shape_text(&parameter->weight.shape).text);
        if (status)
            return ow_fail_in(status, "%s", tensor_names[k]);
        *(*footprints)++ =
            ow_footprint_of(tensors[k], index * LAMB_TENSORS + k, k != LAMB_GRADIENT);
    }
    return OW_OK;
}

static ow_status check_parameters(const ow_lamb *lamb, const ow_queue *queue) {
    OW_TRY(ow_queue_reserve_host(queue, (size_t)lamb->parameter_count * LAMB_TENSORS *
                                            sizeof(ow_footprint)));
    ow_footprint *footprints = queue->workspace->host.data, *end = footprints;
    for (int32_t k = 0; k < lamb->parameter_count; k++) {
        const ow_status status = check_parameter(lamb, k, &end);
        if (status)
            return ow_fail_in(status, "parameter %d", k);
    }
    int32_t labels[2];
    if (!ow_find_overlap(footprints, end - footprints, labels))
        return OW_OK;
    return ow_fail(
        OW_ERROR_ARGUMENT,
        "the %s of parameter %d overlaps the %s of parameter %d; each needs memory of its own",
        tensor_names[labels[0] % LAMB_TENSORS], labels[0] / LAMB_TENSORS,
        tensor_names[labels[1] % LAMB_TENSORS], labels[1] / LAMB_TENSORS);
}

ow_status ow_lamb_check(const ow_lamb *lamb, const ow_queue *queue) {
    enum { MOST = 1 << 24 };
    if (lamb->parameter_count > MOST || lamb->group_count > MOST)
        return ow_fail(OW_ERROR_LIMIT, "the limit is %d parameters, and as many groups", MOST);
    if (lamb->group_count < 0 || (lamb->group_count && !lamb->groups) ||
        lamb->parameter_count < 0 || (lamb->parameter_count && !lamb->parameters))
        return ow_fail(OW_ERROR_ARGUMENT,
                       "its parameters or groups are null or have a negative count");
    if (!lamb->total_gradient_squares ||
        (lamb->parameter_count && (!lamb->gradient_squares || !lamb->norms || !lamb->trust_ratios)))
        return ow_fail(OW_ERROR_ARGUMENT, "a place for its results is null");
    if (!(lamb->max_grad_norm >= 0))
        return ow_fail(OW_ERROR_VALUE,
                       "max_grad_norm is %g; it must be positive, or 0 for no clipping",
                       lamb->max_grad_norm);
    OW_TRY(check_scalar("grad_scale", lamb->grad_scale, lamb->device));
    OW_TRY(check_scalar("found_inf", lamb->found_inf, lamb->device));
    for (int32_t k = 0; k < lamb->group_count; k++) {
        const ow_status status = check_group(&lamb->groups[k], lamb->device);
        if (status)
            return ow_fail_in(status, "group %d", k);
    }
    return check_parameters(lamb, queue);
}
