#ifndef OW_CORE_ERROR_H
#define OW_CORE_ERROR_H

#include <inttypes.h>
#include <opweld/status.h>

#define OW_TRY(call)                             \
    do {                                         \
        const ow_status tried = (call);          \
        if (__builtin_expect(tried != OW_OK, 0)) \
            return tried;                        \
    } while (0)

#define OW_LENGTH(array) ((int32_t)(sizeof(array) / sizeof((array)[0])))

/* Puts "context: " in front of this thread's message, and returns `status`. */
ow_status ow_fail_in(ow_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3), cold));

/* Checks a list that a caller passed. `what` is a plural. */
ow_status ow_check_list(const char *what, const void *list, int32_t count, int32_t limit);

/* A piece of a message, returned by value so that it can stand in an argument list. */
typedef struct ow_text {
    char text[400];
} ow_text;

void ow_text_append(ow_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

#endif
