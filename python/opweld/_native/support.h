/* Errors, and the way back into the Python package. A `bool` result here is false, and a pointer
 * nullptr, when an exception is set. */
#ifndef OW_NATIVE_SUPPORT_H
#define OW_NATIVE_SUPPORT_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "core/tensor.h"

#include <opweld/opweld.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Raises the library's message as the exception that suits `status`, and gives nullptr. */
PyObject *raise_status(ow_status status);

static inline bool refused(ow_status status) {
    raise_status(status);
    return false;
}

static inline bool succeeded(ow_status status) {
    return status == OW_OK || refused(status);
}

PyObject *decode_message(const char *text);

/* Names where a pending opweld exception arose. */
void locate_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A new reference to `name` in the module, which is imported on first use. */
PyObject *import_name(const char *module, const char *name);

/* Calls that function. `format` is for Py_BuildValue, and makes a tuple. */
PyObject *call_python(const char *module, const char *name, const char *format, ...);

/* Appends `item` and gives up the reference to it, which may be nullptr. */
bool append_new(PyObject *list, PyObject *item);

#define FASTCALL(function) (PyCFunction)(void (*)(void))(function)

/* Each file lists its own functions, for module.c. */
extern PyMethodDef registry_functions[], call_functions[], graph_functions[], runner_functions[],
    lamb_functions[];

#endif
