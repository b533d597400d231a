#include "cuda/module.h"

#include "cuda/disk_cache.h"
#include "cuda/nvrtc.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Entries are only ever added, so a search takes no lock, and never waits for a compilation.
 * Threads that race for a new kernel each add it. */
typedef struct entry {
    const struct entry *next;
    const ow_gpu *gpu;
    ow_gpu_kernel kernels[OW_MOST_KERNELS];
    size_t key_size;
    char key[];
} entry;

enum { BUCKETS = 1024 };
static const entry *_Atomic buckets[BUCKETS];

static ow_status find_kernels(const ow_gpu *gpu, const ow_module_request *request, void *module,
                              ow_gpu_kernel *kernels) {
    for (int32_t k = 0; k < OW_MOST_KERNELS && request->kernels[k].name; k++) {
        const ow_kernel_spec *spec = &request->kernels[k];
        void *function = nullptr;
        int blocks = 0;
        OW_TRY(OW_CU(cuModuleGetFunction, &function, module, spec->name));
        OW_TRY(OW_CU(cuFuncSetAttribute, function, OW_CU_MAX_DYNAMIC_SHARED, spec->shared));
        OW_TRY(OW_CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, function, spec->threads,
                     (size_t)spec->shared));
        if (blocks < 1)
            return ow_fail(OW_ERROR_DEVICE, "the kernel %s does not fit on cuda:%d", spec->name,
                           gpu->index);
        kernels[k] = (ow_gpu_kernel){function, blocks * gpu->processors};
    }
    return OW_OK;
}

static ow_status load(const ow_gpu *gpu, const ow_module_request *request, const ow_bytes *image,
                      ow_gpu_kernel *kernels) {
    /* Loading is no part of a stream, so it may go on while one is being captured. */
    int capture_mode = OW_CU_CAPTURE_RELAXED;
    OW_TRY(OW_CU(cuThreadExchangeStreamCaptureMode, &capture_mode));
    void *module = nullptr;
    ow_status status = OW_CU(cuModuleLoadData, &module, image->data);
    if (status == OW_OK) {
        status = find_kernels(gpu, request, module, kernels);
        if (status)
            (void)ow_driver.cuModuleUnload(module); /* the first failure is the one to report */
    }
    const ow_cu_result restored = ow_driver.cuThreadExchangeStreamCaptureMode(&capture_mode);
    return status ? status : ow_driver_status(restored, "cuThreadExchangeStreamCaptureMode");
}

/* The compiler's identity is a comment at the top of the source, which so keys the disk cache. */
static ow_status build(const ow_gpu *gpu, const ow_module_request *request, ow_bytes *source,
                       ow_bytes *image, ow_gpu_kernel *kernels) {
    ow_nvrtc_identify(gpu->capability, source);
    request->write_source(source, request->subject);
    OW_TRY(source->status);
    if (ow_disk_cache_read(source, image) && load(gpu, request, image, kernels) == OW_OK)
        return OW_OK;
    image->size = 0;
    OW_TRY(ow_nvrtc_compile(source->data, gpu->capability, image));
    ow_disk_cache_write(source, image);
    return load(gpu, request, image, kernels);
}

static ow_status add_entry(const entry *_Atomic *bucket, const ow_gpu *gpu,
                           const ow_module_request *request, const ow_gpu_kernel **kernels) {
    /* It is never released, so it must not belong to an allocator that the caller may replace. */
    entry *added = calloc(1, sizeof *added + request->key->size);
    if (!added)
        return ow_fail(OW_ERROR_MEMORY, "out of memory: could not keep a kernel");
    ow_bytes source, image;
    ow_bytes_begin(&source);
    ow_bytes_begin(&image);
    const ow_status status = build(gpu, request, &source, &image, added->kernels);
    if (ow_bytes_end(&source, ow_bytes_end(&image, status))) {
        free(added);
        return status;
    }
    added->gpu = gpu;
    added->key_size = request->key->size;
    memcpy(added->key, request->key->data, added->key_size);
    while (!atomic_compare_exchange_weak(bucket, &added->next, added)) {
    }
    *kernels = added->kernels;
    return OW_OK;
}

ow_status ow_module_find(const ow_gpu *gpu, const ow_module_request *request,
                         const ow_gpu_kernel **kernels) {
    const ow_bytes *key = request->key;
    OW_TRY(key->status);
    const entry *_Atomic *bucket =
        &buckets[ow_hash((uint64_t)gpu->index, key->data, key->size) % BUCKETS];
    for (const entry *each = *bucket; each; each = each->next) {
        if (each->gpu == gpu && each->key_size == key->size &&
            memcmp(each->key, key->data, key->size) == 0) {
            *kernels = each->kernels;
            return OW_OK;
        }
    }
    return add_entry(bucket, gpu, request, kernels);
}

ow_cu_result ow_gpu_try_launch(const ow_gpu_kernel *kernel, ow_grid grid, void *stream,
                               void *arguments) {
    const unsigned x = (unsigned)grid.blocks, y = (unsigned)grid.rows;
    const unsigned threads = (unsigned)grid.threads, shared = (unsigned)grid.shared;
    return grid.cooperative
               ? ow_driver.cuLaunchCooperativeKernel(kernel->function, x, y, 1, threads, 1, 1,
                                                     shared, stream, &arguments)
               : ow_driver.cuLaunchKernel(kernel->function, x, y, 1, threads, 1, 1, shared, stream,
                                          &arguments, nullptr);
}
