#include "core/attr.h"

#include "core/tensor.h"

#include <string.h>

const char *ow_attr_kind_name(ow_attr_kind kind) {
    static const char *const names[] = {"bool", "int", "float", "string", "ints", "tensor"};
    return names[kind];
}

static ow_status validate_tensor(const ow_tensor *tensor) {
    OW_TRY(ow_type_validate(tensor));
    if (!tensor->data)
        return OW_OK;
    OW_TRY(ow_operand_validate(tensor));
    if (tensor->device.kind != OW_CPU || !ow_is_row_major(tensor))
        return ow_fail(OW_ERROR_ATTRIBUTE, "its tensor must be row-major and on the host");
    return OW_OK;
}

ow_status ow_attr_validate(const ow_attr *attr) {
    if (!attr->name)
        return ow_fail(OW_ERROR_ARGUMENT, "an attribute's name is null");
    ow_status status = OW_OK;
    if ((unsigned)attr->kind > OW_ATTR_TENSOR)
        status = ow_fail(OW_ERROR_ATTRIBUTE, "%d is not a kind of attribute", (int)attr->kind);
    else if (attr->kind == OW_ATTR_STRING && !attr->text)
        status = ow_fail(OW_ERROR_ARGUMENT, "its text is null");
    else if (attr->kind == OW_ATTR_INTS &&
             (attr->integer < 0 || (attr->integer && !attr->integers)))
        status = ow_fail(OW_ERROR_ARGUMENT, "its list is null or has a negative length");
    else if (attr->kind == OW_ATTR_TENSOR && attr->tensor)
        status = validate_tensor(attr->tensor);
    return status ? ow_fail_in(status, "attribute '%s'", attr->name) : OW_OK;
}

static ow_status find_choice(const char *const *choices, ow_attr *attr) {
    for (attr->integer = 0; choices[attr->integer]; attr->integer++)
        if (strcmp(choices[attr->integer], attr->text) == 0)
            return OW_OK;
    ow_text known = {""};
    for (int k = 0; choices[k]; k++)
        ow_text_append(&known, "%s'%s'", k ? ", " : "", choices[k]);
    return ow_fail(OW_ERROR_ATTRIBUTE, "attribute '%s' is '%.200s'; it must be one of %s",
                   attr->name, attr->text, known.text);
}

static ow_status adopt(const ow_attr_spec *spec, const ow_attr *given, ow_attr *resolved) {
    const ow_attr_kind kind = spec->value.kind;
    const bool is_int = given->kind == OW_ATTR_INT;
    *resolved = *given;
    resolved->name = spec->value.name;
    resolved->kind = kind;
    if (kind == OW_ATTR_FLOAT && is_int)
        resolved->number = (double)given->integer;
    else if (kind != given->kind &&
             !(kind == OW_ATTR_BOOL && is_int && (uint64_t)given->integer <= 1))
        return ow_fail(OW_ERROR_ATTRIBUTE, "attribute '%s' is of kind %s; it must be %s",
                       given->name, ow_attr_kind_name(given->kind), ow_attr_kind_name(kind));
    return OW_OK;
}

static ow_status refuse_unknown(const ow_attr_spec *specs, int32_t spec_count, const char *name) {
    ow_text known = {""};
    for (int32_t k = 0; k < spec_count; k++)
        ow_text_append(&known, "%s%s", k ? ", " : "", specs[k].value.name);
    return ow_fail(OW_ERROR_ATTRIBUTE, "unknown attribute '%.200s'; it takes %s", name,
                   spec_count ? known.text : "none");
}

ow_status ow_attrs_resolve(const ow_attr_spec *specs, int32_t spec_count, const ow_attr *given,
                           int32_t given_count, ow_attr *resolved) {
    uint32_t seen = 0;
    for (int32_t g = 0; g < given_count; g++) {
        OW_TRY(ow_attr_validate(&given[g]));
        int32_t k = 0;
        while (k < spec_count && strcmp(specs[k].value.name, given[g].name) != 0)
            k++;
        if (k == spec_count)
            return refuse_unknown(specs, spec_count, given[g].name);
        if (ow_has_bit(seen, k))
            return ow_fail(OW_ERROR_ATTRIBUTE, "attribute '%s' is given twice", given[g].name);
        seen |= 1U << k;
        OW_TRY(adopt(&specs[k], &given[g], &resolved[k]));
    }
    for (int32_t k = 0; k < spec_count; k++) {
        if (!ow_has_bit(seen, k) && specs[k].required)
            return ow_fail(OW_ERROR_ATTRIBUTE, "attribute '%s' is required", specs[k].value.name);
        if (!ow_has_bit(seen, k))
            resolved[k] = specs[k].value;
        if (specs[k].choices)
            OW_TRY(find_choice(specs[k].choices, &resolved[k]));
    }
    return OW_OK;
}

static ow_status copy_attr(ow_arena *arena, const ow_attr *attr, ow_attr *copy) {
    OW_COPY(arena, copy->name, attr->name, strlen(attr->name) + 1);
    if (attr->kind == OW_ATTR_STRING)
        OW_COPY(arena, copy->text, attr->text, strlen(attr->text) + 1);
    if (attr->kind == OW_ATTR_INTS)
        OW_COPY(arena, copy->integers, attr->integers, attr->integer);
    if (attr->kind == OW_ATTR_TENSOR && attr->tensor) {
        ow_tensor *tensor;
        OW_COPY(arena, tensor, attr->tensor, 1);
        copy->tensor = tensor;
        if (tensor->data) {
            char *data;
            OW_COPY(arena, data, tensor->data, ow_byte_count(tensor));
            tensor->data = data;
        }
    }
    return OW_OK;
}

ow_status ow_attrs_copy(ow_arena *arena, const ow_attr *attrs, int32_t count,
                        const ow_attr **copy) {
    ow_attr *copies;
    OW_COPY(arena, copies, attrs, count);
    for (int32_t k = 0; k < count; k++)
        OW_TRY(copy_attr(arena, &attrs[k], &copies[k]));
    *copy = copies;
    return OW_OK;
}
