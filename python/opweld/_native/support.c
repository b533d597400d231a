#include "support.h"

PyObject *decode_message(const char *text) {
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text),
                                "replace"); /* it may be cut short */
}

PyObject *raise_status(ow_status status) {
    PyObject *error = call_python("opweld._errors", "from_status", "(iN)", (int)status,
                                  decode_message(ow_last_error()));
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return nullptr;
}

void locate_error(const char *format, ...) {
    ow_text place;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(place.text, sizeof place.text, format, arguments);
    va_end(arguments);
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    Py_XDECREF(call_python("opweld._errors", "locate", "(ON)", error, decode_message(place.text)));
    PyErr_Restore(type, error, traceback);
}

PyObject *import_name(const char *module, const char *name) {
    PyObject *imported = PyImport_ImportModule(module);
    PyObject *found = imported ? PyObject_GetAttrString(imported, name) : nullptr;
    Py_XDECREF(imported);
    return found;
}

PyObject *call_python(const char *module, const char *name, const char *format, ...) {
    va_list values;
    va_start(values, format);
    PyObject *arguments = Py_VaBuildValue(format, values);
    va_end(values);
    PyObject *function = arguments ? import_name(module, name) : nullptr;
    PyObject *result = function ? PyObject_CallObject(function, arguments) : nullptr;
    Py_XDECREF(function);
    Py_XDECREF(arguments);
    return result;
}

bool append_new(PyObject *list, PyObject *item) {
    const bool appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return appended;
}
