/* Turns a device and a caller's context into a queue on the right back end. */
#ifndef OW_RUN_QUEUE_H
#define OW_RUN_QUEUE_H

#include "program/backend.h"

/* `spare` serves if the context has no workspace. After a success, end with ow_queue_close. */
ow_status ow_queue_open(ow_queue *queue, ow_device device, const ow_context *context,
                        ow_workspace *spare);
/* Gives `status` back. */
ow_status ow_queue_close(ow_workspace *spare, ow_status status);

static inline ow_status ow_queue_run(const ow_queue *queue, const ow_program *program,
                                     const void *code, const ow_shape *domain, uint32_t axes,
                                     const ow_tensor *const *operands) {
    ow_layout layout;
    ow_layout_make(&layout, program, domain, axes, operands);
    return queue->backend->run(queue, program, code, &layout);
}

/* Makes `queue->workspace->host` hold `size` bytes. */
ow_status ow_queue_reserve_host(const ow_queue *queue, size_t size);

/* Copies between tensors of one dtype. `from` broadcasts. */
ow_status ow_queue_copy(const ow_queue *queue, const ow_tensor *to, const ow_tensor *from);

#endif
