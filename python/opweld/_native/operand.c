#include "operand.h"

#include "core/memory.h"
#include "pytorch.h"

static ow_dtype dtype_of_format(const char *format, Py_ssize_t size) {
    format += format[0] == '=' || format[0] == '<' || format[0] == '@';
    switch (format[1] ? 0 : format[0]) {
    case 'e': return OW_F16;
    case 'f': return OW_F32;
    case 'd': return OW_F64;
    case 'b': return OW_I8;
    case 'B': return OW_U8;
    case 'h': return OW_I16;
    case 'i':
    case 'l':
    case 'q': return size == 4 ? OW_I32 : OW_I64;
    case '?': return OW_BOOL;
    default: return OW_UNKNOWN_DTYPE;
    }
}

/* False, with no exception, if the buffer is not one that can be used as it is. */
static bool read_buffer(PyObject *object, ow_dtype known, ow_tensor *tensor, holder *holder) {
    Py_buffer *view = &holder->view;
    if (PyObject_GetBuffer(object, view, known ? PyBUF_STRIDES : PyBUF_RECORDS_RO) < 0) {
        PyErr_Clear();
        return false;
    }
    tensor->data = view->buf;
    tensor->dtype = known ? known : dtype_of_format(view->format, view->itemsize);
    tensor->shape.rank = view->ndim;
    bool usable = tensor->dtype != OW_UNKNOWN_DTYPE;
    const int shift = __builtin_ctzll((uint64_t)view->itemsize | OW_BIT(62));
    for (int d = 0; d < view->ndim && d < OW_MAX_RANK; d++) {
        tensor->shape.dims[d] = view->shape[d];
        tensor->strides[d] = view->strides[d] >> shift;
        usable &= (view->strides[d] & (view->itemsize - 1)) == 0 || view->shape[d] <= 1;
    }
    if (!usable)
        PyBuffer_Release(view);
    holder->has_view = usable;
    holder->writable = usable && !view->readonly;
    return usable;
}

/* What the buffer protocol cannot give goes through Python, which also words the refusals. */
static bool read_other(PyObject *object, ow_tensor *tensor, holder *holder) {
    holder->converted = call_python("opweld._arrays", "adapt", "(O)", object);
    if (holder->converted == Py_None) {
        holder->kind = A_TRACER;
        return true;
    }
    PyObject *array = nullptr;
    int is_bf16 = 0, is_copy = 0;
    if (!holder->converted ||
        !PyArg_ParseTuple(holder->converted, "Opp", &array, &is_bf16, &is_copy))
        return false;
    if (!read_buffer(array, is_bf16 ? OW_BF16 : OW_UNKNOWN_DTYPE, tensor, holder))
        return refused(ow_fail(OW_ERROR_DTYPE, "its memory is not an array of numbers"));
    holder->is_copy = is_copy != 0;
    return true;
}

/* NumPy refuses to give a format for bfloat16, and is slow about it, so ask for the dtype first. */
static ow_dtype known_dtype(PyObject *object);

bool operand_read(PyObject *object, ow_tensor *tensor, holder *holder) {
    holder_clear(holder);
    holder->object = object;
    tensor->device = (ow_device){OW_CPU, 0};
    if (pytorch_is_tensor(object)) {
        holder->kind = A_TENSOR;
        return pytorch_read(object, tensor, holder);
    }
    if (PyLong_Check(object) || PyFloat_Check(object)) {
        holder->number = PyFloat_AsDouble(object);
        tensor->data = &holder->number;
        tensor->dtype = OW_NUMBER;
        tensor->shape.rank = 0;
        return holder->number != -1 || !PyErr_Occurred();
    }
    holder->kind = AN_ARRAY;
    if (PyObject_CheckBuffer(object) && read_buffer(object, known_dtype(object), tensor, holder))
        return true;
    if (!pytorch_connect(object))
        return !PyErr_Occurred() && read_other(object, tensor, holder);
    holder->kind = A_TENSOR;
    return pytorch_read(object, tensor, holder);
}

void holder_release(holder *holder) {
    if (holder->has_view)
        PyBuffer_Release(&holder->view);
    Py_XDECREF(holder->converted);
}

bool operand_prepare_write(const holder *holder) {
    if (!holder->writable || holder->is_copy)
        return refused(ow_fail(OW_ERROR_ARGUMENT,
                               "it is written to, so it must be a writable array or tensor "
                               "in native byte order, and not a number, a list or a negated view"));
    return holder->kind != A_TENSOR || pytorch_note_write(holder->object);
}

/* NumPy's objects, fetched on first use. */
static struct {
    PyObject *empty, *array_type, *dtype_name, *dtypes[OW_DTYPE_COUNT];
} numpy;

