#ifndef OW_CUDA_NVRTC_SEARCH_H
#define OW_CUDA_NVRTC_SEARCH_H

#include "core/error.h"

/* Opens an NVRTC whose code the driver can load, or says how to get one. */
ow_status ow_nvrtc_open(int driver_version, void **library);

/* NVRTC asks for its companion library by name alone, which fails in a wheel's folder. */
void ow_nvrtc_open_builtins(const void *nvrtc_function, int major, int minor);

#endif
