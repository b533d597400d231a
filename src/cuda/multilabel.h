#ifndef OW_CUDA_MULTILABEL_H
#define OW_CUDA_MULTILABEL_H

#include "cuda/gpu.h"
#include "program/backend.h"

ow_status ow_cuda_run_multilabel(const ow_gpu *gpu, const ow_queue *queue,
                                 const ow_multilabel_job *job);

#endif
