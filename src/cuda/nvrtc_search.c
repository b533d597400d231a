#include "cuda/nvrtc_search.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13, MODE = RTLD_NOW | RTLD_LOCAL };

typedef struct folder {
    char path[PATH_MAX];
} folder;

/* That of the shared object that holds `address`; empty if unknown. */
static folder folder_of(const void *address) {
    folder found = {""};
    Dl_info object;
    const char *slash =
        dladdr(address, &object) && object.dli_fname ? strrchr(object.dli_fname, '/') : nullptr;
    if (slash)
        (void)snprintf(found.path, sizeof found.path, "%.*s", (int)(slash - object.dli_fname),
                       object.dli_fname);
    return found;
}

static void *open_in(const char *root, const char *below, const char *name) {
    char path[PATH_MAX];
    const bool is_named =
        root && root[0] && snprintf(path, sizeof path, "%s/%s/%s", root, below, name) < PATH_MAX;
    return is_named ? dlopen(path, MODE) : nullptr;
}

/* In order of preference. */
typedef enum place { IN_PROCESS, IN_WHEEL, ON_SEARCH_PATH, IN_TOOLKIT, PLACE_COUNT } place;

static void *open_at(place place, int major) {
    static const char in_this_object = 0;
    char name[32];
    (void)snprintf(name, sizeof name, "libnvrtc.so.%d", major);
    switch (place) {
    case IN_PROCESS: return dlopen(name, MODE | RTLD_NOLOAD);
    case IN_WHEEL:
        return open_in(folder_of(&in_this_object).path,
                       major == 12 ? "../nvidia/cuda_nvrtc/lib" : "../nvidia/cu13/lib", name);
    case ON_SEARCH_PATH: return dlopen(name, MODE);
    default: {
        const char *home = secure_getenv("CUDA_HOME");
        return open_in(home ? home : "/usr/local/cuda", "lib64", name);
    }
    }
}

ow_status ow_nvrtc_open(int driver_version, void **library) {
    const char *chosen = secure_getenv("OPWELD_NVRTC");
    if (chosen && chosen[0]) {
        *library = dlopen(chosen, MODE);
        return *library ? OW_OK
                        : ow_fail(OW_ERROR_DEVICE,
                                  "OPWELD_NVRTC names a library that could not be loaded (%s)",
                                  dlerror());
    }
    const bool takes_newest = driver_version / 1000 >= NEWEST_MAJOR;
    for (place place = IN_PROCESS; place < PLACE_COUNT; place++) {
        for (int major = takes_newest ? NEWEST_MAJOR : OLDEST_MAJOR; major >= OLDEST_MAJOR;
             major--) {
            *library = open_at(place, major);
            if (*library)
                return OW_OK;
        }
    }
    return ow_fail(OW_ERROR_DEVICE,
                   "NVRTC, which compiles the GPU's kernels, was not found (libnvrtc.so.12%s); run "
                   "`pip install \"opweld[cuda]\"`%s, or set OPWELD_NVRTC to the library's path",
                   takes_newest ? " or .13" : "",
                   takes_newest ? "" : " (this driver needs the wheel nvidia-cuda-nvrtc-cu12)");
}

void ow_nvrtc_open_builtins(const void *nvrtc_function, int major, int minor) {
    char name[64];
    (void)snprintf(name, sizeof name, "libnvrtc-builtins.so.%d.%d", major, minor);
    /* If it is elsewhere, NVRTC finds it or says so itself. */
    (void)open_in(folder_of(nvrtc_function).path, ".", name);
}
