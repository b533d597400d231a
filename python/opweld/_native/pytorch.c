#include "pytorch.h"

#include "core/memory.h"

#include <dlfcn.h>
#include <stdatomic.h>

static struct {
    PyTypeObject *tensor_type;
    const dl_exchange *exchange;
    PyObject *requires_grad; /* the descriptor */
    descrgetfunc get_requires_grad;
    PyCFunction is_neg;                                  /* a method that takes no arguments */
    int32_t (*is_neg_in_c)(void *handle, bool *negated); /* or nullptr */
    PyObject *increment_version, *is_grad_enabled, *empty_strided;
} torch;

static const struct {
    uint8_t code, bits;
} dl_dtypes[OW_DTYPE_COUNT] = {
    [OW_F16] = {DL_FLOAT, 16}, [OW_BF16] = {DL_BFLOAT, 16},  [OW_F32] = {DL_FLOAT, 32},
    [OW_F64] = {DL_FLOAT, 64}, [OW_I8] = {DL_INT, 8},        [OW_U8] = {DL_UINT, 8},
    [OW_I16] = {DL_INT, 16},   [OW_I32] = {DL_INT, 32},      [OW_I64] = {DL_INT, 64},
    [OW_BOOL] = {DL_BOOL, 8},  [OW_NUMBER] = {DL_FLOAT, 64},
};

bool pytorch_is_tensor(PyObject *object) {
    return torch.tensor_type && PyObject_TypeCheck(object, torch.tensor_type);
}

/* What PyTorch's C interface calls a handle: the at::Tensor that follows the object's header. */
static void **handle_of(PyObject *tensor) {
    return (void **)(tensor + 1);
}

/* The method `is_neg` gives up the GIL and takes it again, which is a quarter of a small call. From
 * 2.16 on there is a C function. `_cdata` shows whether the handle is where it is expected. */
static bool find_is_neg_in_c(PyObject *tensor) {
    PyObject *cdata = PyObject_GetAttrString(tensor, "_cdata");
    const void *expected = cdata ? PyLong_AsVoidPtr(cdata) : nullptr;
    Py_XDECREF(cdata);
    void *library = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
    if (library && expected && *handle_of(tensor) == expected)
        *(void **)&torch.is_neg_in_c = dlsym(library, "torch_is_neg");
    return !PyErr_Occurred();
}

bool pytorch_connect(PyObject *object) {
    if (torch.tensor_type)
        return pytorch_is_tensor(object);
    /* Never released: it holds all that is borrowed from it. */
    PyObject *parts = call_python("opweld._arrays", "pytorch_parts", "(O)", object);
    if (!parts || parts == Py_None) {
        Py_XDECREF(parts);
        return false;
    }
    PyObject *type = nullptr, *capsule = nullptr, *is_neg = nullptr;
    if (!PyArg_ParseTuple(parts, "OOOOOOO", &type, &capsule, &torch.requires_grad, &is_neg,
                          &torch.increment_version, &torch.is_grad_enabled, &torch.empty_strided))
        return false;
    torch.exchange = PyCapsule_GetPointer(capsule, "dlpack_exchange_api");
    if (!torch.exchange)
        return false;
    torch.get_requires_grad =
        (descrgetfunc)PyType_GetSlot(Py_TYPE(torch.requires_grad), Py_tp_descr_get);
    if (torch.exchange->header.version.major != DL_MAJOR_VERSION || !torch.get_requires_grad ||
        PyCFunction_GetFlags(is_neg) != METH_NOARGS)
        return refused(
            ow_fail(OW_ERROR_UNSUPPORTED,
                    "this version of PyTorch has an interface that opweld does not know"));
    torch.is_neg = PyCFunction_GetFunction(is_neg);
    if (!find_is_neg_in_c(PyCFunction_GetSelf(is_neg)))
        return false;
    torch.tensor_type = (PyTypeObject *)type;
    return true;
}

static bool refuse_tensor(PyObject *object) {
    PyErr_Clear();
    Py_XDECREF(call_python("opweld._arrays", "refuse_tensor", "(O)", object));
    return false;
}

bool pytorch_view(PyObject *object, ow_tensor *tensor) {
    dl_tensor view;
    if (torch.exchange->dltensor_from_py_object_no_sync(object, &view) != 0)
        return refuse_tensor(object);
    ow_dtype dtype = OW_F16;
    while (dtype < OW_NUMBER &&
           (dl_dtypes[dtype].code != view.dtype.code || dl_dtypes[dtype].bits != view.dtype.bits))
        dtype++;
    const int32_t place = view.device.device_type;
    if (dtype == OW_NUMBER || (place != DL_CPU && place != DL_CUDA && place != DL_CUDA_HOST))
        return refuse_tensor(object);
    tensor->data = view.data ? (char *)view.data + view.byte_offset : nullptr;
    tensor->dtype = dtype;
    tensor->device =
        place == DL_CUDA ? (ow_device){OW_CUDA, view.device.device_id} : (ow_device){OW_CPU, 0};
    tensor->shape.rank = view.ndim;
    for (int32_t d = 0; d < view.ndim && d < OW_MAX_RANK; d++) {
        tensor->shape.dims[d] = view.shape[d];
        tensor->strides[d] = view.strides[d];
    }
    return true;
}

/* 1, 0, or -1 with an exception. It gives up the reference. */
static int truth_of(PyObject *answer) {
    const int truth = answer ? answer == Py_True : -1;
    Py_XDECREF(answer);
    return truth;
}

int pytorch_is_negated(PyObject *object) {
    bool negated = false;
    if (torch.is_neg_in_c && torch.is_neg_in_c(handle_of(object), &negated) == 0)
        return negated;
    return truth_of(torch.is_neg(object, nullptr));
}

