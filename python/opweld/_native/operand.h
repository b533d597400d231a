/* Arrays, tensors and numbers as operands, without copies. */
#ifndef OW_NATIVE_OPERAND_H
#define OW_NATIVE_OPERAND_H

#include "support.h"

typedef enum operand_kind { A_NUMBER, AN_ARRAY, A_TENSOR, A_TRACER } operand_kind;

/* Keeps an operand's memory alive. It must not move, since a number lives in it. */
typedef struct holder {
    PyObject *object; /* as given, and borrowed */
    PyObject *converted;
    operand_kind kind;
    bool writable, is_copy, has_view;
    double number;
    Py_buffer view;
} holder;

static inline void holder_clear(holder *holder) {
    holder->object = holder->converted = nullptr;
    holder->kind = A_NUMBER;
    holder->writable = holder->is_copy = holder->has_view = false;
}

/* Call holder_release afterwards, even on failure. A tracer leaves `tensor` unset. */
bool operand_read(PyObject *object, ow_tensor *tensor, holder *holder);
void holder_release(holder *holder);

/* Refuses an operand that cannot be written. For a tensor, it tells autograd of the write. */
bool operand_prepare_write(const holder *holder);

/* Makes an output of the type in `tensor`, and sets its data and strides. It is a PyTorch tensor if
 * any of the operands is one. With `follow_layout`, it is laid out like the first of its shape. */
PyObject *operand_make(ow_tensor *tensor, const ow_tensor *operands, const holder *holders,
                       Py_ssize_t count, bool follow_layout);

/* A type is (dtype name, shape), with -1 and (-2,) for what is unknown. */
bool type_from_python(PyObject *object, ow_tensor *type);
PyObject *type_to_python(const ow_tensor *type);
PyObject *shape_to_python(const ow_shape *shape);

#endif
