/* Runs a graph, with a plan cached for each signature. */
#include "graph.h"
#include "pytorch.h"

#define PLAN "opweld plan"
#define WORKSPACE "opweld workspace"

enum { MOST_PLANS = 64 };

typedef struct run {
    ow_arena arena;
    ow_tensor *feeds;
    holder *holders;
    int32_t feed_count, output_count, held;
    ow_device device;
    bool staged; /* the operands are on the host, and the work is not */
    const ow_plan *plan;
    ow_tensor *outputs;
    holder *output_holders;
    int32_t outputs_held;
} run;

static void destroy_plan(PyObject *capsule) {
    ow_plan_destroy(PyCapsule_GetPointer(capsule, PLAN));
}

static void destroy_workspace(PyObject *capsule) {
    ow_workspace_destroy(PyCapsule_GetPointer(capsule, WORKSPACE));
}

static void locate_feed(PyObject *names, int32_t index) {
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    const char *name =
        index < PyTuple_Size(names) ? text_of(PyTuple_GetItem(names, index)) : nullptr;
    PyErr_Restore(type, error, traceback);
    locate_error("input '%.200s'", name ? name : "?");
}

static bool read_feeds(run *run, PyObject *feeds, PyObject *names) {
    run->feed_count = (int32_t)PyTuple_Size(feeds);
    run->feeds = take(&run->arena, run->feed_count, sizeof *run->feeds);
    run->holders = run->feeds ? take(&run->arena, run->feed_count, sizeof *run->holders) : nullptr;
    for (int32_t k = 0; run->holders && k < run->feed_count; k++) {
        ow_tensor *feed = &run->feeds[k];
        if (!operand_read(PyTuple_GetItem(feeds, k), feed, &run->holders[run->held++]) ||
            !succeeded(run->holders[k].kind == A_TRACER
                           ? ow_fail(OW_ERROR_ARGUMENT, "a graph cannot run on a traced value")
                           : ow_type_validate(feed))) {
            locate_feed(names, k);
            return false;
        }
        if (feed->device.kind != OW_CPU && (run->device.kind == OW_CPU || run->staged)) {
            run->device = feed->device;
            run->staged = false;
        }
    }
    return run->holders != nullptr;
}

/* Asks Python for the graph that suits these types, and makes an entry of (plan, device, tag). */
static PyObject *make_entry(const run *run, PyObject *build, int device) {
    PyObject *types = PyList_New(0);
    for (int32_t k = 0; types && k < run->feed_count; k++)
        if (!append_new(types, type_to_python(&run->feeds[k])))
            Py_CLEAR(types);
    PyObject *built = types ? PyObject_CallFunction(build, "(N)", types) : nullptr;
    PyObject *recipe = nullptr, *tag = nullptr, *entry = nullptr;
    if (built && PyArg_ParseTuple(built, "OO", &recipe, &tag)) {
        ow_plan *plan = plan_from_python(
            recipe, (ow_plan_request){run->feeds, run->feed_count, .device = run->device});
        PyObject *capsule = plan ? PyCapsule_New(plan, PLAN, destroy_plan) : nullptr;
        if (capsule)
            entry = Py_BuildValue("(NiO)", capsule, device, tag);
        else
            ow_plan_destroy(plan);
    }
    Py_XDECREF(built);
    return entry;
}

static const ow_plan *plan_in(PyObject *entry) {
    return PyCapsule_GetPointer(PyTuple_GetItem(entry, 0), PLAN);
}

/* The newest entries are last, and the oldest makes way. */
static PyObject *find_entry(const run *run, PyObject *build, PyObject *entries) {
    const int device = run->device.kind == OW_CPU ? -1 : run->device.index;
    for (Py_ssize_t k = PyList_Size(entries) - 1; k >= 0; k--) {
        PyObject *entry = PyList_GetItem(entries, k);
        if (PyLong_AsLong(PyTuple_GetItem(entry, 1)) == device &&
            ow_plan_accepts(plan_in(entry), run->feeds, run->feed_count))
            return Py_NewRef(entry);
    }
    PyObject *entry = make_entry(run, build, device);
    if (entry && (PyList_Append(entries, entry) < 0 ||
                  (PyList_Size(entries) > MOST_PLANS && PySequence_DelItem(entries, 0) < 0)))
        Py_CLEAR(entry);
    return entry;
}

static PyObject *make_output(run *run, PyObject *out, int32_t index) {
    ow_tensor *output = &run->outputs[index];
    PyObject *given = out == Py_None ? out : PyTuple_GetItem(out, index);
    if (given == Py_None) {
        *output = *ow_plan_output(run->plan, index);
        if (run->staged)
            output->device = (ow_device){OW_CPU, 0};
        /* A small graph's outputs are laid out like its inputs, as an operator's are. */
        return operand_make(output, run->feeds, run->holders, run->feed_count,
                            !run->staged && run->feed_count <= OW_MAX_INPUTS);
    }
    holder *holder = &run->output_holders[run->outputs_held++];
    if (operand_read(given, output, holder) && operand_prepare_write(holder))
        return Py_NewRef(given);
    locate_error("output %d", index);
    return nullptr;
}

