/* What every test program uses. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "config/tree.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

/* A scope that lasts as long as the program. */
struct scope *test_scope(void);

/* In a function like printf, the text that its arguments make. It lasts as long as the program. */
#define TEST_FORMAT(format)                                                                        \
    ({                                                                                             \
        va_list args_;                                                                             \
        va_start(args_, format);                                                                   \
        char *text_ = test_vformat(format, args_);                                                 \
        va_end(args_);                                                                             \
        text_;                                                                                     \
    })
char *test_vformat(const char *format, va_list args) __attribute__((format(printf, 1, 0)));

/* Formats text, and turns each ' into ". */
char *test_quoted(const char *format, ...) PRINTF_LIKE(1);

/* A path in the source tree. */
const char *test_source(const char *path);

/* A path in the public data that may lie beside the source tree. Skips the test if it is absent. */
const char *test_public(const char *path);

/* The paths that match a shell pattern, and then NULL. Fails the test if there are none. */
const char *const *test_glob(const char *pattern);

/* These fail the test on any error. */
struct bytes test_file(const char *path);
json_t *test_json(const char *format, ...) PRINTF_LIKE(1);
json_t *test_json_lines(const char *path);

/* The canonical form. */
const char *test_text(const json_t *value);

/* The next number below `bound` from a seeded sequence. */
uint64_t test_random(uint64_t *seed, uint64_t bound);

#define assert_json(value, expected)                                                               \
    assert_string_equal(test_text(value), test_text(test_json("%s", expected)))

#define assert_contains(text, part)                                                                \
    do {                                                                                           \
        const char *whole_ = (text);                                                               \
        if (!whole_ || !strstr(whole_, part))                                                      \
            fail_msg("\"%s\" lacks \"%s\"", whole_ ? whole_ : "(null)", part);                     \
    } while (0)

/* Fails with the error's message unless `call` succeeds. */
#define assert_ok(call, err)                                                                       \
    do {                                                                                           \
        if (!(call)) {                                                                             \
            fail_msg("%s", (err).message);                                                         \
            __builtin_unreachable();                                                               \
        }                                                                                          \
    } while (0)
