/* The part of the DLPack 1.x ABI in use. A test compares it with the header that PyTorch ships. */
#ifndef OW_NATIVE_DLPACK_H
#define OW_NATIVE_DLPACK_H

#include <stdint.h>

enum { DL_MAJOR_VERSION = 1 };
enum { DL_CPU = 1, DL_CUDA = 2, DL_CUDA_HOST = 3 };
enum { DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4, DL_BOOL = 6 };

typedef struct dl_tensor {
    void *data;
    struct {
        int32_t device_type, device_id;
    } device;
    int32_t ndim;
    struct {
        uint8_t code, bits;
        uint16_t lanes;
    } dtype;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_version {
    uint32_t major, minor;
} dl_version;

typedef struct dl_managed {
    dl_version version;
    void *manager_ctx;
    void (*deleter)(struct dl_managed *self);
    uint64_t flags;
    struct dl_tensor dl_tensor;
} dl_managed;

typedef struct dl_exchange {
    struct {
        dl_version version;
        void *prev_api;
    } header;
    int (*managed_tensor_allocator)(dl_tensor *prototype, dl_managed **out, void *error_context,
                                    void (*set_error)(void *error_context, const char *kind,
                                                      const char *message));
    int (*managed_tensor_from_py_object_no_sync)(void *object, dl_managed **out);
    int (*managed_tensor_to_py_object_no_sync)(dl_managed *tensor, void **object);
    int (*dltensor_from_py_object_no_sync)(void *object, dl_tensor *out);
    int (*current_work_stream)(int32_t device_type, int32_t device_id, void **stream);
} dl_exchange;

#endif
