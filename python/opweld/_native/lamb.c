/* The binding of ow_lamb_step. Tensors are walked here, because Python would take longer over it
 * than a GPU takes over the step. */
#include "pytorch.h"

#include "core/dtype.h"

/* What an optimizer keeps from step to step, so as not to pay for fresh memory. */
typedef struct scratch {
    ow_workspace *workspace;
    ow_lamb_parameter *parameters;
    Py_ssize_t capacity;
    bool busy;
} scratch;

/* A number, or a tensor that the device reads for itself. It must not move. */
typedef struct scalar {
    ow_tensor tensor;
    double number;
} scalar;

typedef struct step {
    scratch *scratch;
    ow_lamb lamb;
    ow_lamb_group *groups;
    scalar *rates, grad_scale, found_inf;
    Py_ssize_t capacity; /* the number of parameters that the results have room for */
    PyObject *weights;   /* a list */
    PyObject *held;      /* a list that keeps the other tensors alive while the GIL is released */
} step;

enum { WEIGHT, GRADIENT, EXP_AVG, EXP_AVG_SQ, MASTER, TENSOR_COUNT };

/* Fetched by the first lamb_scratch. */
static PyObject *names[TENSOR_COUNT], *tensor_type, *parameter_type;

static bool fetch_names(void) {
    static const char *const texts[TENSOR_COUNT] = {"", "grad", "exp_avg", "exp_avg_sq",
                                                    "master_weight"};
    for (int32_t k = 0; k < TENSOR_COUNT; k++) {
        names[k] = PyUnicode_InternFromString(texts[k]);
        if (!names[k])
            return false;
    }
    tensor_type = import_name("torch", "Tensor");
    parameter_type = tensor_type ? import_name("torch.nn", "Parameter") : nullptr;
    return parameter_type != nullptr;
}

static bool is_plain(PyObject *object) {
    return object && ((PyObject *)Py_TYPE(object) == tensor_type ||
                      (PyObject *)Py_TYPE(object) == parameter_type);
}

static bool refuse(const char *reason) {
    if (!PyErr_Occurred())
        raise_status(ow_fail(OW_ERROR_ARGUMENT, "LAMB: %s", reason));
    return false;
}

static bool refuse_arguments(void) {
    return refuse("its buffers do not fit its parameters");
}

static bool view(PyObject *object, ow_tensor *tensor) {
    return pytorch_is_tensor(object) ? pytorch_view(object, tensor) : refuse_arguments();
}

/* Sets `found` to nullptr for None. */
static bool read_scalar(PyObject *object, ow_device device, scalar *scalar,
                        const ow_tensor **found) {
    *found = object == Py_None ? nullptr : &scalar->tensor;
    if (!*found)
        return true;
    if (device.kind != OW_CPU && is_plain(object)) {
        if (!pytorch_view(object, &scalar->tensor))
            return false;
        if (ow_same_device(scalar->tensor.device, device))
            return true;
    }
    scalar->number = PyFloat_AsDouble(object);
    scalar->tensor = ow_number(&scalar->number);
    return !PyErr_Occurred();
}

/* `settings` is in the order of opweld.torch._settings.for_kernel. */
static bool read_group(PyObject *settings, ow_device device, ow_lamb_group *group, scalar *rate) {
    PyObject *lr = nullptr;
    int bias = 0, averaging = 0, clip = 0, adapt = 0, decoupled = 0, corrected = 0, maximize = 0;
    if (!PyArg_ParseTuple(settings, "O(dd)dddppppppp", &lr, &group->beta1, &group->beta2,
                          &group->eps, &group->weight_decay, &group->reference_lr, &bias,
                          &averaging, &clip, &adapt, &decoupled, &corrected, &maximize) ||
        !read_scalar(lr, device, rate, &group->lr_tensor))
        return false;
    if (!group->lr_tensor || rate->tensor.dtype == OW_NUMBER) { /* so that its range is checked */
        group->lr = group->lr_tensor ? rate->number : NAN;
        group->lr_tensor = nullptr;
    }
    group->reference_lr = corrected ? group->reference_lr : 0;
    group->bias_correction = bias;
    group->grad_averaging = averaging;
    group->trust_clip = clip;
    group->always_adapt = adapt;
    group->decoupled_decay = decoupled;
    group->maximize = maximize;
    return true;
}

static bool view_doubles(PyObject *object, ow_tensor *tensor, int64_t least) {
    return view(object, tensor) && ((tensor->dtype == OW_F64 && ow_is_row_major(tensor) &&
                                     ow_count(&tensor->shape) >= least) ||
                                    refuse_arguments());
}

