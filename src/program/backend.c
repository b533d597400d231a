#include "program/backend.h"

ow_status ow_refuse_label(const ow_multilabel_job *job, int64_t row, int64_t label) {
    return ow_fail(OW_ERROR_VALUE,
                   "input 'target' has the label %" PRId64 " in row %" PRId64
                   "; labels must be from 0 to %" PRId64 ", and -1 ends them",
                   label, row, job->classes - 1);
}

ow_status ow_buffer_reserve(ow_buffer *buffer, const ow_queue *queue, size_t size) {
    const bool in_reach =
        ow_same_device(buffer->device, queue->device) && buffer->stream == queue->stream;
    if (size == 0 || (size <= buffer->size && in_reach))
        return OW_OK;
    ow_buffer_release(buffer);
    ow_buffer grown = {nullptr,
                       size,
                       queue->backend,
                       queue->device,
                       queue->stream,
                       queue->allocator,
                       queue->for_any_stream};
    OW_TRY(queue->backend->allocate(&grown));
    *buffer = grown;
    return OW_OK;
}

void ow_buffer_release(ow_buffer *buffer) {
    if (buffer->data)
        buffer->backend->release(buffer);
    *buffer = (ow_buffer){};
}
