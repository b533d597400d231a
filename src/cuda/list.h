#ifndef OW_CUDA_LIST_H
#define OW_CUDA_LIST_H

#include "cuda/gpu.h"
#include "program/backend.h"

ow_status ow_cuda_run_list(const ow_gpu *gpu, const ow_queue *queue, const ow_list_job *job);

#endif
