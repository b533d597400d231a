/* The registry, inference, and facts about the machine. */
#include "attrs.h"
#include "core/attr.h"
#include "ops/recipe.h"

static PyObject *dtype_names(ow_dtypes dtypes) {
    PyObject *names = PyList_New(0);
    OW_EACH_BIT(dtype, dtypes) {
        if (names && !append_new(names, PyUnicode_FromString(ow_dtype_name((ow_dtype)dtype))))
            Py_CLEAR(names);
    }
    return names;
}

static PyObject *describe_attr(const ow_attr_spec *spec) {
    PyObject *choices = PyList_New(0);
    for (int32_t k = 0; choices && spec->choices && spec->choices[k]; k++)
        if (!append_new(choices, PyUnicode_FromString(spec->choices[k])))
            Py_CLEAR(choices);
    return Py_BuildValue("(ssNNN)", spec->value.name, ow_attr_kind_name(spec->value.kind),
                         PyBool_FromLong(spec->required),
                         spec->required ? Py_NewRef(Py_None) : attr_to_python(&spec->value),
                         choices);
}

static PyObject *describe(const ow_op *op) {
    PyObject *inputs = PyList_New(0), *outputs = PyList_New(0), *attrs = PyList_New(0);
    bool whole = inputs && outputs && attrs;
    for (const ow_input_port *port = op->inputs; whole && port - op->inputs < op->input_count;
         port++)
        whole = append_new(inputs, Py_BuildValue("(sNNN)", port->name, dtype_names(port->dtypes),
                                                 PyBool_FromLong(port->own_dtype),
                                                 PyBool_FromLong(port->by_value)));
    for (const ow_output_port *port = op->outputs; whole && port - op->outputs < op->output_count;
         port++)
        whole =
            append_new(outputs, Py_BuildValue("(siN)", port->name,
                                              op->dtype_rule == ow_rule_follow ? port->follows : -1,
                                              PyBool_FromLong(port->in_place)));
    for (int32_t k = 0; whole && k < op->attr_count; k++)
        whole = append_new(attrs, describe_attr(&op->attrs[k]));
    PyObject *described =
        !whole ? nullptr
               : Py_BuildValue("(szOOONN)", op->name, op->summary, inputs, outputs, attrs,
                               PyBool_FromLong(op->shape_rule == ow_rule_broadcast),
                               PyBool_FromLong(ow_kind_of(op) <= OW_CALLBACK));
    Py_XDECREF(inputs);
    Py_XDECREF(outputs);
    Py_XDECREF(attrs);
    return described;
}

static PyObject *operators(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    PyObject *list = PyList_New(0);
    for (int32_t k = 0; list && k < ow_op_count(); k++)
        if (!append_new(list, describe(ow_op_at(k))))
            Py_CLEAR(list);
    return list;
}

/* An input is a type, or a list of the integers that a shape depends on. */
static bool read_input(ow_arena *arena, PyObject *object, ow_tensor *input) {
    return PyList_Check(object) ? integers_from_python(arena, object, input)
                                : type_from_python(object, input);
}

static PyObject *infer_in(ow_arena *arena, const ow_op *op, PyObject *types, PyObject *attrs) {
    ow_tensor outputs[OW_MAX_OUTPUTS], *inputs = take(arena, PyList_Size(types), sizeof *inputs);
    ow_args args = {inputs, (int32_t)PyList_Size(types)};
    if (!inputs || !attrs_from_dict(arena, op, attrs, &args.attrs, &args.attr_count))
        return nullptr;
    for (int32_t k = 0; k < args.input_count; k++) {
        if (!read_input(arena, PyList_GetItem(types, k), &inputs[k])) {
            locate_error("%s: input '%s'", op->name, k < op->input_count ? op->inputs[k].name : "");
            return nullptr;
        }
    }
    PyObject *list =
        succeeded(ow_op_infer(op, &args, outputs, op->output_count)) ? PyList_New(0) : nullptr;
    for (int32_t k = 0; list && k < op->output_count; k++)
        if (!append_new(list, type_to_python(&outputs[k])))
            Py_CLEAR(list);
    return list;
}

static PyObject *infer(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *name = nullptr;
    PyObject *types = nullptr, *attrs = nullptr;
    if (!PyArg_ParseTuple(arguments, "sO!O!", &name, &PyList_Type, &types, &PyDict_Type, &attrs))
        return nullptr;
    const ow_op *op = ow_op_find(name);
    ow_arena arena = {};
    PyObject *outputs =
        op ? infer_in(&arena, op, types, attrs) : raise_status(OW_ERROR_UNSUPPORTED);
    ow_arena_release(&arena);
    return outputs;
}

static PyObject *dtype_from_ge(PyObject *module, PyObject *code) {
    (void)module;
    const long long number = PyLong_AsLongLong(code);
    return PyErr_Occurred() ? nullptr
                            : PyUnicode_FromString(ow_dtype_name(ow_dtype_from_ge(number)));
}

static PyObject *version(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyUnicode_FromString(ow_version());
}

static PyObject *isa(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return ow_isa() ? PyUnicode_FromString(ow_isa()) : raise_status(OW_ERROR_UNSUPPORTED);
}

static PyObject *threads(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    return PyLong_FromLong(ow_threads());
}

static PyObject *set_threads(PyObject *module, PyObject *arguments) {
    (void)module;
    int count = 0;
    if (!PyArg_ParseTuple(arguments, "i", &count))
        return nullptr;
    if (count < 1)
        return raise_status(ow_fail(OW_ERROR_ARGUMENT,
                                    "the number of threads is %d; it must be at least 1", count));
    ow_set_threads(count);
    Py_RETURN_NONE;
}

static PyObject *describe_gpu(PyObject *module, PyObject *arguments) {
    (void)module;
    ow_device device = {OW_CUDA, 0};
    ow_text text;
    if (!PyArg_ParseTuple(arguments, "|i", &device.index) ||
        !succeeded(ow_device_describe(device, text.text, sizeof text.text)))
        return nullptr;
    return PyUnicode_FromString(text.text);
}

PyMethodDef registry_functions[] = {
    {"operators", operators, METH_NOARGS},
    {"infer", infer, METH_VARARGS},
    {"dtype_from_ge", dtype_from_ge, METH_O},
    {"version", version, METH_NOARGS},
    {"isa", isa, METH_NOARGS, "isa()\n--\n\nThe instruction set in use."},
    {"threads", threads, METH_NOARGS,
     "threads()\n--\n\nThe most threads that a call from this thread uses."},
    {"set_threads", set_threads, METH_VARARGS,
     "set_threads(count, /)\n--\n\nSets OpenMP's thread count, which PyTorch shares."},
    {"describe_gpu", describe_gpu, METH_VARARGS,
     "describe_gpu(index=0, /)\n--\n\nOne line on a GPU; raises DeviceError if it cannot be used."},
    {nullptr},
};
