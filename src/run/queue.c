#include "run/queue.h"

#include "cpu/backend.h"
#include "cuda/backend.h"

ow_status ow_queue_open(ow_queue *queue, ow_device device, const ow_context *context,
                        ow_workspace *spare) {
    static const ow_context plain = {};
    if (device.kind != OW_CPU && device.kind != OW_CUDA)
        return ow_fail(OW_ERROR_ARGUMENT, "%d is not a kind of device", (int)device.kind);
    context = context ? context : &plain;
    const bool on_cpu = device.kind == OW_CPU;
    *queue = (ow_queue){.backend = on_cpu ? &ow_cpu_backend : &ow_cuda_backend,
                        .device = device,
                        .stream = on_cpu ? nullptr : context->stream,
                        .allocator = context->allocator,
                        .wait = context->wait,
                        .workspace = context->workspace ? context->workspace : spare};
    spare->host = spare->intermediates = spare->scratch = (ow_buffer){};
    OW_TRY(queue->backend->describe(device, nullptr));
    /* By the time of a replay, a workspace may have grown and moved. What a recorded call allocates
     * for itself belongs to the recording. */
    bool recording = false;
    if (context->workspace && queue->backend->is_recording)
        OW_TRY(queue->backend->is_recording(queue, &recording));
    if (recording)
        queue->workspace = spare;
    return OW_OK;
}

ow_status ow_queue_close(ow_workspace *spare, ow_status status) {
    if (spare->host.data || spare->intermediates.data || spare->scratch.data) {
        ow_buffer_release(&spare->host);
        ow_buffer_release(&spare->intermediates);
        ow_buffer_release(&spare->scratch);
    }
    return status;
}

ow_status ow_queue_reserve_host(const ow_queue *queue, size_t size) {
    return ow_buffer_reserve(&queue->workspace->host, &(ow_queue){.backend = &ow_cpu_backend},
                             size);
}

ow_status ow_queue_copy(const ow_queue *queue, const ow_tensor *to, const ow_tensor *from) {
    ow_program_storage storage;
    ow_program program;
    ow_program_begin(&program, &storage);
    const ow_value_id source = ow_program_operand_like(&program, from);
    ow_program_store(&program, source, ow_program_operand_like(&program, to), OW_STORE);
    return ow_queue_run(queue, &program, nullptr, &to->shape, 0, (const ow_tensor *[]){from, to});
}
