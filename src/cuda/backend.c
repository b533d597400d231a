/* Each entry makes the device current for as long as it runs. */
#include "cuda/backend.h"

#include "cuda/list.h"
#include "cuda/multilabel.h"
#include "cuda/nvrtc.h"
#include "cuda/sweep.h"

static ow_status describe(ow_device device, ow_text *text) {
    const ow_gpu *gpu = nullptr;
    OW_TRY(ow_gpu_find(device, &gpu));
    if (!text)
        return OW_OK;
    char name[128] = "";
    OW_TRY(OW_CU(cuDeviceGetName, name, (int)sizeof name - 1, gpu->handle));
    const int driver = gpu->driver_version, nvrtc = ow_nvrtc_version();
    ow_text_append(text, "%s, sm_%d, %d multiprocessors, driver for CUDA %d.%d, NVRTC %d.%d", name,
                   gpu->capability, gpu->processors, driver / 1000, driver % 1000 / 10,
                   nvrtc / 1000, nvrtc % 1000 / 10);
    return OW_OK;
}

static ow_status is_recording(const ow_queue *queue, bool *recording) {
    ow_gpu_visit visit;
    OW_TRY(ow_gpu_enter(queue->device, &visit));
    int capture = 0;
    const ow_status status = OW_CU(cuStreamIsCapturing, queue->stream, &capture);
    *recording = capture != 0;
    return ow_gpu_leave(&visit, status);
}

static bool is_pooled(const ow_gpu *gpu, const ow_buffer *buffer) {
    return gpu->has_memory_pools && !buffer->for_any_stream;
}

static ow_status allocate(ow_buffer *buffer) {
    const ow_device_allocator *allocator = buffer->allocator;
    if (allocator) {
        buffer->data =
            allocator->allocate(allocator->user, buffer->size, buffer->device, buffer->stream);
        return buffer->data ? OW_OK
                            : ow_fail(OW_ERROR_MEMORY,
                                      "out of memory: could not allocate %zu bytes on cuda:%d",
                                      buffer->size, buffer->device.index);
    }
    ow_gpu_visit visit;
    OW_TRY(ow_gpu_enter(buffer->device, &visit));
    return ow_gpu_leave(&visit,
                        is_pooled(visit.gpu, buffer)
                            ? OW_CU(cuMemAllocAsync, &buffer->data, buffer->size, buffer->stream)
                            : OW_CU(cuMemAlloc, &buffer->data, buffer->size));
}

/* A release has nobody to report to, and must not replace the message of the failure that it may be
 * cleaning up after. It fails only in a broken context, which the next call reports. */
static void release(const ow_buffer *buffer) {
    const ow_device_allocator *allocator = buffer->allocator;
    ow_gpu_visit visit;
    if (allocator) {
        allocator->release(allocator->user, buffer->data, buffer->device, buffer->stream);
    } else if (ow_gpu_enter(buffer->device, &visit) == OW_OK) {
        const ow_cu_result result = is_pooled(visit.gpu, buffer)
                                        ? ow_driver.cuMemFreeAsync(buffer->data, buffer->stream)
                                        : ow_driver.cuMemFree(buffer->data);
        (void)ow_gpu_leave(&visit, result ? OW_ERROR_DEVICE : OW_OK);
    }
}

static ow_status finish(const ow_gpu_visit *visit, const ow_queue *queue, bool wait,
                        ow_status status) {
    return ow_gpu_leave(visit, status == OW_OK && wait ? OW_CU(cuStreamSynchronize, queue->stream)
                                                       : status);
}

static ow_status write_memory(const ow_queue *queue, void *memory, const void *host, size_t size) {
    ow_gpu_visit visit;
    OW_TRY(ow_gpu_enter(queue->device, &visit));
    return finish(&visit, queue, true, OW_CU(cuMemcpyHtoDAsync, memory, host, size, queue->stream));
}

static ow_status read_memory(const ow_queue *queue, void *host, const void *memory, size_t size) {
    ow_gpu_visit visit;
    OW_TRY(ow_gpu_enter(queue->device, &visit));
    return finish(&visit, queue, true, OW_CU(cuMemcpyDtoHAsync, host, memory, size, queue->stream));
}

/* The kernel depends on the operands' strides and alignment, which only a run knows. */
static ow_status prepare(const ow_program *program, ow_device device, ow_arena *arena,
                         const void **code) {
    (void)program, (void)arena;
    *code = nullptr;
    return describe(device, nullptr);
}

static ow_status run(const ow_queue *queue, const ow_program *program, const void *code,
                     ow_layout *layout) {
    (void)code;
    ow_gpu_visit visit;
    OW_TRY(ow_gpu_enter(queue->device, &visit));
    return finish(&visit, queue, queue->wait, ow_cuda_sweep(visit.gpu, queue, program, layout));
}

static ow_status run_list(const ow_queue *queue, const ow_list_job *job) {
    ow_gpu_visit visit;
    OW_TRY(ow_gpu_enter(queue->device, &visit));
    return finish(&visit, queue, queue->wait, ow_cuda_run_list(visit.gpu, queue, job));
}

static ow_status run_multilabel(const ow_queue *queue, const ow_multilabel_job *job) {
    ow_gpu_visit visit;
    OW_TRY(ow_gpu_enter(queue->device, &visit));
    return ow_gpu_leave(&visit, ow_cuda_run_multilabel(visit.gpu, queue, job));
}

const ow_backend ow_cuda_backend = {
    .describe = describe,
    .is_recording = is_recording,
    .allocate = allocate,
    .release = release,
    .write = write_memory,
    .read = read_memory,
    .prepare = prepare,
    .run = run,
    .run_list = run_list,
    .run_multilabel = run_multilabel,
};
