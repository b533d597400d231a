#ifndef OW_CORE_ATTR_H
#define OW_CORE_ATTR_H

#include "core/memory.h"

#include <opweld/attr.h>

const char *ow_attr_kind_name(ow_attr_kind kind);

/* Whether an attribute is well formed, whatever operator it is for. */
ow_status ow_attr_validate(const ow_attr *attr);

/* Checks the attributes given by name, and lays all out in the order of `specs`, with defaults. */
ow_status ow_attrs_resolve(const ow_attr_spec *specs, int32_t spec_count, const ow_attr *given,
                           int32_t given_count, ow_attr *resolved);

/* A deep copy of well-formed attributes. */
ow_status ow_attrs_copy(ow_arena *arena, const ow_attr *attrs, int32_t count, const ow_attr **copy);

#endif
