/* The part of the CUDA driver's interface that is in use, declared here so that the build needs no
 * toolkit. The driver is loaded on first use. */
#ifndef OW_CUDA_DRIVER_H
#define OW_CUDA_DRIVER_H

#include "core/error.h"

typedef enum ow_cu_result {
    OW_CU_SUCCESS = 0,
    OW_CU_OUT_OF_MEMORY = 2,
    OW_CU_COOPERATIVE_LAUNCH_TOO_LARGE = 720,
    OW_CU_NOT_SUPPORTED = 801,
} ow_cu_result;

typedef enum ow_cu_device_attribute {
    OW_CU_PROCESSORS = 16,
    OW_CU_CAPABILITY_MAJOR = 75,
    OW_CU_CAPABILITY_MINOR = 76,
    OW_CU_SHARED_PER_PROCESSOR = 81,
    OW_CU_COOPERATIVE_LAUNCH = 95,
    OW_CU_MEMORY_POOLS = 115,
} ow_cu_device_attribute;

enum { OW_CU_MAX_DYNAMIC_SHARED = 8, OW_CU_CAPTURE_RELAXED = 2 };

/* Its name, the suffix of the version that is wanted, and its parameters. Handles and device
 * addresses are all pointers here. */
#define OW_DRIVER_FUNCTIONS(X)                                                                   \
    X(cuInit, "", unsigned flags)                                                                \
    X(cuDriverGetVersion, "", int *version)                                                      \
    X(cuGetErrorString, "", ow_cu_result result, const char **text)                              \
    X(cuDeviceGetCount, "", int *count)                                                          \
    X(cuDeviceGet, "", int *device, int index)                                                   \
    X(cuDeviceGetName, "", char *name, int size, int device)                                     \
    X(cuDeviceGetAttribute, "", int *value, ow_cu_device_attribute attribute, int device)        \
    X(cuDevicePrimaryCtxRetain, "", void **context, int device)                                  \
    X(cuCtxGetCurrent, "", void **context)                                                       \
    X(cuCtxPushCurrent, "_v2", void *context)                                                    \
    X(cuCtxPopCurrent, "_v2", void **context)                                                    \
    X(cuMemAlloc, "_v2", void **memory, size_t size)                                             \
    X(cuMemFree, "_v2", void *memory)                                                            \
    X(cuMemAllocAsync, "", void **memory, size_t size, void *stream)                             \
    X(cuMemFreeAsync, "", void *memory, void *stream)                                            \
    X(cuMemcpyHtoDAsync, "_v2", void *memory, const void *host, size_t size, void *stream)       \
    X(cuMemcpyDtoHAsync, "_v2", void *host, const void *memory, size_t size, void *stream)       \
    X(cuMemsetD32Async, "", void *memory, unsigned value, size_t count, void *stream)            \
    X(cuStreamSynchronize, "", void *stream)                                                     \
    X(cuStreamIsCapturing, "", void *stream, int *status)                                        \
    X(cuThreadExchangeStreamCaptureMode, "", int *mode)                                          \
    X(cuModuleLoadData, "", void **module, const void *image)                                    \
    X(cuModuleUnload, "", void *module)                                                          \
    X(cuModuleGetFunction, "", void **function, void *module, const char *name)                  \
    X(cuFuncSetAttribute, "", void *function, int attribute, int value)                          \
    X(cuOccupancyMaxActiveBlocksPerMultiprocessor, "", int *blocks, void *function, int threads, \
      size_t shared)                                                                             \
    X(cuLaunchKernel, "", OW_LAUNCH_PARAMETERS, void **extra)                                    \
    X(cuLaunchCooperativeKernel, "", OW_LAUNCH_PARAMETERS)

#define OW_LAUNCH_PARAMETERS                                                             \
    void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x, \
        unsigned block_y, unsigned block_z, unsigned shared, void *stream, void **arguments

typedef struct ow_driver_functions {
#define DECLARE(name, suffix, ...) ow_cu_result (*name)(__VA_ARGS__);
    OW_DRIVER_FUNCTIONS(DECLARE)
#undef DECLARE
} ow_driver_functions;

/* Valid after ow_driver_load has succeeded. */
extern ow_driver_functions ow_driver;

/* Gives the version as 1000 * major + 10 * minor. One thread at a time may call it. */
ow_status ow_driver_load(int *version);

ow_status ow_driver_fail(ow_cu_result result, const char *function) __attribute__((cold));

static inline ow_status ow_driver_status(ow_cu_result result, const char *function) {
    return result == OW_CU_SUCCESS ? OW_OK : ow_driver_fail(result, function);
}

/* Calls the driver, and gives an ow_status. */
#define OW_CU(function, ...) ow_driver_status(ow_driver.function(__VA_ARGS__), #function)

#endif
