#include "cuda/bytes.h"

#include "core/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void ow_bytes_begin(ow_bytes *bytes) {
    bytes->data = bytes->storage;
    bytes->size = 0;
    bytes->capacity = sizeof bytes->storage;
    bytes->status = OW_OK;
    bytes->storage[0] = '\0';
}

ow_status ow_bytes_end(ow_bytes *bytes, ow_status status) {
    if (bytes->data != bytes->storage)
        ow_release(bytes->data);
    return status;
}

char *ow_bytes_extend(ow_bytes *bytes, size_t size) {
    if (bytes->status)
        return nullptr;
    if (size >= bytes->capacity - bytes->size) {
        const size_t capacity = 2 * bytes->capacity + size;
        char *grown = ow_allocate(capacity);
        if (!grown) {
            bytes->status = OW_ERROR_MEMORY;
            return nullptr;
        }
        memcpy(grown, bytes->data, bytes->size);
        ow_bytes_end(bytes, OW_OK);
        bytes->data = grown;
        bytes->capacity = capacity;
    }
    bytes->size += size;
    bytes->data[bytes->size] = '\0';
    return bytes->data + bytes->size - size;
}

void ow_bytes_add(ow_bytes *bytes, const void *data, size_t size) {
    char *place = size ? ow_bytes_extend(bytes, size) : nullptr;
    if (place)
        memcpy(place, data, size);
}

void ow_bytes_print(ow_bytes *bytes, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    const size_t size = (size_t)vsnprintf(nullptr, 0, format, arguments);
    char *place = ow_bytes_extend(bytes, size);
    if (place)
        (void)vsnprintf(place, size + 1, format, again);
    va_end(again);
    va_end(arguments);
}

static uint64_t mix(uint64_t hash, uint64_t word) {
    const uint64_t product = (hash ^ word) * 0x9e3779b97f4a7c15U;
    return product ^ product >> 32;
}

uint64_t ow_hash(uint64_t seed, const void *data, size_t size) {
    const char *next = data;
    uint64_t hash = mix(seed, size), word = 0;
    for (; size >= sizeof word; size -= sizeof word, next += sizeof word) {
        memcpy(&word, next, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; size > 0; size--)
        word = word << 8 | (unsigned char)*next++;
    return mix(hash, word);
}