/* The layout is that of opweld.torch._results.Results. */
static bool read_results(step *step, PyObject *object) {
    ow_tensor results = {};
    if (!view_doubles(object, &results, 1))
        return false;
    if (!ow_same_device(results.device, step->lamb.device))
        return refuse_arguments();
    double *values = results.data;
    step->capacity = (ow_count(&results.shape) - 1) / 4;
    step->lamb.total_gradient_squares = values;
    step->lamb.gradient_squares = values + 1;
    step->lamb.norms = (ow_lamb_norms *)(values + 1 + step->capacity);
    step->lamb.trust_ratios = values + 1 + 3 * step->capacity;

    scratch *scratch = step->scratch;
    if (scratch->capacity < step->capacity) {
        PyMem_Free(scratch->parameters);
        scratch->parameters = PyMem_Calloc((size_t)step->capacity, sizeof *scratch->parameters);
        scratch->capacity = scratch->parameters ? step->capacity : 0;
    }
    step->lamb.parameters = scratch->parameters;
    return scratch->capacity >= step->capacity || PyErr_NoMemory();
}

/* Call finish afterwards, even on failure. `job` is an opweld.torch._settings.Job. */
static bool begin(step *step, PyObject *capsule, PyObject *job, PyObject *progress,
                  PyObject *results) {
    scratch *scratch = PyCapsule_GetPointer(capsule, "opweld.lamb");
    if (!scratch)
        return false;
    if (scratch->busy)
        return refuse("another thread is taking a step");
    step->scratch = scratch;
    scratch->busy = true;
    ow_lamb *lamb = &step->lamb;
    PyObject *settings = nullptr, *grad_scale = nullptr, *found_inf = nullptr;
    if (!PyArg_ParseTuple(job, "O!dOO", &PyTuple_Type, &settings, &lamb->max_grad_norm, &grad_scale,
                          &found_inf))
        return false;
    if (!pytorch_connect(progress))
        return refuse_arguments();
    lamb->group_count = (int32_t)PyTuple_Size(settings);
    ow_tensor counts = {};
    if (!view_doubles(progress, &counts, (int64_t)lamb->group_count * 3))
        return false;
    lamb->device = counts.device;
    lamb->groups = step->groups = PyMem_Calloc((size_t)lamb->group_count, sizeof *step->groups);
    step->rates = PyMem_Calloc((size_t)lamb->group_count, sizeof *step->rates);
    step->weights = PyList_New(0);
    step->held = PyList_New(0);
    if (!step->groups || !step->rates || !step->weights || !step->held)
        return PyErr_NoMemory() != nullptr;
    for (int32_t g = 0; g < lamb->group_count; g++) {
        step->groups[g].progress = (ow_lamb_progress *)counts.data + g;
        if (!read_group(PyTuple_GetItem(settings, g), lamb->device, &step->groups[g],
                        &step->rates[g]))
            return false;
    }
    return read_scalar(grad_scale, lamb->device, &step->grad_scale, &lamb->grad_scale) &&
           read_scalar(found_inf, lamb->device, &step->found_inf, &lamb->found_inf) &&
           read_results(step, results);
}

static void finish(step *step) {
    if (step->scratch)
        step->scratch->busy = false;
    PyMem_Free(step->groups);
    PyMem_Free(step->rates);
    Py_XDECREF(step->weights);
    Py_XDECREF(step->held);
}

/* A tensor that is missing is nullptr. */
static bool add_parameter(step *step, PyObject *const objects[TENSOR_COUNT], int32_t group) {
    if (step->lamb.parameter_count >= step->capacity)
        return refuse_arguments();
    ow_lamb_parameter *added = &step->scratch->parameters[step->lamb.parameter_count++];
    ow_tensor *const tensors[TENSOR_COUNT] = {&added->weight, &added->gradient, &added->exp_avg,
                                              &added->exp_avg_sq, &added->master};
    added->group = group;
    for (int32_t k = 0; k < MASTER || (k == MASTER && ow_is_16_bit_float(added->weight.dtype)); k++)
        if (!(objects[k] ? view(objects[k], tensors[k]) : refuse_arguments()) ||
            PyList_Append(k == WEIGHT ? step->weights : step->held, objects[k]) < 0)
            return false;
    return true;
}

/* On failure `status` is the library's, or OW_OK if Python has an exception of its own. */
static bool run(step *step, ow_lamb_phases phases, ow_status *status) {
    pytorch_context context;
    if (!pytorch_context_open(&context, step->lamb.device))
        return false;
    if (step->lamb.device.kind == OW_CPU)
        context.context.workspace = step->scratch->workspace;
    PyThreadState *thread = PyEval_SaveThread();
    *status = ow_lamb_step(&step->lamb, phases, &context.context);
    PyEval_RestoreThread(thread);
    return succeeded(*status) && (phases < OW_LAMB_APPLY || pytorch_note_writes(step->weights));
}

/* Hashing a tensor runs Python code. States are mostly in the order of their parameters, so try
 * the one at `cursor` first. The result is borrowed. */
static PyObject *find_state(PyObject *states, PyObject *weight, Py_ssize_t *cursor) {
    PyObject *key = nullptr, *state = nullptr;
    Py_ssize_t next = *cursor;
    if (!PyDict_Next(states, &next, &key, &state) || key != weight)
        return PyDict_GetItemWithError(states, weight);
    *cursor = next;
    return state;
}

