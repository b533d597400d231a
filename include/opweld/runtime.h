/* Where and how work runs: instruction sets, threads, memory, streams. */
#ifndef OPWELD_RUNTIME_H
#define OPWELD_RUNTIME_H

#include <opweld/tensor.h>

OW_BEGIN_C

OW_API const char *ow_version(void);

/* The instruction set in use: "avx512", "avx2", "neon" or "baseline". It is the best that the
 * machine has, or the one that OPWELD_ISA names. If the machine lacks that one, this gives NULL
 * and a message, and so does every call on the CPU. */
OW_API const char *ow_isa(void);

/* The most threads that a call from this thread uses: OpenMP's setting, or 1 without OpenMP. */
OW_API int32_t ow_threads(void);
OW_API void ow_set_threads(int32_t count);

/* One line on the device; or a failure that says what is missing and how to get it. */
OW_API ow_status ow_device_describe(ow_device device, char *text, size_t size);

/* Replaces malloc and free; NULL brings them back. Call it while the library holds no memory. */
typedef struct ow_host_allocator {
    void *(*allocate)(size_t size);
    void (*release)(void *memory);
} ow_host_allocator;
OW_API void ow_set_host_allocator(const ow_host_allocator *allocator);

/* GPU memory in stream order: work already queued on the stream may still use what is released. */
typedef struct ow_device_allocator {
    void *(*allocate)(void *user, size_t size, ow_device device, void *stream);
    void (*release)(void *user, void *memory, ow_device device, void *stream);
    void *user;
} ow_device_allocator;

/* Scratch memory that grows to fit and is kept between calls. It serves one call at a time, and on
 * a GPU one stream at a time. */
typedef struct ow_workspace ow_workspace;
OW_API ow_status ow_workspace_create(ow_workspace **workspace);
OW_API void ow_workspace_destroy(ow_workspace *workspace);
OW_API size_t ow_workspace_size(const ow_workspace *workspace);

/* Every field may be zero, and a null context means that all are. */
typedef struct ow_context {
    ow_workspace *workspace;              /* NULL: scratch lasts for the one call */
    void *stream;                         /* a CUstream; NULL is the default stream */
    const ow_device_allocator *allocator; /* NULL: the driver's; must outlive the workspace */
    bool wait;                            /* wait for the GPU, and so report bad labels */
} ow_context;

/* Memory on any device, for programs that have no GPU runtime of their own. Copies wait. */
OW_API ow_status ow_device_allocate(ow_device device, size_t size, void **memory);
OW_API void ow_device_release(ow_device device, void *memory);
OW_API ow_status ow_device_write(ow_device device, void *memory, const void *host, size_t size);
OW_API ow_status ow_device_read(ow_device device, void *host, const void *memory, size_t size);

OW_END_C

#endif
