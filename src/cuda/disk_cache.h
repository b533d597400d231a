/* Compiled kernels on disk. Whatever goes wrong here is only a miss. */
#ifndef OW_CUDA_DISK_CACHE_H
#define OW_CUDA_DISK_CACHE_H

#include "cuda/bytes.h"

/* `identity` is all that the image depends on. `image` is empty, and stays so after a miss. */
bool ow_disk_cache_read(const ow_bytes *identity, ow_bytes *image);
void ow_disk_cache_write(const ow_bytes *identity, const ow_bytes *image);

#endif