static bool gather_one(step *step, PyObject *weight, int32_t group, PyObject *states,
                       Py_ssize_t *cursor) {
    PyObject *objects[TENSOR_COUNT] = {weight};
    if (!is_plain(weight))
        return false;
    objects[GRADIENT] = PyObject_GetAttr(weight, names[GRADIENT]);
    if (!append_new(step->held, objects[GRADIENT]))
        return false;
    PyObject *state = find_state(states, weight, cursor);
    if (objects[GRADIENT] == Py_None)
        return !PyErr_Occurred();
    if (!state || !PyDict_Check(state) || !is_plain(objects[GRADIENT]) ||
        pytorch_is_negated(weight) || pytorch_is_negated(objects[GRADIENT]))
        return false;
    for (int32_t k = EXP_AVG; k < TENSOR_COUNT; k++)
        objects[k] = PyDict_GetItem(state, names[k]);
    return add_parameter(step, objects, group);
}

/* False, with or without an exception, if any parameter needs Python's attention. */
static bool gather(step *step, PyObject *lists, PyObject *states) {
    Py_ssize_t cursor = 0;
    for (int32_t g = 0; g < step->lamb.group_count; g++) {
        PyObject *list = PyList_GetItem(lists, g);
        if (!list || !PyList_Check(list))
            return false;
        for (Py_ssize_t k = 0; k < PyList_Size(list); k++)
            if (!gather_one(step, PyList_GetItem(list, k), g, states, &cursor))
                return false;
    }
    return true;
}

/* The usual step. It gives the parameters that had gradients; or None, having changed nothing, if
 * they are not all plain tensors on one device with state that fits. */
static PyObject *lamb_step(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = nullptr, *job = nullptr, *progress = nullptr, *results = nullptr,
             *lists = nullptr, *states = nullptr, *stepped = nullptr;
    step step = {};
    ow_status status = OW_OK;
    if (PyArg_ParseTuple(arguments, "OO!OOO!O!", &capsule, &PyTuple_Type, &job, &progress, &results,
                         &PyList_Type, &lists, &PyDict_Type, &states) &&
        begin(&step, capsule, job, progress, results)) {
        const bool gathered = gather(&step, lists, states);
        if (gathered && run(&step, OW_LAMB_ALL, &status)) {
            stepped = Py_NewRef(step.weights);
        } else if (gathered ? status == OW_ERROR_ARGUMENT || status == OW_ERROR_DTYPE ||
                                  status == OW_ERROR_SHAPE
                            : !PyErr_Occurred() || PyErr_ExceptionMatches(PyExc_Exception)) {
            PyErr_Clear();
            stepped = Py_NewRef(Py_None);
        }
    }
    finish(&step);
    return stepped;
}

/* Some phases of a step, over a list of opweld.torch._phases.Row. */
static PyObject *lamb_phases(PyObject *module, PyObject *arguments) {
    (void)module;
    PyObject *capsule = nullptr, *job = nullptr, *progress = nullptr, *results = nullptr,
             *rows = nullptr;
    int phases = 0;
    step step = {};
    ow_status status = OW_OK;
    bool fine = PyArg_ParseTuple(arguments, "OO!OOO!i", &capsule, &PyTuple_Type, &job, &progress,
                                 &results, &PyList_Type, &rows, &phases) &&
                begin(&step, capsule, job, progress, results);
    for (Py_ssize_t k = 0; fine && k < PyList_Size(rows); k++) {
        PyObject *objects[TENSOR_COUNT] = {nullptr};
        int group = 0;
        fine = PyArg_ParseTuple(PyList_GetItem(rows, k), "iOOOO|O", &group, &objects[WEIGHT],
                                &objects[GRADIENT], &objects[EXP_AVG], &objects[EXP_AVG_SQ],
                                &objects[MASTER]) &&
               add_parameter(&step, objects, group);
    }
    fine = fine && run(&step, (ow_lamb_phases)phases, &status);
    finish(&step);
    return fine ? Py_NewRef(Py_None) : nullptr;
}

static void free_scratch(PyObject *capsule) {
    scratch *scratch = PyCapsule_GetPointer(capsule, "opweld.lamb");
    ow_workspace_destroy(scratch->workspace);
    PyMem_Free(scratch->parameters);
    PyMem_Free(scratch);
}

static PyObject *lamb_scratch(PyObject *module, PyObject *unused) {
    (void)module, (void)unused;
    if (!parameter_type && !fetch_names())
        return nullptr;
    scratch *made = PyMem_Calloc(1, sizeof *made);
    if (!made)
        return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(made, "opweld.lamb", free_scratch);
    if (!capsule)
        PyMem_Free(made);
    else if (!succeeded(ow_workspace_create(&made->workspace)))
        Py_CLEAR(capsule);
    return capsule;
}

PyMethodDef lamb_functions[] = {{"lamb_scratch", lamb_scratch, METH_NOARGS},
                                {"lamb_step", lamb_step, METH_VARARGS},
                                {"lamb_phases", lamb_phases, METH_VARARGS},
                                {nullptr}};
