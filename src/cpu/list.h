#ifndef OW_CPU_LIST_H
#define OW_CPU_LIST_H

#include "program/backend.h"

/* The map-sum-map loop. */
ow_status ow_cpu_run_list(const ow_queue *queue, const ow_list_job *job);

#endif
