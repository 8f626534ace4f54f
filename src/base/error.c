#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a temporary buffer, because the arguments may point into `err` itself. */
__attribute__((format(printf, 3, 0))) static void describe(struct error *err, const char *cause,
                                                           const char *format, va_list args)
{
    char message[sizeof err->message];
    const int size = vsnprintf(message, sizeof message, format, args);
    if (cause && size >= 0 && (size_t)size < sizeof message)
        snprintf(message + size, sizeof message - (size_t)size, ": %s", cause);
    memcpy(err->message, message, sizeof message);
}

bool error_fill(struct error *err, enum error_code code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    describe(err, NULL, format, args);
    va_end(args);
    err->code = code;
    err->pointer[0] = '\0';
    return false;
}

bool error_prefix(struct error *err, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    const struct error cause = *err;
    describe(err, cause.message, format, args);
    va_end(args);
    return false;
}

bool error_fill_errno(struct error *err, enum error_code code, const char *format, ...)
{
    char reason[128];
    va_list args;
    va_start(args, format);
    describe(err, strerror_r(errno, reason, sizeof reason), format, args);
    va_end(args);
    err->code = code;
    err->pointer[0] = '\0';
    return false;
}
