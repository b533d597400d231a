#include "support.h"

PyMODINIT_FUNC PyInit__core(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "opweld._core", .m_size = -1};
    PyMethodDef *const lists[] = {registry_functions, call_functions, graph_functions,
                                  runner_functions, lamb_functions};
    PyObject *module = PyModule_Create(&definition);
    for (int32_t k = 0; module && k < OW_LENGTH(lists); k++)
        if (PyModule_AddFunctions(module, lists[k]) < 0)
            Py_CLEAR(module);
    return module;
}
