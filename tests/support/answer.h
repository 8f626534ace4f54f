/* The service's answer to a call, and checks on it. A failure shows the call and the answer. */
#pragma once

#include "support/test.h"

struct answer {
    const char *method;
    const char *path;
    struct bytes sent;

    bool arrived;
    int status; /* 0 if there was no reply; `text` then says why */
    double seconds;
    const char *text;
    json_t *json;    /* NULL unless the body is strict JSON */
    json_t *headers; /* by lower-case name */
};

/* What is at a JSON Pointer in the body. Each fails the test if nothing of its type is there. */
json_t *json_at(const struct answer *answer, const char *format, ...) PRINTF_LIKE(2);
const char *text_at(const struct answer *answer, const char *format, ...) PRINTF_LIKE(2);
double number_at(const struct answer *answer, const char *pointer);
size_t count_at(const struct answer *answer, const char *pointer);

/* NULL if it is absent. */
const char *answer_header(const struct answer *answer, const char *name);

/*
 * Checks the status, and that the body matches a pattern: JSON with ' for ". An object may have
 * more members than its pattern, unless that is {}. "~TEXT" matches any string that holds TEXT.
 * Gives the answer.
 */
#define expect(answer, status, ...)                                                                \
    answer_check(answer, status, test_quoted(__VA_ARGS__), __FILE__, __LINE__)
#define expect_status(answer, status) answer_check(answer, status, NULL, __FILE__, __LINE__)

struct answer *answer_check(struct answer *answer, int status, const char *pattern,
                            const char *file, int line);

bool json_matches(const json_t *value, const json_t *pattern);
