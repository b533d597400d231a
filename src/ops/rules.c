#include "ops/rules.h"

const char *const ow_reduction_names[] = {"none", "sum", "mean", nullptr};

ow_status ow_shared_dtype(const ow_op *op, const ow_tensor *inputs, ow_dtype *shared) {
    int32_t first = -1;
    ow_dtypes seen = 0;
    for (int32_t k = 0; k < op->input_count; k++) {
        const ow_input_port *port = &op->inputs[k];
        const ow_dtype dtype = inputs[k].dtype;
        if (dtype != OW_UNKNOWN_DTYPE && !ow_dtype_in(dtype, port->dtypes))
            return ow_fail(OW_ERROR_DTYPE, "input '%s' is %s; it must be %s", port->name,
                           ow_dtype_name(dtype), ow_dtypes_text(port->dtypes).text);
        seen |= OW_DTYPE_BIT(dtype);
        if (port->own_dtype || dtype == OW_UNKNOWN_DTYPE || dtype == OW_NUMBER)
            continue;
        if (first < 0)
            first = k;
        if (dtype != inputs[first].dtype)
            return ow_fail(OW_ERROR_DTYPE,
                           "input '%s' is %s but input '%s' is %s; they must have "
                           "one dtype, so cast one of them",
                           port->name, ow_dtype_name(dtype), op->inputs[first].name,
                           ow_dtype_name(inputs[first].dtype));
    }
    if (first >= 0 && ow_dtype_in(OW_NUMBER, seen) && ow_kind_of(op) == OW_MAP &&
        !ow_dtype_in(inputs[first].dtype, OW_ARITHMETIC))
        return ow_fail(
            OW_ERROR_DTYPE,
            "input '%s' is %s, which cannot take a plain number; pass a tensor of that dtype",
            op->inputs[first].name, ow_dtype_name(inputs[first].dtype));
    if (first >= 0)
        *shared = inputs[first].dtype;
    else if (ow_dtype_in(OW_UNKNOWN_DTYPE, seen))
        *shared = OW_UNKNOWN_DTYPE;
    else /* a tensor that chooses between numbers gives f32 */
        *shared = seen == OW_DTYPE_BIT(OW_NUMBER) ? OW_NUMBER : OW_F32;
    return OW_OK;
}

ow_status ow_rule_follow(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                         ow_tensor *outputs) {
    (void)attrs;
    ow_dtype shared = OW_UNKNOWN_DTYPE;
    OW_TRY(ow_shared_dtype(op, inputs, &shared));
    for (int32_t k = 0; k < op->output_count; k++) {
        const int32_t followed = op->outputs[k].follows;
        outputs[k].dtype = op->inputs[followed].own_dtype ? inputs[followed].dtype : shared;
    }
    return OW_OK;
}

static ow_status refuse_pair(const ow_op *op, const ow_tensor *inputs, int32_t first,
                             int32_t second, const char *need) {
    return ow_fail(OW_ERROR_SHAPE, "input '%s' has shape %s and input '%s' has shape %s; %s",
                   op->inputs[first].name, ow_shape_text(&inputs[first].shape).text,
                   op->inputs[second].name, ow_shape_text(&inputs[second].shape).text, need);
}

static ow_status refuse_broadcast(const ow_op *op, const ow_tensor *inputs, int32_t second) {
    int32_t first = 0;
    for (; first < second - 1; first++) {
        ow_shape pair = inputs[first].shape;
        if (pair.rank != OW_UNKNOWN_RANK && !ow_shape_broadcast(&pair, &inputs[second].shape))
            break;
    }
    return refuse_pair(op, inputs, first, second,
                       "to broadcast, extents must be equal or 1, counted from the last");
}

/* Leaves out inputs of unknown rank, and tells whether there were any. */
static ow_status broadcast_known(const ow_op *op, const ow_tensor *inputs, ow_shape *shape,
                                 bool *any_unknown) {
    shape->rank = 0;
    for (int32_t k = 0; k < op->input_count; k++) {
        if (op->inputs[k].by_value || inputs[k].shape.rank == 0)
            continue;
        if (inputs[k].shape.rank == OW_UNKNOWN_RANK)
            *any_unknown = true;
        else if (!ow_shape_broadcast(shape, &inputs[k].shape))
            return refuse_broadcast(op, inputs, k);
    }
    return OW_OK;
}

/* An input that is updated in place cannot grow, so it fixes what the others leave open. */
static ow_status fit_in_place(const ow_op *op, const ow_tensor *inputs, int32_t port,
                              ow_shape *shape) {
    const ow_shape *own = &inputs[port].shape;
    if (!ow_shape_alike(own, shape))
        return ow_fail(OW_ERROR_SHAPE,
                       "input '%s' has shape %s and is updated in place, so it must "
                       "have the shape that the inputs broadcast to, %s",
                       op->inputs[port].name, ow_shape_text(own).text, ow_shape_text(shape).text);
    for (int32_t back = 0; back < shape->rank; back++)
        if (ow_extent_from_end(own, back) != OW_UNKNOWN_EXTENT)
            shape->dims[shape->rank - 1 - back] = ow_extent_from_end(own, back);
    return OW_OK;
}

ow_status ow_broadcast_inputs(const ow_op *op, const ow_tensor *inputs, ow_shape *shape) {
    bool unknown_rank = false;
    OW_TRY(broadcast_known(op, inputs, shape, &unknown_rank));
    for (int32_t k = 0; k < op->output_count; k++) {
        const ow_output_port *port = &op->outputs[k];
        if (port->in_place && inputs[port->follows].shape.rank != OW_UNKNOWN_RANK) {
            OW_TRY(fit_in_place(op, inputs, port->follows, shape));
            unknown_rank = false;
        }
    }
    if (unknown_rank)
        shape->rank = OW_UNKNOWN_RANK;
    return ow_shape_validate(shape);
}

ow_status ow_rule_broadcast(const ow_op *op, const ow_tensor *inputs, const ow_attr *attrs,
                            ow_tensor *outputs) {
    (void)attrs;
    ow_shape shape;
    OW_TRY(ow_broadcast_inputs(op, inputs, &shape));
    for (int32_t k = 0; k < op->output_count; k++)
        ow_shape_copy(&outputs[k].shape, &shape);
    return OW_OK;
}

ow_status ow_require_same_shape(const ow_op *op, const ow_tensor *inputs, int32_t first,
                                int32_t second, ow_shape *shape) {
    if (ow_shape_refine(shape, &inputs[second].shape))
        return OW_OK;
    return refuse_pair(op, inputs, first, second, "they must be equal");
}

ow_status ow_read_int_list(const ow_op *op, const ow_tensor *inputs, int32_t port,
                           ow_int_list *list) {
    const ow_tensor *tensor = &inputs[port];
    const int64_t count = ow_shape_count(&tensor->shape);
    if (tensor->shape.rank > 1 || count > OW_MAX_RANK)
        return ow_fail(OW_ERROR_SHAPE, "input '%s' has shape %s; it must list at most %d integers",
                       op->inputs[port].name, ow_shape_text(&tensor->shape).text, OW_MAX_RANK);
    const bool readable =
        tensor->data && tensor->device.kind == OW_CPU && ow_dtype_in(tensor->dtype, OW_INDICES);
    list->count = (int32_t)count;
    list->known = count == 0 || (count > 0 && readable);
    for (int32_t k = 0; list->known && k < count; k++)
        list->values[k] =
            ow_read_index(tensor->data, tensor->dtype, k ? k * tensor->strides[0] : 0);
    return OW_OK;
}
