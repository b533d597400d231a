/* Workspaces and device memory, for callers. */
#include "run/queue.h"

#include <stdio.h>

const char *ow_version(void) {
    return OW_VERSION;
}

ow_status ow_workspace_create(ow_workspace **workspace) {
    if (!workspace)
        return ow_fail(OW_ERROR_ARGUMENT, "the place for the workspace is null");
    *workspace = ow_allocate(sizeof **workspace);
    if (!*workspace)
        return OW_ERROR_MEMORY;
    **workspace = (ow_workspace){};
    return OW_OK;
}

void ow_workspace_destroy(ow_workspace *workspace) {
    if (workspace)
        ow_queue_close(workspace, OW_OK);
    ow_release(workspace);
}

size_t ow_workspace_size(const ow_workspace *workspace) {
    return workspace
               ? workspace->host.size + workspace->intermediates.size + workspace->scratch.size
               : 0;
}

/* For work that takes no scratch memory, so that the queue needs no closing. */
static ow_status open_bare(ow_queue *queue, ow_device device, bool arguments_given) {
    ow_workspace unused;

    const ow_status status = ow_queue_open(queue, device, nullptr, &unused);
    queue->workspace = nullptr;
    return arguments_given ? status : ow_fail(OW_ERROR_ARGUMENT, "a pointer is null");
}

ow_status ow_device_describe(ow_device device, char *text, size_t size) {
    ow_queue queue = {};
    ow_text description = {""};
    OW_TRY(open_bare(&queue, device, text || size == 0));
    OW_TRY(queue.backend->describe(device, &description));
    (void)snprintf(text, size, "%s", description.text);
    return OW_OK;
}

ow_status ow_device_allocate(ow_device device, size_t size, void **memory) {
    ow_queue queue = {};
    ow_buffer buffer = {};
    OW_TRY(open_bare(&queue, device, memory));
    queue.for_any_stream = true;
    OW_TRY(ow_buffer_reserve(&buffer, &queue, size));
    *memory = buffer.data;
    return OW_OK;
}

void ow_device_release(ow_device device, void *memory) {
    ow_queue queue = {};
    if (memory && open_bare(&queue, device, true) == OW_OK)
        queue.backend->release(
            &(ow_buffer){.data = memory, .device = device, .for_any_stream = true});
}

ow_status ow_device_write(ow_device device, void *memory, const void *host, size_t size) {
    ow_queue queue = {};
    OW_TRY(open_bare(&queue, device, size == 0 || (memory && host)));
    return size ? queue.backend->write(&queue, memory, host, size) : OW_OK;
}

ow_status ow_device_read(ow_device device, void *host, const void *memory, size_t size) {
    ow_queue queue = {};
    OW_TRY(open_bare(&queue, device, size == 0 || (memory && host)));
    return size ? queue.backend->read(&queue, host, memory, size) : OW_OK;
}
