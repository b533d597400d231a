#ifndef OW_CPU_SWEEP_H
#define OW_CPU_SWEEP_H

#include "program/backend.h"

/* The loop that runs a program over a domain: map, or map with sums. */
ow_status ow_cpu_run(const ow_queue *queue, const ow_program *program, const void *prepared,
                     ow_layout *layout);

#endif
