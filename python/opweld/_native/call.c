/* The functions of opweld.ops. */
#include "run/call.h"

#include "attrs.h"
#include "pytorch.h"

typedef struct function {
    const ow_op *op;
    PyMethodDef definition;
    char texts[]; /* the name, then the docstring */
} function;

typedef struct invocation {
    const ow_op *op;
    PyObject *given[OW_MAX_INPUTS], *out;
    ow_attr attrs[OW_MAX_ATTRS + 1];
    int32_t attr_count, held;
    ow_arena arena;
    ow_tensor inputs[OW_MAX_INPUTS];
    holder holders[OW_MAX_INPUTS + OW_MAX_OUTPUTS];
    PyObject *results[OW_MAX_OUTPUTS];
    ow_call call;
} invocation;

/* `else` is a port of SelectV2, and has an underscore in Python. */
static int32_t find_port(const ow_op *op, const char *keyword) {
    const char *name = strcmp(keyword, "else_") == 0 ? "else" : keyword;
    for (int32_t k = 0; k < op->input_count; k++)
        if (strcmp(op->inputs[k].name, name) == 0)
            return k;
    return -1;
}

static bool bind_attr(invocation *invocation, const char *name, PyObject *value) {
    /* With one too many, the library finds one that is unknown or repeated. */
    if (invocation->attr_count > OW_MAX_ATTRS)
        return true;
    ow_attr *attr = &invocation->attrs[invocation->attr_count++];
    return attr_from_python(&invocation->arena, invocation->op, name, value, attr);
}

static bool bind_keyword(invocation *invocation, PyObject *keyword, PyObject *value) {
    const char *name = text_of(keyword);
    if (!name)
        return false;
    if (strcmp(name, "out") == 0) {
        invocation->out = value;
        return true;
    }
    const int32_t port = find_port(invocation->op, name);
    if (port < 0)
        return bind_attr(invocation, name, value);
    if (invocation->given[port])
        return refused(ow_fail(OW_ERROR_ARGUMENT, "input '%s' is given twice", name));
    invocation->given[port] = value;
    return true;
}

static bool bind(invocation *invocation, PyObject *const *args, Py_ssize_t count,
                 PyObject *keywords) {
    const ow_op *op = invocation->op;
    if (count > op->input_count + op->attr_count)
        return refused(ow_fail(OW_ERROR_ARGUMENT,
                               "it takes %d inputs and %d attributes, not %zd arguments",
                               op->input_count, op->attr_count, count));
    for (int32_t k = 0; k < op->input_count; k++)
        invocation->given[k] = k < count ? args[k] : nullptr;
    for (Py_ssize_t k = op->input_count; k < count; k++)
        if (!bind_attr(invocation, op->attrs[k - op->input_count].value.name, args[k]))
            return false;
    for (Py_ssize_t k = 0; keywords && k < PyTuple_Size(keywords); k++)
        if (!bind_keyword(invocation, PyTuple_GetItem(keywords, k), args[count + k]))
            return false;
    for (int32_t k = 0; k < op->input_count; k++)
        if (!invocation->given[k])
            return refused(ow_fail(OW_ERROR_ARGUMENT, "input '%s' is missing", op->inputs[k].name));
    return true;
}

static bool read_input(invocation *invocation, int32_t port) {
    const ow_op *op = invocation->op;
    PyObject *object = invocation->given[port];
    ow_tensor *input = &invocation->inputs[port];
    holder *holder = &invocation->holders[invocation->held++];
    if (object == Py_None && ow_kind_of(op) == OW_MULTILABEL_GRAD && port == op->input_count - 1) {
        holder_clear(holder);
        *input = input[-1];
        input->data = nullptr;
        return true;
    }
    if (op->inputs[port].by_value &&
        (PyLong_Check(object) || PyTuple_Check(object) || PyList_Check(object))) {
        holder_clear(holder);
        return integers_from_python(&invocation->arena, object, input);
    }
    return operand_read(object, input, holder);
}

/* An in-place output is its input. False, for `is_target`, means that it is not wanted. */
static bool set_output(invocation *invocation, int32_t port, PyObject *given) {
    const ow_op *op = invocation->op;
    ow_tensor *output = &invocation->call.outputs[port];
    if (op->outputs[port].in_place && given == Py_None)
        given = invocation->given[op->outputs[port].follows];
    if (given == Py_False && ow_kind_of(op) == OW_MULTILABEL && port == 1) {
        invocation->results[port] = Py_NewRef(Py_None);
        return true;
    }
    if (given == Py_None) {
        invocation->results[port] = operand_make(output, invocation->inputs, invocation->holders,
                                                 op->input_count, ow_kind_of(op) == OW_MAP);
        return invocation->results[port] != nullptr;
    }
    const int32_t follows = op->outputs[port].follows, rank = output->shape.rank;
    const bool is_input = op->outputs[port].in_place && given == invocation->given[follows];
    holder *holder = &invocation->holders[is_input ? follows : invocation->held++];
    ow_tensor read;
    if (!(is_input || operand_read(given, &read, holder)) || !operand_prepare_write(holder)) {
        locate_error("%s: output '%s'", op->name, op->outputs[port].name);
        return false;
    }
    PyObject *shape = is_input && invocation->inputs[follows].shape.rank != rank
                          ? shape_to_python(&output->shape)
                          : nullptr;
    /* Coefficients may have added leading ones. */
    invocation->results[port] =
        shape ? PyObject_CallMethod(given, "reshape", "(N)", shape) : Py_NewRef(given);
    return invocation->results[port] &&
           succeeded(ow_call_set_output(&invocation->call, port,
                                        is_input ? &invocation->inputs[follows] : &read));
}

