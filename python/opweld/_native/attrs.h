/* Python values as attributes. */
#ifndef OW_NATIVE_ATTRS_H
#define OW_NATIVE_ATTRS_H

#include "core/memory.h"
#include "operand.h"

/* The kind comes from the value, for the library to check. What the attribute points to is in the
 * arena or borrowed from `name` and `value`. `op` may be nullptr. */
bool attr_from_python(ow_arena *arena, const ow_op *op, const char *name, PyObject *value,
                      ow_attr *attr);
bool attrs_from_dict(ow_arena *arena, const ow_op *op, PyObject *dict, const ow_attr **attrs,
                     int32_t *count);
PyObject *attr_to_python(const ow_attr *attr);
PyObject *attrs_to_dict(const ow_attr *attrs, int32_t count);

/* An int, or a sequence of them, as an i64 tensor in the arena. */
bool integers_from_python(ow_arena *arena, PyObject *value, ow_tensor *tensor);

/* Uninitialised memory from an arena. */
void *take(ow_arena *arena, Py_ssize_t count, size_t size);
/* The UTF-8 of a str that holds no NUL. */
const char *text_of(PyObject *object);

#endif
