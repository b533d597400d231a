/* The devices, and making one current. */
#ifndef OW_CUDA_GPU_H
#define OW_CUDA_GPU_H

#include "cuda/driver.h"

#include <opweld/tensor.h>

typedef struct ow_gpu {
    int index, handle;
    int capability; /* 10 * major + minor */
    int processors, shared_per_processor;
    int launches_cooperatively, has_memory_pools;
    int driver_version;
    int parameter_limit; /* the most bytes that a kernel may be passed */
} ow_gpu;

enum { OW_SMALL_PARAMETERS = 4096, OW_LARGE_PARAMETERS = 32760 };

/* Loads the driver and the compiler if need be, or says what is missing. It makes no context. */
ow_status ow_gpu_find(ow_device device, const ow_gpu **gpu);

/* The time for which a device's primary context is this thread's current one. */
typedef struct ow_gpu_visit {
    const ow_gpu *gpu;
    bool pushed;
} ow_gpu_visit;

/* After a success, end with ow_gpu_leave. */
ow_status ow_gpu_enter(ow_device device, ow_gpu_visit *visit);
/* Brings the thread's own context back. Gives `status`, unless only this fails. */
ow_status ow_gpu_leave(const ow_gpu_visit *visit, ow_status status);

#endif
