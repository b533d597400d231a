/* Compiling a kernel's source, which may include the files of device/ by name. */
#ifndef OW_CUDA_NVRTC_H
#define OW_CUDA_NVRTC_H

#include "cuda/bytes.h"

/* One thread at a time may call it. The others here need it to have succeeded. */
ow_status ow_nvrtc_load(int driver_version);

/* 1000 * major + 10 * minor. */
int ow_nvrtc_version(void);

/* Adds all that the code for a device depends on, apart from the source. */
void ow_nvrtc_identify(int capability, ow_bytes *identity);

/* Adds machine code to `image`; or PTX, for a device that is newer than the compiler. */
ow_status ow_nvrtc_compile(const char *source, int capability, ow_bytes *image);

#endif
