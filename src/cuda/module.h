/* Kernels that are compiled together, found in memory, on disk, or by compiling them. */
#ifndef OW_CUDA_MODULE_H
#define OW_CUDA_MODULE_H

#include "cuda/bytes.h"
#include "cuda/gpu.h"

enum { OW_MOST_KERNELS = 3 };

typedef struct ow_kernel_spec {
    const char *name; /* null past the last */
    int32_t threads;  /* in a block; if they vary, the most */
    int32_t shared;   /* bytes of dynamic shared memory, likewise */
} ow_kernel_spec;

typedef struct ow_module_request {
    /* Settles the source and the specs. A hit costs only a hash of it and a comparison. */
    const ow_bytes *key;
    void (*write_source)(ow_bytes *source, const void *subject);
    const void *subject;
    ow_kernel_spec kernels[OW_MOST_KERNELS];
} ow_module_request;

typedef struct ow_gpu_kernel {
    void *function;
    int32_t resident_blocks; /* as many as the whole device holds at once */
} ow_gpu_kernel;

/* Gives the kernels in the order of their specs, for good. The device must be current. */
ow_status ow_module_find(const ow_gpu *gpu, const ow_module_request *request,
                         const ow_gpu_kernel **kernels);

typedef struct ow_grid {
    int64_t blocks, rows; /* along x and y */
    int64_t threads, shared;
    bool cooperative;
} ow_grid;

/* The kernel's one parameter is copied before this returns. */
ow_cu_result ow_gpu_try_launch(const ow_gpu_kernel *kernel, ow_grid grid, void *stream,
                               void *arguments);

static inline ow_status ow_gpu_launch(const ow_gpu_kernel *kernel, ow_grid grid, void *stream,
                                      void *arguments) {
    return ow_driver_status(ow_gpu_try_launch(kernel, grid, stream, arguments), "kernel launch");
}

#endif
