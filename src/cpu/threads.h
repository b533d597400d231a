/* The one place that knows OpenMP. */
#ifndef OW_CPU_THREADS_H
#define OW_CPU_THREADS_H

#include "core/integer.h"

typedef struct ow_worker {
    int32_t index, count;
} ow_worker;

/* How many threads repay their start, for work that takes as long as moving `bytes` in cache. */
int32_t ow_threads_for(double bytes, int64_t pieces);

/* Runs `work` on at most `threads` threads, each in the caller's floating-point mode. */
void ow_parallel(int32_t threads, void (*work)(void *job, ow_worker worker), void *job);
void ow_barrier(ow_worker worker);

#endif
