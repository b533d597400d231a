/* Runs the multilabel loss and its gradient with device/multilabel.cuh. */
#include "cuda/multilabel.h"

#include "cuda/compose.h"
#include "cuda/device/arguments.h"
#include "cuda/module.h"

enum { LOSS_KERNEL, TOTAL_KERNEL, GRADIENT_KERNEL };

enum {
    CLASSES_PER_THREAD = 8,
    /* With this much, shared memory is not what limits the threads that are resident. */
    SHARED_PER_THREAD = 128,
    MOST_SHARED = 46 << 10,
    MOST_SPILLED = 64 << 20, /* bytes for all blocks, unless one needs more */
};

static void write_source(ow_bytes *source, const void *subject) {
    const ow_multilabel_job *job = subject;
    ow_bytes_print(source,
                   "#include \"values.cuh\"\nusing Score = %s;\n#include \"multilabel.cuh\"\n",
                   ow_device_type(job->scores.dtype));
}

static ow_status find_kernels(const ow_gpu *gpu, const ow_multilabel_job *job,
                              const ow_gpu_kernel **kernels) {
    ow_bytes key;
    ow_bytes_begin(&key);
    ow_bytes_add(&key, (const char[]){'m', (char)job->scores.dtype}, 2);
    const ow_module_request request = {
        &key,
        write_source,
        job,
        {[LOSS_KERNEL] = {"opweld_multilabel_loss", OW_MOST_ROW_THREADS, MOST_SHARED},
         [TOTAL_KERNEL] = {"opweld_multilabel_total", OW_TOTAL_THREADS},
         [GRADIENT_KERNEL] = {"opweld_multilabel_gradient", OW_MOST_ROW_THREADS, MOST_SHARED}}};
    return ow_bytes_end(&key, ow_module_find(gpu, &request, kernels));
}

static ow_status put_operand(ow_row_operand *put, const ow_matrix *matrix) {
    if (!matrix->data)
        return OW_OK;
    const int64_t size = ow_size_of(matrix->dtype);
    *put = (ow_row_operand){(uintptr_t)matrix->data, matrix->strides[0] * size,
                            matrix->strides[1] * size, size};
    return ow_check_aligned(matrix->data, matrix->dtype);
}

/* The host cannot know how many labels a row has, so there must be room for the most. */
static ow_grid share_rows(const ow_multilabel_job *job, const ow_gpu_kernel *kernel,
                          ow_row_arguments *arguments) {
    enum { MOST_WAVES = 8 };
    int64_t slots = 1;
    while (slots < job->classes)
        slots *= 2;
    const int64_t threads =
        ow_min(ow_max(slots / CLASSES_PER_THREAD, OW_WARP), OW_MOST_ROW_THREADS);
    const int64_t threshold_size = ow_size_of(ow_compute_dtype(job->scores.dtype));
    const int64_t room =
        ow_round_up(OW_ROOM_SIZE(job->classes, slots, threshold_size), OW_CACHE_LINE);
    arguments->shared_size = ow_min(room, ow_min(threads * SHARED_PER_THREAD, MOST_SHARED));
    const int64_t wave = kernel->resident_blocks * (OW_MOST_ROW_THREADS / threads);
    int64_t blocks = wave * MOST_WAVES;
    if (room > arguments->shared_size) {
        arguments->spill_size = room;
        blocks = ow_min(wave, ow_max(MOST_SPILLED / room, 1));
    }
    return (ow_grid){ow_min(job->rows, blocks), 1, threads, arguments->shared_size};
}

static ow_status report_bad_label(const ow_queue *queue, const ow_multilabel_job *job) {
    int64_t first_bad = 0, label = 0;
    OW_TRY(
        queue->backend->read(queue, &first_bad, queue->workspace->scratch.data, sizeof first_bad));
    if (first_bad < 0)
        return OW_OK;
    const ow_matrix *target = &job->target;
    const int64_t row = first_bad / job->classes, size = ow_size_of(target->dtype);
    const int64_t offset = row * target->strides[0] + first_bad % job->classes * target->strides[1];
    OW_TRY(queue->backend->read(queue, &label, (char *)target->data + offset * size, (size_t)size));
    return ow_refuse_label(job, row, ow_read_index(&label, target->dtype, 0));
}

/* The scratch memory holds the first bad label's place, the rows' losses, and the spills. */
static ow_status reserve_scratch(const ow_queue *queue, int64_t row_losses, int64_t blocks,
                                 ow_row_arguments *arguments) {
    if (!queue->wait && !row_losses && !arguments->spill_size)
        return OW_OK;
    const int64_t head = ow_round_up((1 + row_losses) * (int64_t)sizeof(double), OW_CACHE_LINE);
    ow_buffer *scratch = &queue->workspace->scratch;
    OW_TRY(ow_buffer_reserve(scratch, queue, (size_t)(head + blocks * arguments->spill_size)));
    const ow_word start = (uintptr_t)scratch->data;
    arguments->first_bad = queue->wait ? start : 0;
    arguments->row_losses = row_losses ? start + sizeof(double) : 0;
    arguments->spills = start + (ow_word)head;
    return queue->wait ? OW_CU(cuMemsetD32Async, scratch->data, ~0U, 2, queue->stream) : OW_OK;
}

ow_status ow_cuda_run_multilabel(const ow_gpu *gpu, const ow_queue *queue,
                                 const ow_multilabel_job *job) {
    const bool adds_rows = !job->gradient && job->reduction != OW_STORE;
    if (job->rows == 0 && !adds_rows)
        return OW_OK;
    ow_row_arguments arguments = {.rows = job->rows,
                                  .classes = job->classes,
                                  .divisor = job->reduction == OW_MEAN ? (double)job->rows : 1};
    OW_TRY(put_operand(&arguments.scores, &job->scores));
    OW_TRY(put_operand(&arguments.target, &job->target));
    OW_TRY(put_operand(&arguments.is_target, &job->is_target));
    OW_TRY(put_operand(&arguments.loss, &job->loss));
    OW_TRY(put_operand(&arguments.scores_grad, &job->scores_grad));
    const ow_gpu_kernel *kernels = nullptr;
    OW_TRY(find_kernels(gpu, job, &kernels));
    const ow_gpu_kernel *kernel = &kernels[job->gradient ? GRADIENT_KERNEL : LOSS_KERNEL];
    const ow_grid grid = share_rows(job, kernel, &arguments);
    OW_TRY(reserve_scratch(queue, adds_rows ? job->rows : 0, grid.blocks, &arguments));
    if (job->rows > 0)
        OW_TRY(ow_gpu_launch(kernel, grid, queue->stream, &arguments));
    if (adds_rows)
        OW_TRY(ow_gpu_launch(&kernels[TOTAL_KERNEL], (ow_grid){1, 1, OW_TOTAL_THREADS},
                             queue->stream, &arguments));
    return queue->wait ? report_bad_label(queue, job) : OW_OK;
}