bool pytorch_read(PyObject *object, ow_tensor *tensor, holder *holder) {
    int needs_grad = truth_of(torch.get_requires_grad(torch.requires_grad, object, nullptr));
    if (needs_grad > 0)
        needs_grad = truth_of(PyObject_CallNoArgs(torch.is_grad_enabled));
    if (needs_grad > 0)
        raise_status(
            ow_fail(OW_ERROR_ARGUMENT,
                    "it requires grad, and this call would drop its gradient; use the "
                    "functions in opweld.torch, or torch.no_grad() if no gradient is wanted"));
    const int negated = needs_grad ? -1 : pytorch_is_negated(object);
    if (negated > 0)
        object = holder->converted = PyObject_CallMethod(object, "resolve_neg", nullptr);
    holder->writable = true;
    holder->is_copy = negated != 0;
    return negated >= 0 && object && pytorch_view(object, tensor);
}

bool pytorch_note_writes(PyObject *tensors) {
    PyObject *done = PyObject_CallFunctionObjArgs(torch.increment_version, tensors, nullptr);
    Py_XDECREF(done);
    return done != nullptr;
}

bool pytorch_note_write(PyObject *object) {
    PyObject *tensors = PyTuple_Pack(1, object);
    const bool noted = tensors && pytorch_note_writes(tensors);
    Py_XDECREF(tensors);
    return noted;
}

typedef struct small_block {
    dl_managed managed;
    size_t size;
} small_block;

/* The latest block freed, on any thread. A loop usually wants one of that size next. */
static small_block *_Atomic spare_block;

static void free_small(dl_managed *managed) {
    free(atomic_exchange(&spare_block, (small_block *)managed));
}

/* PyTorch's own allocation costs more than a whole call on a small tensor. */
static PyObject *make_small(ow_tensor *tensor, size_t size) {
    small_block *block = atomic_exchange(&spare_block, nullptr);
    if (!block || block->size != size) {
        free(block);
        block = malloc(sizeof *block + OW_CACHE_LINE + size);
    }
    if (!block)
        return PyErr_NoMemory();
    block->size = size;
    dl_managed *managed = &block->managed;
    char *data = (char *)(block + 1);
    tensor->data = data + -(uintptr_t)data % OW_CACHE_LINE;
    *managed = (dl_managed){
        .version = {DL_MAJOR_VERSION},
        .deleter = free_small,
        .dl_tensor = {.data = tensor->data,
                      .device = {DL_CPU},
                      .ndim = tensor->shape.rank,
                      .dtype = {dl_dtypes[tensor->dtype].code, dl_dtypes[tensor->dtype].bits, 1},
                      .shape = tensor->shape.dims,
                      .strides = tensor->strides},
    };
    void *object = nullptr;
    return torch.exchange->managed_tensor_to_py_object_no_sync(managed, &object) == 0 ? object
                                                                                      : nullptr;
}

PyObject *pytorch_make(ow_tensor *tensor) {
    enum { SMALL = 64 << 10 };
    const size_t size = (size_t)ow_byte_count(tensor);
    if (tensor->device.kind == OW_CPU && size > 0 && size <= SMALL)
        return make_small(tensor, size);
    ow_shape strides = {tensor->shape.rank};
    memcpy(strides.dims, tensor->strides, (size_t)strides.rank * sizeof *strides.dims);
    PyObject *object = PyObject_CallFunction(
        torch.empty_strided, "NNsi", shape_to_python(&tensor->shape), shape_to_python(&strides),
        ow_dtype_name(ow_storage_dtype(tensor->dtype)),
        tensor->device.kind == OW_CPU ? -1 : tensor->device.index);
    ow_tensor made;
    if (!object || !pytorch_view(object, &made)) {
        Py_XDECREF(object);
        return nullptr;
    }
    tensor->data = made.data;
    if (tensor->device.kind == OW_CPU)
        ow_advise_huge_pages(made.data, size);
    return object;
}

static void keep_error(void *unused, const char *kind, const char *message) {
    (void)unused, (void)kind;
    ow_fail(OW_ERROR_MEMORY, "%s", message);
}

/* Neither of these needs the GIL. */
static void *borrow(void *user, size_t size, ow_device device, void *stream) {
    (void)stream; /* the current one, which is also the allocator's */
    pytorch_context *context = user;
    int64_t extent = (int64_t)size, stride = 1;
    dl_tensor bytes = {.device = {DL_CUDA, device.index},
                       .ndim = 1,
                       .dtype = {DL_UINT, 8, 1},
                       .shape = &extent,
                       .strides = &stride};
    for (int32_t k = 0; k < OW_LENGTH(context->lent); k++)
        if (!context->lent[k])
            return torch.exchange->managed_tensor_allocator(&bytes, &context->lent[k], nullptr,
                                                            keep_error) == 0
                       ? context->lent[k]->dl_tensor.data
                       : nullptr;
    return nullptr;
}

static void give_back(void *user, void *memory, ow_device device, void *stream) {
    (void)device, (void)stream;
    pytorch_context *context = user;
    for (int32_t k = 0; k < OW_LENGTH(context->lent); k++) {
        dl_managed *lent = context->lent[k];
        if (lent && lent->dl_tensor.data == memory) {
            context->lent[k] = nullptr;
            lent->deleter(lent);
        }
    }
}

bool pytorch_context_open(pytorch_context *context, ow_device device) {
    context->context = (ow_context){};
    if (device.kind == OW_CPU)
        return true;
    *context = (pytorch_context){.context.allocator = &context->allocator,
                                 .allocator = {borrow, give_back, context}};
    return torch.exchange->current_work_stream(DL_CUDA, device.index, &context->context.stream) ==
           0;
}