static PyObject *make_outputs(run *run, PyObject *out, PyObject *names) {
    for (int32_t k = 0; k < run->feed_count; k++) {
        if (ow_plan_writes_feed(run->plan, k) && !operand_prepare_write(&run->holders[k])) {
            locate_feed(names, k);
            return nullptr;
        }
    }
    run->output_count = ow_plan_output_count(run->plan);
    if (out != Py_None && PyTuple_Size(out) != run->output_count)
        return raise_status(ow_fail(OW_ERROR_ARGUMENT, "`out` must list the graph's %d outputs",
                                    run->output_count));
    run->outputs = take(&run->arena, run->output_count, sizeof *run->outputs);
    run->output_holders =
        run->outputs ? take(&run->arena, out == Py_None ? 0 : run->output_count, sizeof(holder))
                     : nullptr;
    PyObject *list = run->output_holders ? PyList_New(0) : nullptr;
    for (int32_t k = 0; list && k < run->output_count; k++)
        if (!append_new(list, make_output(run, out, k)))
            Py_CLEAR(list);
    return list;
}

/* Concurrent runs each take a workspace from the pool, which the GIL guards. */
static PyObject *take_workspace(PyObject *pool) {
    const Py_ssize_t last = PyList_Size(pool) - 1;
    ow_workspace *workspace = nullptr;
    if (last < 0)
        return succeeded(ow_workspace_create(&workspace))
                   ? PyCapsule_New(workspace, WORKSPACE, destroy_workspace)
                   : nullptr;
    PyObject *capsule = Py_NewRef(PyList_GetItem(pool, last));
    if (PyList_SetSlice(pool, last, last + 1, nullptr) < 0)
        Py_CLEAR(capsule);
    return capsule;
}

static bool execute(run *run, PyObject *pool) {
    pytorch_context context;
    if (!pytorch_context_open(&context, run->staged ? (ow_device){OW_CPU, 0} : run->device))
        return false;
    /* On a GPU, PyTorch's allocator is the pool. */
    PyObject *workspace = run->device.kind == OW_CPU ? take_workspace(pool) : Py_NewRef(Py_None);
    if (!workspace)
        return false;
    context.context.workspace =
        workspace == Py_None ? nullptr : PyCapsule_GetPointer(workspace, WORKSPACE);
    PyThreadState *thread = PyEval_SaveThread();
    const ow_status status = (run->staged ? ow_plan_run_from_host : ow_plan_run)(
        run->plan, run->feeds, run->feed_count, run->outputs, run->output_count, &context.context);
    PyEval_RestoreThread(thread);
    const bool returned = workspace == Py_None || PyList_Append(pool, workspace) == 0;
    Py_DECREF(workspace);
    return returned && succeeded(status);
}

static PyObject *run_with(run *run, PyObject *state, PyObject *feeds, PyObject *out) {
    PyObject *build = PyTuple_GetItem(state, 0), *names = PyTuple_GetItem(state, 1);
    PyObject *entry =
        read_feeds(run, feeds, names) ? find_entry(run, build, PyTuple_GetItem(state, 2)) : nullptr;
    if (!entry)
        return nullptr;
    run->plan = plan_in(entry);
    PyObject *outputs = make_outputs(run, out, names);
    PyObject *result = outputs && execute(run, PyTuple_GetItem(state, 3))
                           ? PyTuple_Pack(2, outputs, PyTuple_GetItem(entry, 2))
                           : nullptr;
    Py_XDECREF(outputs);
    Py_DECREF(entry);
    return result;
}

/* run(feeds, out, gpu): `gpu` is -1, or where to run operands that are on the host. */
static PyObject *run_graph(PyObject *state, PyObject *const *args, Py_ssize_t count) {
    if (count != 3 || !PyTuple_Check(args[0]) || (args[1] != Py_None && !PyTuple_Check(args[1])) ||
        !PyLong_Check(args[2]))
        return raise_status(
            ow_fail(OW_ERROR_ARGUMENT,
                    "a runner takes a tuple of feeds, a tuple of outputs or None, and a GPU"));
    const int32_t gpu = (int32_t)PyLong_AsLong(args[2]);
    run run = {.device = {gpu < 0 ? OW_CPU : OW_CUDA, gpu < 0 ? 0 : gpu}, .staged = gpu >= 0};
    PyObject *result = run_with(&run, state, args[0], args[1]);
    for (int32_t k = 0; k < run.held; k++)
        holder_release(&run.holders[k]);
    for (int32_t k = 0; k < run.outputs_held; k++)
        holder_release(&run.output_holders[k]);
    ow_arena_release(&run.arena);
    return result;
}

static PyObject *make_runner(PyObject *module, PyObject *arguments) {
    (void)module;
    static PyMethodDef definition = {"run", FASTCALL(run_graph), METH_FASTCALL};
    PyObject *build = nullptr, *names = nullptr;
    if (!PyArg_ParseTuple(arguments, "OO!", &build, &PyTuple_Type, &names))
        return nullptr;
    PyObject *state = Py_BuildValue("(OO[][])", build, names);
    PyObject *runner = state ? PyCFunction_NewEx(&definition, state, nullptr) : nullptr;
    Py_XDECREF(state);
    return runner;
}

PyMethodDef runner_functions[] = {{"make_runner", make_runner, METH_VARARGS}, {nullptr}};
