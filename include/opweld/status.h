/* How calls fail. The library never prints, aborts or exits. */
#ifndef OPWELD_STATUS_H
#define OPWELD_STATUS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define OW_BEGIN_C extern "C" {
#define OW_END_C }
#else
#define OW_BEGIN_C
#define OW_END_C
#endif

#ifndef OW_API
#define OW_API __attribute__((visibility("default")))
#endif

OW_BEGIN_C

typedef enum ow_status {
    OW_OK = 0,
    OW_ERROR_ARGUMENT,    /* a null pointer, a wrong count, operands that overlap */
    OW_ERROR_DTYPE,       /* a dtype that a port does not take, or two that do not mix */
    OW_ERROR_SHAPE,       /* shapes that do not fit together */
    OW_ERROR_ATTRIBUTE,   /* an unknown or missing attribute, or a bad value for one */
    OW_ERROR_VALUE,       /* bad data, such as a label out of range */
    OW_ERROR_GRAPH,       /* a cycle, a dangling edge, a repeated name */
    OW_ERROR_UNSUPPORTED, /* sound, but not something that opweld runs */
    OW_ERROR_LIMIT,       /* past a stated limit */
    OW_ERROR_MEMORY,      /* an allocation failed */
    OW_ERROR_DEVICE,      /* the GPU, its driver or its compiler is missing or failed */
} ow_status;

/* The message of this thread's latest failure. It stays until the thread's next failure. */
OW_API const char *ow_last_error(void);

/* Sets this thread's message and returns `status`: for the rules and kernels of your operators. */
OW_API ow_status ow_fail(ow_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

OW_END_C

#endif
