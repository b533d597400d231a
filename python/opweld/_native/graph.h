#ifndef OW_NATIVE_GRAPH_H
#define OW_NATIVE_GRAPH_H

#include "attrs.h"

/* `recipe` is (graph, feed edges, fetched edges or None, unfused). The request has the rest. */
ow_plan *plan_from_python(PyObject *recipe, ow_plan_request request);

#endif
