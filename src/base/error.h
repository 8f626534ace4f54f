/* A function that can fail returns false and fills a `struct error`. */
#pragma once

#include "base/common.h"

enum error_code {
    ERROR_SYSTEM,      /* not the caller's fault, and trying again will not help */
    ERROR_UNAVAILABLE, /* worth trying again */
    ERROR_INPUT,
    ERROR_TOO_LARGE,
    ERROR_UNSUPPORTED, /* input in a format that expid does not read */
    ERROR_UNAUTHORIZED,
    ERROR_FORBIDDEN,
    ERROR_NOT_FOUND,
    ERROR_METHOD,
    ERROR_TIMEOUT,
    ERROR_CONFLICT,
    ERROR_RATE_LIMIT,
};

struct error {
    enum error_code code;
    char message[1024];
    char pointer[512]; /* the JSON Pointer of the field at fault, or empty */
};

/* Sets the code and the message, and clears the pointer. This and the next two return false, so
 * that a caller can return their result. Text that does not fit is cut. */

bool error_fill(struct error *err, enum error_code code, const char *format, ...) PRINTF_LIKE(3);

/* Puts "context: " before the message, and keeps the code and the pointer. */
bool error_prefix(struct error *err, const char *format, ...) PRINTF_LIKE(2);

/* Puts ": " and the meaning of errno after the message. */
bool error_fill_errno(struct error *err, enum error_code code, const char *format, ...)
    PRINTF_LIKE(3);

/* Call the three functions above through these macros. The wrapper lets the compiler and the static
 * analyzer see that the result is always false. */
static inline bool error_failed(bool filled)
{
    (void)filled;
    return false;
}
#define error_set(...) error_failed(error_fill(__VA_ARGS__))
#define error_wrap(...) error_failed(error_prefix(__VA_ARGS__))
#define error_errno(...) error_failed(error_fill_errno(__VA_ARGS__))
