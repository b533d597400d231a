#include "cuda/driver.h"

#include <dlfcn.h>

ow_driver_functions ow_driver;

ow_status ow_driver_fail(ow_cu_result result, const char *function) {
    const char *text = nullptr;
    if (ow_driver.cuGetErrorString(result, &text) != OW_CU_SUCCESS)
        text = "unknown error";
    return ow_fail(result == OW_CU_OUT_OF_MEMORY ? OW_ERROR_MEMORY : OW_ERROR_DEVICE,
                   "the CUDA driver's %s failed: %s (%d)", function, text, (int)result);
}

ow_status ow_driver_load(int *version) {
    enum { OLDEST = 12000 };
    static const char *const remedy = "install NVIDIA's driver, release 525 or later";
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return ow_fail(OW_ERROR_DEVICE, "the CUDA driver could not be loaded (%s); %s", dlerror(),
                       remedy);
    bool is_whole = true;
#define FIND(name, suffix, ...)                                            \
    ow_driver.name = (typeof(ow_driver.name))dlsym(library, #name suffix); \
    is_whole &= ow_driver.name != nullptr;
    OW_DRIVER_FUNCTIONS(FIND)
#undef FIND
    if (is_whole)
        OW_TRY(OW_CU(cuDriverGetVersion, version));
    if (!is_whole || *version < OLDEST)
        return ow_fail(OW_ERROR_DEVICE, "the CUDA driver is older than CUDA 12; %s", remedy);
    return OW_CU(cuInit, 0);
}
