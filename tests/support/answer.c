#include "support/answer.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

static void show(const struct answer *answer)
{
    const struct bytes sent = answer->sent;
    /* cmocka's own printing cuts at 1024 bytes. */
    fprintf(stderr, "asked:    %s %s %.*s\nanswered: %d %.4000s\n", answer->method, answer->path,
            sent.size < 2000 ? (int)sent.size : 2000, sent.data ? sent.data : "", answer->status,
            answer->text);
}

static json_t *follow(const struct answer *answer, const char *pointer)
{
    SCOPE(scope);
    json_t *value = answer->json;
    char *rest = scope_text(&scope, bytes_of(pointer));
    strsep(&rest, "/");
    for (const char *key; (key = strsep(&rest, "/"));)
        value = json_is_array(value) && isdigit((unsigned char)*key)
                    ? json_array_get(value, strtoul(key, NULL, 10))
                    : json_object_get(value, key);
    return value;
}

static void require(bool found, const struct answer *answer, const char *what, const char *pointer)
{
    if (!found) {
        show(answer);
        fail_msg("there is no %s at %s", what, pointer);
        __builtin_unreachable();
    }
}

json_t *json_at(const struct answer *answer, const char *format, ...)
{
    const char *pointer = TEST_FORMAT(format);
    json_t *value = follow(answer, pointer);
    require(value, answer, "value", pointer);
    return value;
}

const char *text_at(const struct answer *answer, const char *format, ...)
{
    const char *pointer = TEST_FORMAT(format);
    const char *text = json_string_value(follow(answer, pointer));
    require(text, answer, "string", pointer);
    return text;
}

double number_at(const struct answer *answer, const char *pointer)
{
    const json_t *value = follow(answer, pointer);
    require(json_is_number(value), answer, "number", pointer);
    return json_number_value(value);
}

size_t count_at(const struct answer *answer, const char *pointer)
{
    const json_t *value = follow(answer, pointer);
    require(json_is_array(value), answer, "array", pointer);
    return json_array_size(value);
}

const char *answer_header(const struct answer *answer, const char *name)
{
    return json_string_value(json_object_get(answer->headers, name));
}

bool json_matches(const json_t *value, const json_t *pattern)
{
    if (json_object_size(pattern) > 0) {
        const char *key;
        json_t *member;
        json_object_foreach ((json_t *)pattern, key, member)
            if (!json_matches(json_object_get(value, key), member))
                return false;
        return true;
    }
    if (json_array_size(pattern) > 0) {
        for (size_t i = 0; i < json_array_size(pattern); i++)
            if (!json_matches(json_array_get(value, i), json_array_get(pattern, i)))
                return false;
        return json_array_size(value) == json_array_size(pattern);
    }
    const char *text = json_string_value(pattern);
    if (text && *text == '~')
        return json_is_string(value) && strstr(json_string_value(value), text + 1);
    return value && tree_equal(value, pattern);
}

struct answer *answer_check(struct answer *answer, int status, const char *pattern,
                            const char *file, int line)
{
    if (answer->status != status ||
        (pattern && !json_matches(answer->json, test_json("%s", pattern)))) {
        show(answer);
        fprintf(stderr, "expected: %d %s\n", status, pattern ? pattern : "");
        _fail(file, line);
    }
    return answer;
}
