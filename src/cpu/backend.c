#include "cpu/backend.h"

#include "cpu/code.h"
#include "cpu/list.h"
#include "cpu/multilabel.h"
#include "cpu/sweep.h"
#include "cpu/threads.h"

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

typedef struct band_job {
    ow_queue queue;
    ow_band_work *work;
    const void *job;
} band_job;

static void run_share(void *shared, ow_worker worker) {
    band_job own = *(const band_job *)shared;
    own.work(own.job, &own.queue, ow_share_start(own.queue.band_count, worker.index, worker.count),
             ow_share_start(own.queue.band_count, worker.index + 1, worker.count));
}

static void run_bands(const ow_queue *queue, int64_t count, ow_band_work *work, const void *job) {
    band_job shared = {*queue, work, job};
    shared.queue.band_count = count;
    ow_parallel((int32_t)ow_min(ow_threads(), count), run_share, &shared);
}

const ow_backend ow_cpu_backend = {
    .describe = describe,
    .allocate = allocate,
    .release = release,
    .write = transfer,
    .read = transfer,
    .prepare = ow_cpu_prepare,
    .run = ow_cpu_run,
    .run_bands = run_bands,
    .run_list = ow_cpu_run_list,
    .run_multilabel = ow_cpu_run_multilabel,
};