static bool set_outputs(invocation *invocation) {
    const ow_op *op = invocation->op;
    PyObject *out = invocation->out;
    const bool several = out != Py_None && PyTuple_Check(out);
    if (out != Py_None && (several ? PyTuple_Size(out) : 1) != op->output_count)
        return refused(ow_fail(
            OW_ERROR_ARGUMENT,
            "%s: `out` must be a tuple of its %d outputs, with None for any that it should make",
            op->name, op->output_count));
    for (int32_t k = 0; k < op->output_count; k++)
        if (!set_output(invocation, k, several ? PyTuple_GetItem(out, k) : out))
            return false;
    return true;
}

static bool run(const ow_call *call) {
    enum { WORTH_THE_GIL = 16384 };
    pytorch_context context;
    if (!pytorch_context_open(&context, call->device))
        return false;
    bool is_long =
        call->device.kind != OW_CPU || ow_count(&call->outputs[0].shape) >= WORTH_THE_GIL;
    for (int32_t k = 0; k < call->op->input_count && k < 2; k++) /* what is reduced comes first */
        is_long |= ow_count(&call->inputs[k].shape) >= WORTH_THE_GIL;
    PyThreadState *thread = is_long ? PyEval_SaveThread() : nullptr;
    const ow_status status = ow_call_run(call, &context.context);
    if (thread)
        PyEval_RestoreThread(thread);
    return succeeded(status);
}

static PyObject *pack(PyObject *const *objects, Py_ssize_t count) {
    PyObject *tuple = PyTuple_New(count);
    for (Py_ssize_t k = 0; tuple && k < count; k++)
        PyTuple_SetItem(tuple, k, Py_NewRef(objects[k]));
    return tuple;
}

static PyObject *invoke(invocation *invocation, PyObject *const *args, Py_ssize_t count,
                        PyObject *keywords) {
    const ow_op *op = invocation->op;
    if (!bind(invocation, args, count, keywords)) {
        locate_error("%s", op->name);
        return nullptr;
    }
    for (int32_t k = 0; k < op->input_count; k++) {
        if (!read_input(invocation, k)) {
            locate_error("%s: input '%s'", op->name, op->inputs[k].name);
            return nullptr;
        }
        if (invocation->holders[k].kind == A_TRACER)
            return call_python("opweld._tracing", "record", "(sNNO)", op->name,
                               pack(invocation->given, op->input_count),
                               attrs_to_dict(invocation->attrs, invocation->attr_count),
                               invocation->out);
    }
    const ow_args call_args = {invocation->inputs, op->input_count, invocation->attrs,
                               invocation->attr_count};
    if (!succeeded(ow_call_begin(&invocation->call, op, &call_args, op->output_count)) ||
        !set_outputs(invocation) || !run(&invocation->call))
        return nullptr;
    return op->output_count == 1 ? Py_NewRef(invocation->results[0])
                                 : pack(invocation->results, op->output_count);
}

static PyObject *call(PyObject *capsule, PyObject *const *args, Py_ssize_t count,
                      PyObject *keywords) {
    invocation invocation;
    invocation.op = ((const function *)PyCapsule_GetPointer(capsule, nullptr))->op;
    invocation.out = Py_None;
    invocation.attr_count = invocation.held = 0;
    invocation.arena = (ow_arena){};
    memset((void *)invocation.results, 0, sizeof invocation.results);
    PyObject *result = invoke(&invocation, args, count, keywords);
    for (int32_t k = 0; k < invocation.held; k++)
        holder_release(&invocation.holders[k]);
    for (int32_t k = 0; k < invocation.op->output_count; k++)
        Py_XDECREF(invocation.results[k]);
    if (invocation.arena.latest)
        ow_arena_release(&invocation.arena);
    return result;
}

static PyObject *make_function(PyObject *module, PyObject *arguments) {
    (void)module;
    const char *ge_name = nullptr, *name = nullptr, *doc = nullptr;
    PyObject *module_name = nullptr;
    if (!PyArg_ParseTuple(arguments, "sssO", &ge_name, &name, &doc, &module_name))
        return nullptr;
    const ow_op *op = ow_op_find(ge_name);
    if (!op)
        return raise_status(OW_ERROR_UNSUPPORTED);
    const size_t name_size = strlen(name) + 1, doc_size = strlen(doc) + 1;
    /* Never freed: Python reads a function's definition even while it destroys the function. */
    function *made = PyMem_Malloc(sizeof *made + name_size + doc_size);
    if (!made)
        return PyErr_NoMemory();
    made->op = op;
    made->definition = (PyMethodDef){memcpy(made->texts, name, name_size), FASTCALL(call),
                                     METH_FASTCALL | METH_KEYWORDS,
                                     memcpy(made->texts + name_size, doc, doc_size)};
    PyObject *capsule = PyCapsule_New(made, nullptr, nullptr);
    PyObject *result =
        capsule ? PyCFunction_NewEx(&made->definition, capsule, module_name) : nullptr;
    Py_XDECREF(capsule);
    return result;
}

PyMethodDef call_functions[] = {{"make_function", make_function, METH_VARARGS}, {nullptr}};
