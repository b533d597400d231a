#include "cpu/backend.h"

#include "cpu/code.h"
#include "cpu/list.h"
#include "cpu/multilabel.h"
#include "cpu/sweep.h"

#include <string.h>

static ow_status describe(ow_device device, ow_text *text) {
    (void)device;
    const ow_isa_kernels *kernels = ow_cpu_kernels();
    if (kernels && text)
        ow_text_append(text, "%s, %d threads", kernels->name, ow_threads());
    return kernels ? OW_OK : OW_ERROR_UNSUPPORTED;
}

static ow_status allocate(ow_buffer *buffer) {
    buffer->data = ow_allocate(buffer->size);
    return buffer->data ? OW_OK : OW_ERROR_MEMORY;
}

static void release(const ow_buffer *buffer) {
    ow_release(buffer->data);
}

static ow_status transfer(const ow_queue *queue, void *to, const void *from, size_t size) {
    (void)queue;
    memcpy(to, from, size);
    return OW_OK;
}

const ow_backend ow_cpu_backend = {
    .describe = describe,
    .allocate = allocate,
    .release = release,
    .write = transfer,
    .read = transfer,
    .prepare = ow_cpu_prepare,
    .run = ow_cpu_run,
    .run_list = ow_cpu_run_list,
    .run_multilabel = ow_cpu_run_multilabel,
};
