#include "core/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

enum { MESSAGE_SIZE = 2048 };

static thread_local char message[MESSAGE_SIZE];

const char *ow_last_error(void) {
    return message;
}

ow_status ow_fail(ow_status status, const char *format, ...) {
    char text[MESSAGE_SIZE] = ""; /* an argument may be the old message */
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, sizeof text);
    return status;
}

ow_status ow_fail_in(ow_status status, const char *format, ...) {
    char context[MESSAGE_SIZE / 2];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
    return ow_fail(status, "%s: %s", context, message);
}

void ow_text_append(ow_text *text, const char *format, ...) {
    const size_t used = strlen(text->text);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text->text + used, sizeof text->text - used, format, arguments);
    va_end(arguments);
}

ow_status ow_check_list(const char *what, const void *list, int32_t count, int32_t limit) {
    if (count > limit)
        return ow_fail(OW_ERROR_LIMIT, "%d %s are above the limit of %d", count, what, limit);
    if (count < 0 || (count > 0 && !list))
        return ow_fail(OW_ERROR_ARGUMENT, "the %s are null or have a negative count", what);
    return OW_OK;
}
