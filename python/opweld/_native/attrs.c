#include "attrs.h"

void *take(ow_arena *arena, Py_ssize_t count, size_t size) {
    void *memory = ow_arena_take_raw(arena, (size_t)count, size);
    return memory ? memory : raise_status(OW_ERROR_MEMORY);
}

const char *text_of(PyObject *object) {
    Py_ssize_t length = 0;
    const char *text = PyUnicode_AsUTF8AndSize(object, &length);
    if (text && strlen(text) != (size_t)length)
        return (const char *)raise_status(
            ow_fail(OW_ERROR_ARGUMENT, "the text '%.100s' goes on after a NUL", text));
    return text;
}

static bool read_integer(PyObject *value, int64_t *integer) {
    *integer = PyLong_AsLongLong(value);
    if (*integer != -1 || !PyErr_Occurred())
        return true;
    PyErr_Clear();
    return refused(ow_fail(OW_ERROR_ATTRIBUTE, "it must hold integers that fit in 64 bits"));
}

static bool read_integers(ow_arena *arena, PyObject *value, ow_attr *attr) {
    PyObject *tuple = PyLong_Check(value) ? PyTuple_Pack(1, value) : PySequence_Tuple(value);
    int64_t *integers = tuple ? take(arena, PyTuple_Size(tuple), sizeof *integers) : nullptr;
    bool read = integers != nullptr;
    for (attr->integer = 0; read && attr->integer < PyTuple_Size(tuple); attr->integer++)
        read = read_integer(PyTuple_GetItem(tuple, attr->integer), &integers[attr->integer]);
    attr->integers = integers;
    Py_XDECREF(tuple);
    return read;
}

bool integers_from_python(ow_arena *arena, PyObject *value, ow_tensor *tensor) {
    ow_attr list;
    if (!read_integers(arena, value, &list))
        return false;
    *tensor = ow_tensor_make((void *)list.integers, OW_I64, 1, &list.integer);
    return true;
}

/* The data stays where it is, since the caller holds `value`. */
static bool read_tensor(ow_arena *arena, PyObject *value, ow_attr *attr) {
    ow_tensor *tensor = take(arena, 1, sizeof *tensor);
    holder *holder = tensor ? take(arena, 1, sizeof *holder) : nullptr;
    attr->tensor = tensor;
    if (!holder)
        return false;
    if (PyTuple_Check(value))
        return type_from_python(value, tensor);
    bool read = operand_read(value, tensor, holder);
    if (read && (holder->is_copy || holder->kind == A_TRACER))
        read =
            refused(ow_fail(OW_ERROR_ATTRIBUTE, "it must be a plain array in native byte order"));
    holder_release(holder);
    return read;
}

static ow_attr_kind kind_of(const ow_op *op, const char *name, PyObject *value) {
    for (int32_t k = 0; op && k < op->attr_count; k++) {
        const ow_attr *spec = &op->attrs[k].value;
        const bool decides =
            spec->kind == OW_ATTR_TENSOR || (spec->kind == OW_ATTR_INTS && PyLong_Check(value));
        if (decides && strcmp(spec->name, name) == 0)
            return spec->kind;
    }
    if (PyBool_Check(value))
        return OW_ATTR_BOOL;
    if (PyUnicode_Check(value))
        return OW_ATTR_STRING;
    if (PyTuple_Check(value) || PyList_Check(value))
        return OW_ATTR_INTS;
    return PyIndex_Check(value) ? OW_ATTR_INT : OW_ATTR_FLOAT;
}

static bool read_value(ow_arena *arena, PyObject *value, ow_attr *attr) {
    switch (attr->kind) {
    case OW_ATTR_STRING: attr->text = text_of(value); return attr->text != nullptr;
    case OW_ATTR_INTS: return read_integers(arena, value, attr);
    case OW_ATTR_TENSOR: return value == Py_None || read_tensor(arena, value, attr);
    case OW_ATTR_FLOAT:
        attr->number = PyFloat_AsDouble(value);
        if (attr->number != -1 || !PyErr_Occurred())
            return true;
        PyErr_Clear();
        return refused(ow_fail(OW_ERROR_ATTRIBUTE,
                               "it must be a bool, a number, a string or a list of integers"));
    default: return read_integer(value, &attr->integer);
    }
}

bool attr_from_python(ow_arena *arena, const ow_op *op, const char *name, PyObject *value,
                      ow_attr *attr) {
    /* Python users name a dtype where GE has a code. */
    const bool names_dtype = !PyLong_Check(value) && strcmp(name, "dst_type") == 0;
    PyObject *plain =
        names_dtype ? call_python("opweld._types", "ge_code", "(O)", value) : Py_NewRef(value);
    *attr = (ow_attr){.name = name, .kind = plain ? kind_of(op, name, plain) : OW_ATTR_INT};
    const bool read = plain && read_value(arena, plain, attr);
    Py_XDECREF(plain);
    if (!read)
        locate_error("attribute '%.100s'", name);
    return read;
}

bool attrs_from_dict(ow_arena *arena, const ow_op *op, PyObject *dict, const ow_attr **attrs,
                     int32_t *count) {
    ow_attr *read = take(arena, PyDict_Size(dict), sizeof *read);
    *attrs = read;
    *count = 0;
    PyObject *key, *value;
    for (Py_ssize_t at = 0; read && PyDict_Next(dict, &at, &key, &value);) {
        const char *name = text_of(key);
        if (!name || !attr_from_python(arena, op, name, value, &read[(*count)++]))
            return false;
    }
    return read != nullptr;
}

PyObject *attr_to_python(const ow_attr *attr) {
    switch (attr->kind) {
    case OW_ATTR_BOOL: return PyBool_FromLong((long)attr->integer);
    case OW_ATTR_INT: return PyLong_FromLongLong(attr->integer);
    case OW_ATTR_FLOAT: return PyFloat_FromDouble(attr->number);
    case OW_ATTR_STRING: return Py_BuildValue("z", attr->text);
    case OW_ATTR_INTS: break;
    default: Py_RETURN_NONE; /* no operator that can be called has a tensor attribute */
    }
    PyObject *list = PyList_New(0);
    for (int64_t k = 0; list && k < attr->integer; k++)
        if (!append_new(list, PyLong_FromLongLong(attr->integers[k])))
            Py_CLEAR(list);
    return list;
}

PyObject *attrs_to_dict(const ow_attr *attrs, int32_t count) {
    PyObject *dict = PyDict_New();
    for (int32_t k = 0; dict && k < count; k++) {
        PyObject *value = attr_to_python(&attrs[k]);
        if (!value || PyDict_SetItemString(dict, attrs[k].name, value) < 0)
            Py_CLEAR(dict);
        Py_XDECREF(value);
    }
    return dict;
}
