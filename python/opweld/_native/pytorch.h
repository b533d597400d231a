/* PyTorch's tensors, streams and memory, through DLPack's C exchange interface. */
#ifndef OW_NATIVE_PYTORCH_H
#define OW_NATIVE_PYTORCH_H

#include "dlpack.h"
#include "operand.h"

/* Always false until pytorch_connect has seen a tensor. */
bool pytorch_is_tensor(PyObject *object);
/* Whether this is a tensor. It never imports PyTorch; false may come with an exception. */
bool pytorch_connect(PyObject *object);

/* Only the memory, with none of the checks of pytorch_read. */
bool pytorch_view(PyObject *object, ow_tensor *tensor);
/* Refuses a tensor whose gradient would be dropped, and resolves a lazily negated one. */
bool pytorch_read(PyObject *object, ow_tensor *tensor, holder *holder);
/* 1 for a lazily negated view, 0 for any other tensor, or -1 with an exception. */
int pytorch_is_negated(PyObject *object);
/* Advance the version counter of one tensor, or of a sequence of them. */
bool pytorch_note_write(PyObject *object);
bool pytorch_note_writes(PyObject *tensors);
/* A tensor with this type, device and strides; sets `data`. */
PyObject *pytorch_make(ow_tensor *tensor);

/* A context on PyTorch's current stream, with scratch from its allocator. It must not move. */
typedef struct pytorch_context {
    ow_context context;
    ow_device_allocator allocator;
    dl_managed *lent[8];
} pytorch_context;

bool pytorch_context_open(pytorch_context *context, ow_device device);

#endif
