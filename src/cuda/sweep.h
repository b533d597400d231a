#ifndef OW_CUDA_SWEEP_H
#define OW_CUDA_SWEEP_H

#include "cuda/gpu.h"
#include "program/backend.h"

ow_status ow_cuda_sweep(const ow_gpu *gpu, const ow_queue *queue, const ow_program *program,
                        const ow_layout *layout);

#endif