static PyObject *numpy_dtype(ow_dtype dtype) {
    if (!numpy.empty) {
        numpy.array_type = import_name("numpy", "ndarray");
        numpy.dtype_name = numpy.array_type ? PyUnicode_InternFromString("dtype") : nullptr;
        numpy.empty = numpy.dtype_name ? import_name("numpy", "empty") : nullptr;
    }
    if (numpy.empty && !numpy.dtypes[dtype])
        numpy.dtypes[dtype] =
            call_python("opweld._arrays", "numpy_dtype", "(s)", ow_dtype_name(dtype));
    return numpy.dtypes[dtype];
}

static ow_dtype known_dtype(PyObject *object) {
    if (!numpy.dtypes[OW_BF16] || (PyObject *)Py_TYPE(object) != numpy.array_type)
        return OW_UNKNOWN_DTYPE;
    PyObject *dtype = PyObject_GetAttr(object, numpy.dtype_name);
    const bool is_bf16 = dtype == numpy.dtypes[OW_BF16];
    Py_XDECREF(dtype);
    return is_bf16 ? OW_BF16 : OW_UNKNOWN_DTYPE;
}

static PyObject *make_array(ow_tensor *tensor, const holder *model) {
    const ow_dtype dtype = ow_storage_dtype(tensor->dtype);
    PyObject *array = nullptr, *shape = nullptr, *described = numpy_dtype(dtype);
    if (described && model)
        array = call_python("opweld._arrays", "empty_like", "(OO)", model->object, described);
    else if (described)
        shape = shape_to_python(&tensor->shape);
    if (shape)
        array = PyObject_CallFunctionObjArgs(numpy.empty, shape, described, nullptr);
    Py_XDECREF(shape);
    Py_buffer view;
    if (!array || PyObject_GetBuffer(array, &view, PyBUF_STRIDES | PyBUF_WRITABLE) < 0) {
        Py_XDECREF(array);
        return nullptr;
    }
    tensor->data = view.buf;
    for (int d = 0; model && d < view.ndim; d++)
        tensor->strides[d] = view.strides[d] / view.itemsize;
    PyBuffer_Release(&view);
    return array;
}

PyObject *operand_make(ow_tensor *tensor, const ow_tensor *operands, const holder *holders,
                       Py_ssize_t count, bool follow_layout) {
    bool pytorch = false;
    Py_ssize_t model = -1;
    for (Py_ssize_t k = count - 1; k >= 0; k--) {
        pytorch |= holders[k].kind == A_TENSOR;
        if (follow_layout && tensor->shape.rank > 1 &&
            ow_shape_equal(&operands[k].shape, &tensor->shape))
            model = k;
    }
    if (model >= 0 && (ow_is_row_major(&operands[model]) || !ow_is_dense(&operands[model])))
        model = -1;
    if (!pytorch)
        return make_array(tensor, model >= 0 ? &holders[model] : nullptr);
    for (int32_t d = 0; model >= 0 && d < tensor->shape.rank; d++)
        tensor->strides[d] = ow_abs(operands[model].strides[d]);
    return pytorch_make(tensor);
}

bool type_from_python(PyObject *object, ow_tensor *type) {
    const char *name = nullptr;
    PyObject *shape = nullptr;
    if (!PyArg_ParseTuple(object, "sO!", &name, &PyTuple_Type, &shape))
        return false;
    ow_dtype dtype = OW_UNKNOWN_DTYPE;
    while (dtype < OW_DTYPE_COUNT && strcmp(ow_dtype_name(dtype), name) != 0)
        dtype++;
    if (dtype == OW_DTYPE_COUNT)
        return refused(ow_fail(OW_ERROR_DTYPE, "'%.100s' is not one of %s", name,
                               ow_dtypes_text(OW_ANY_TENSOR).text));
    int64_t dims[OW_MAX_RANK];
    const int32_t rank = (int32_t)ow_min(PyTuple_Size(shape), INT32_MAX);
    for (int32_t d = 0; d < rank && d < OW_MAX_RANK; d++) {
        int overflow = 0;
        dims[d] = PyLong_AsLongLongAndOverflow(PyTuple_GetItem(shape, d), &overflow);
        if (PyErr_Occurred())
            return false;
        dims[d] = overflow ? INT64_MAX : dims[d];
    }
    *type = ow_tensor_make(nullptr, dtype,
                           rank == 1 && dims[0] == OW_UNKNOWN_RANK ? OW_UNKNOWN_RANK : rank, dims);
    return true;
}

PyObject *shape_to_python(const ow_shape *shape) {
    if (shape->rank == OW_UNKNOWN_RANK)
        return Py_BuildValue("(i)", OW_UNKNOWN_RANK);
    PyObject *tuple = PyTuple_New(shape->rank);
    for (int32_t d = 0; tuple && d < shape->rank; d++) {
        PyObject *extent = PyLong_FromLongLong(shape->dims[d]);
        if (!extent || PyTuple_SetItem(tuple, d, extent) < 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyObject *type_to_python(const ow_tensor *type) {
    return Py_BuildValue("(sN)", ow_dtype_name(type->dtype), shape_to_python(&type->shape));
}
