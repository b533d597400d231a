#ifndef OW_CPU_MULTILABEL_H
#define OW_CPU_MULTILABEL_H

#include "program/backend.h"

/* Shares the rows among threads, and brings each to the row kernel in the form that it takes. */
ow_status ow_cpu_run_multilabel(const ow_queue *queue, const ow_multilabel_job *job);

#endif
