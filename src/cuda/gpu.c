#include "cuda/gpu.h"

#include "cuda/nvrtc.h"

#include <pthread.h>
#include <stdatomic.h>

enum { MOST_DEVICES = 64, OLDEST_CAPABILITY = 75, LARGE_PARAMETERS_FROM = 12010 };

typedef struct slot {
    ow_gpu gpu;
    atomic_bool is_ready;
    void *_Atomic context; /* retained for good, since the kernels are loaded into it */
} slot;

static slot slots[MOST_DEVICES];
static pthread_mutex_t setting_up = PTHREAD_MUTEX_INITIALIZER;

/* A failure is not remembered: importing PyTorch may yet bring the compiler. */
static ow_status load_libraries(int *driver_version) {
    static int loaded_version;
    if (!loaded_version) {
        OW_TRY(ow_driver_load(driver_version));
        OW_TRY(ow_nvrtc_load(*driver_version));
        loaded_version = *driver_version;
    }
    *driver_version = loaded_version;
    return OW_OK;
}

static ow_status read_attributes(ow_gpu *gpu) {
    int major = 0, minor = 0;
    const struct {
        int *value;
        ow_cu_device_attribute attribute;
    } wanted[] = {
        {&major, OW_CU_CAPABILITY_MAJOR},
        {&minor, OW_CU_CAPABILITY_MINOR},
        {&gpu->processors, OW_CU_PROCESSORS},
        {&gpu->shared_per_processor, OW_CU_SHARED_PER_PROCESSOR},
        {&gpu->launches_cooperatively, OW_CU_COOPERATIVE_LAUNCH},
        {&gpu->has_memory_pools, OW_CU_MEMORY_POOLS},
    };
    for (int32_t k = 0; k < OW_LENGTH(wanted); k++)
        OW_TRY(OW_CU(cuDeviceGetAttribute, wanted[k].value, wanted[k].attribute, gpu->handle));
    gpu->capability = 10 * major + minor;
    if (gpu->capability < OLDEST_CAPABILITY)
        return ow_fail(OW_ERROR_DEVICE,
                       "cuda:%d has compute capability %d.%d; it must have 7.5 or more", gpu->index,
                       major, minor);
    return OW_OK;
}

static ow_status set_up(int index) {
    ow_gpu gpu = {.index = index};
    int count = 0;
    OW_TRY(load_libraries(&gpu.driver_version));
    OW_TRY(OW_CU(cuDeviceGetCount, &count));
    if (index >= count)
        return ow_fail(OW_ERROR_DEVICE, "there is no device cuda:%d; the driver sees %d", index,
                       count);
    if (slots[index].is_ready)
        return OW_OK;
    OW_TRY(OW_CU(cuDeviceGet, &gpu.handle, index));
    OW_TRY(read_attributes(&gpu));
    const bool is_recent =
        gpu.driver_version >= LARGE_PARAMETERS_FROM && ow_nvrtc_version() >= LARGE_PARAMETERS_FROM;
    gpu.parameter_limit = is_recent ? OW_LARGE_PARAMETERS : OW_SMALL_PARAMETERS;
    slots[index].gpu = gpu;
    slots[index].is_ready = true;
    return OW_OK;
}

ow_status ow_gpu_find(ow_device device, const ow_gpu **gpu) {
    if (device.index < 0 || device.index >= MOST_DEVICES) {
        ow_fail(OW_ERROR_DEVICE, "there is no device cuda:%d; an index must be from 0 to %d",
                device.index, MOST_DEVICES - 1);
        return OW_ERROR_DEVICE;
    }
    if (!slots[device.index].is_ready) {
        pthread_mutex_lock(&setting_up);
        const ow_status status = set_up(device.index);
        pthread_mutex_unlock(&setting_up);
        OW_TRY(status);
    }
    *gpu = &slots[device.index].gpu;
    return OW_OK;
}

ow_status ow_gpu_enter(ow_device device, ow_gpu_visit *visit) {
    OW_TRY(ow_gpu_find(device, &visit->gpu));
    void *primary = slots[device.index].context, *current = nullptr;
    if (!primary) { /* threads that race here get the same one */
        OW_TRY(OW_CU(cuDevicePrimaryCtxRetain, &primary, visit->gpu->handle));
        slots[device.index].context = primary;
    }
    OW_TRY(OW_CU(cuCtxGetCurrent, &current));
    visit->pushed = current != primary;
    return visit->pushed ? OW_CU(cuCtxPushCurrent, primary) : OW_OK;
}

ow_status ow_gpu_leave(const ow_gpu_visit *visit, ow_status status) {
    void *popped = nullptr;
    const ow_cu_result result = visit->pushed ? ow_driver.cuCtxPopCurrent(&popped) : OW_CU_SUCCESS;
    return status ? status : ow_driver_status(result, "cuCtxPopCurrent");
}
