/* What a back end is given, and what it offers. Arguments have been validated by now. */
#ifndef OW_PROGRAM_BACKEND_H
#define OW_PROGRAM_BACKEND_H

#include "program/layout.h"
#include "program/list.h"

#include <opweld/runtime.h>

typedef struct ow_backend ow_backend;
typedef struct ow_queue ow_queue;

/* Memory that grows to fit. It remembers where it came from, so that it can go back. */
typedef struct ow_buffer {
    void *data;
    size_t size;
    const ow_backend *backend;
    ow_device device;
    void *stream;
    const ow_device_allocator *allocator;
    bool for_any_stream; /* it is usable at once, and not only in the order of `stream` */
} ow_buffer;

struct ow_workspace {
    ow_buffer host;          /* tables, for the caller of a back end */
    ow_buffer intermediates; /* tensors, for the caller of a back end */
    ow_buffer scratch;       /* for a back end, during one of its calls */
};

/* Where work goes. */
struct ow_queue {
    const ow_backend *backend;
    ow_device device;
    void *stream;
    const ow_device_allocator *allocator;
    bool wait;
    bool for_any_stream; /* the buffers that it allocates, as in ow_buffer */
    ow_workspace *workspace;
    /* If not 0, this is one thread's queue, and each program is one of so many bands of a job. */
    int64_t band_count;
    uint64_t kept_near; /* bits, by operand: those that the band has met, or will read back */
};

/* Runs the bands from `begin` up to `end`. Their programs are prepared, so this cannot fail. */
typedef void ow_band_work(const void *job, ow_queue *own, int64_t begin, int64_t end);

/* The multilabel loss or its gradient. All but `loss` are [rows, classes], with strides in that
 * order; `loss` has one stride, which is 0 if it has one element. */
typedef struct ow_matrix {
    void *data;
    ow_dtype dtype;
    int64_t strides[2];
} ow_matrix;

typedef struct ow_multilabel_job {
    bool gradient;
    ow_store_kind reduction;
    int64_t rows, classes;
    ow_matrix scores, target;
    ow_matrix is_target; /* the loss writes it and the gradient reads it, if it has data */
    ow_matrix loss;      /* the loss writes it; for the gradient it is y_grad */
    ow_matrix scores_grad;
} ow_multilabel_job;

/* Fails with the message for a label that is out of range. */
ow_status ow_refuse_label(const ow_multilabel_job *job, int64_t row, int64_t label);

struct ow_backend {
    /* Fails, saying what is missing, unless the device can be used. `text` may be null. */
    ow_status (*describe)(ow_device device, ow_text *text);
    /* Whether the queue's work is being recorded, to be replayed later. Null if it never is. */
    ow_status (*is_recording)(const ow_queue *queue, bool *recording);

    /* These use the buffer's device, stream and allocator. `allocate` sets its data for its size.
     */
    ow_status (*allocate)(ow_buffer *buffer);
    void (*release)(const ow_buffer *buffer);
    /* Between the host and the queue's device, in stream order. Both wait until it is done. */
    ow_status (*write)(const ow_queue *queue, void *memory, const void *host, size_t size);
    ow_status (*read)(const ow_queue *queue, void *host, const void *memory, size_t size);

    /* Does ahead of time what each `run` of the program would otherwise repeat. `code` may stay
     * null, and lives in the arena. */
    ow_status (*prepare)(const ow_program *program, ow_device device, ow_arena *arena,
                         const void **code);
    /* `code` is from `prepare`, or null. A uniform operand that is only loaded may be on the host,
     * and is then read before this returns. The back end may reorder the layout. */
    ow_status (*run)(const ow_queue *queue, const ow_program *program, const void *code,
                     ow_layout *layout);
    /* Shares the bands among threads. Null if the device has nothing to gain from bands. */
    void (*run_bands)(const ow_queue *queue, int64_t count, ow_band_work *work, const void *job);
    ow_status (*run_list)(const ow_queue *queue, const ow_list_job *job);
    ow_status (*run_multilabel)(const ow_queue *queue, const ow_multilabel_job *job);
};

/* Makes the buffer hold `size` bytes on the queue's device. Growing loses what it held. */
ow_status ow_buffer_reserve(ow_buffer *buffer, const ow_queue *queue, size_t size);
void ow_buffer_release(ow_buffer *buffer);

#endif
