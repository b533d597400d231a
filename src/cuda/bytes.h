/* A string of bytes that grows: a cache key, a kernel's source, or its machine code. */
#ifndef OW_CUDA_BYTES_H
#define OW_CUDA_BYTES_H

#include "core/error.h"

/* It starts out in its own storage, so it may not be copied. Once an allocation has failed, all
 * that is added is dropped, so a writer need check only at the end. */
typedef struct ow_bytes {
    char *data; /* a zero follows the last byte */
    size_t size, capacity;
    ow_status status;
    char storage[1024];
} ow_bytes;

void ow_bytes_begin(ow_bytes *bytes);
/* Gives `status` back. */
ow_status ow_bytes_end(ow_bytes *bytes, ow_status status);

/* Gives the place for `size` more bytes, or nullptr. */
char *ow_bytes_extend(ow_bytes *bytes, size_t size);
void ow_bytes_add(ow_bytes *bytes, const void *data, size_t size);
void ow_bytes_print(ow_bytes *bytes, const char *format, ...) __attribute__((format(printf, 2, 3)));

uint64_t ow_hash(uint64_t seed, const void *data, size_t size);

#endif
