#include "cpu/multilabel.h"

#include "cpu/convert.h"
#include "cpu/threads.h"

#include <stdatomic.h>
#include <string.h>

typedef struct batch {
    const ow_multilabel_job *job;
    const ow_isa_kernels *kernels;
    ow_dtype compute;
    double *losses; /* by row: the loss, or what the gradient is scaled by */
    char *rooms;    /* one for each thread */
    int64_t array_size;
    _Atomic int64_t first_bad_row;
} batch;

enum { ARRAYS_IN_A_ROOM = 7 };

static ow_run row_of(const ow_matrix *matrix, int64_t row) {
    return (ow_run){(char *)matrix->data + row * matrix->strides[0] * ow_size_of(matrix->dtype),
                    matrix->dtype, matrix->strides[1]};
}

/* Counts the labels before the first entry that is not one, and gives that entry or -1. */
static int64_t read_labels(const ow_multilabel_job *job, int64_t row, int32_t *labels,
                           int64_t *count) {
    const ow_run target = row_of(&job->target, row);
    for (*count = 0; *count < job->classes; ++*count) {
        const int64_t label = ow_read_index(target.data, target.dtype, *count * target.stride);
        if (label < 0 || label >= job->classes)
            return label;
        labels[*count] = (int32_t)label;
    }
    return -1;
}

static void write_is_target(const batch *batch, int64_t index, const ow_row *row) {
    const ow_run flags = row_of(&batch->job->is_target, index);
    const int64_t size = ow_size_of(flags.dtype);
    int64_t zero = 0;
    ow_cpu_convert(batch->kernels, flags, (ow_run){&zero, flags.dtype, 0}, row->classes);
    for (int64_t k = 0; k < row->label_count; k++) /* the low byte, on a little-endian machine */
        ((char *)flags.data)[row->labels[k] * flags.stride * size] = 1;
}

static void read_is_target(const batch *batch, int64_t index, ow_row *row, int32_t *excluded) {
    bool *flags = row->sorted;
    ow_cpu_convert(batch->kernels, (ow_run){flags, OW_BOOL, 1},
                   row_of(&batch->job->is_target, index), row->classes);
    row->excluded = excluded;
    row->excluded_count = 0;
    for (const bool *set = flags; (set = memchr(set, true, (size_t)(flags + row->classes - set)));
         set++)
        excluded[row->excluded_count++] = (int32_t)(set - flags);
}

static void run_rows(void *shared, ow_worker worker) {
    batch *batch = shared;
    const ow_multilabel_job *job = batch->job;
    const ow_row_kernels *kernels = batch->kernels->rows[batch->compute];
    const int64_t size = batch->array_size;
    char *room = batch->rooms + (int64_t)worker.index * ARRAYS_IN_A_ROOM * size;
    int32_t *labels = (int32_t *)room, *excluded = (int32_t *)(room + size / 2);
    ow_row row = {.classes = job->classes,
                  .labels = labels,
                  .excluded = labels,
                  .scores = room + size,
                  .gradient = room + 2 * size,
                  .thresholds = room + 3 * size,
                  .totals = (double *)(room + 4 * size),
                  .sorted = room + 5 * size};
    const int64_t end = ow_share_start(job->rows, worker.index + 1, worker.count);
    for (int64_t n = ow_share_start(job->rows, worker.index, worker.count); n < end; n++) {
        if (read_labels(job, n, labels, &row.label_count) != -1) {
            int64_t first = batch->first_bad_row;
            while (n < first && !atomic_compare_exchange_weak(&batch->first_bad_row, &first, n)) {
            }
            return;
        }
        row.excluded_count = row.label_count;
        if (job->is_target.data && job->gradient)
            read_is_target(batch, n, &row, excluded);
        else if (job->is_target.data)
            write_is_target(batch, n, &row);
        ow_cpu_convert(batch->kernels, (ow_run){row.scores, batch->compute, 1},
                       row_of(&job->scores, n), job->classes);
        if (job->gradient) {
            const double terms =
                (double)job->classes * (double)(job->reduction == OW_MEAN ? job->rows : 1);
            kernels->differentiate(&row, batch->losses[n] / terms);
            ow_cpu_convert(batch->kernels, row_of(&job->scores_grad, n),
                           (ow_run){row.gradient, batch->compute, 1}, job->classes);
        } else {
            batch->losses[n] = kernels->sum_terms(&row) / (double)job->classes;
        }
    }
}

static void store_loss(const batch *batch, ow_run loss) {
    const ow_multilabel_job *job = batch->job;
    if (job->reduction == OW_STORE) {
        ow_cpu_convert(batch->kernels, loss, (ow_run){batch->losses, OW_F64, 1}, job->rows);
        return;
    }
    double total[1 + OW_TOTALS_PADDING] = {};
    const ow_sum_box rows = ow_one_sum(job->rows);
    batch->kernels->sums[OW_F64](total, (const char *)batch->losses, &rows, false);
    if (job->reduction == OW_MEAN)
        *total /= (double)job->rows;
    ow_cpu_convert(batch->kernels, loss, (ow_run){total, OW_F64, 1}, 1);
}

ow_status ow_cpu_run_multilabel(const ow_queue *queue, const ow_multilabel_job *job) {
    if (job->rows == 0 && (job->gradient || job->reduction == OW_STORE))
        return OW_OK;
    batch batch = {.job = job,
                   .kernels = ow_cpu_kernels(),
                   .compute = ow_compute_dtype(job->scores.dtype),
                   .array_size =
                       job->rows ? ow_round_up((job->classes + OW_ROW_PADDING) * 8, OW_CACHE_LINE)
                                 : 0,
                   .first_bad_row = job->rows};
    const int32_t threads =
        ow_threads_for((double)job->rows * (24 * (double)job->classes + 2048), job->rows);
    const int64_t rooms_size = (int64_t)threads * ARRAYS_IN_A_ROOM * batch.array_size;
    ow_buffer *scratch = &queue->workspace->scratch;
    OW_TRY(ow_buffer_reserve(scratch, queue, (size_t)(rooms_size + (job->rows + 1) * 8)));
    batch.rooms = scratch->data;
    batch.losses = (double *)(batch.rooms + rooms_size);

    const ow_run loss = {job->loss.data, job->loss.dtype, job->loss.strides[0]};
    if (job->gradient)
        ow_cpu_convert(batch.kernels, (ow_run){batch.losses, OW_F64, 1}, loss, job->rows);
    ow_parallel(threads, run_rows, &batch);
    if (batch.first_bad_row < job->rows) {
        int64_t count = 0;
        return ow_refuse_label(
            job, batch.first_bad_row,
            read_labels(job, batch.first_bad_row, (int32_t *)batch.rooms, &count));
    }
    if (!job->gradient)
        store_loss(&batch, loss);
    return OW_OK;
}
