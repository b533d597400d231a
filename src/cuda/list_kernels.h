/* The kernels for a list job, and what they fix about its table. */
#ifndef OW_CUDA_LIST_KERNELS_H
#define OW_CUDA_LIST_KERNELS_H

#include "cuda/module.h"
#include "program/list.h"

enum { OW_UPDATE_KERNEL, OW_MEASURE_KERNEL };

typedef struct ow_list_kernels {
    const ow_list_job *job;
    const ow_gpu_kernel *kernels;
    int32_t *group_kinds; /* by group: those with the same programs have the same number */
    uint64_t spans;       /* bits, by operand: those whose addresses each item lists */
    int32_t settings;     /* of each group */
    size_t item_size, group_size, table_size;
    int32_t shared_size; /* holds the carry of one chunk */
    int32_t chunk_length;
} ow_list_kernels;

ow_status ow_list_kernels_find(const ow_gpu *gpu, const ow_list_job *job, ow_arena *arena,
                               ow_list_kernels *found);

#endif
