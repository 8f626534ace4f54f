#include "support/test.h"

#include "base/file.h"
#include "config/canonical.h"
#include "config/formats/json.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

struct scope *test_scope(void)
{
    static struct scope scope;
    return &scope;
}

char *test_vformat(const char *format, va_list args)
{
    char *text;
    assert_true(vasprintf(&text, format, args) >= 0);
    return scope_adopt(test_scope(), text, free);
}

char *test_quoted(const char *format, ...)
{
    char *text = TEST_FORMAT(format);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    return text;
}

const char *test_source(const char *path)
{
    const char *root = getenv("EXPID_SOURCE");
    return scope_format(test_scope(), "%s/%s", root ? root : ".", path);
}

const char *test_public(const char *path)
{
    const char *found = test_source(scope_format(test_scope(), "../shared/public/%s", path));
    if (access(found, R_OK) != 0) {
        print_message("skipped: there is no %s\n", found);
        skip();
    }
    return found;
}

const char *const *test_glob(const char *pattern)
{
    glob_t *matches = SCOPE_NEW(test_scope(), glob_t);
    if (glob(pattern, 0, NULL, matches) != 0)
        fail_msg("nothing matches %s", pattern);
    return (const char *const *)matches->gl_pathv;
}

struct bytes test_file(const char *path)
{
    struct bytes content;
    struct error err;
    assert_ok(file_read(test_scope(), path, 64 * MIB, &content, &err), err);
    return content;
}

json_t *test_json(const char *format, ...)
{
    const char *text = TEST_FORMAT(format);
    json_t *value;
    struct error err;
    assert_ok(json_read(test_scope(), bytes_of(text), &value, &err), err);
    return value;
}

json_t *test_json_lines(const char *path)
{
    json_t *lines = scope_json(test_scope(), json_array());
    char *rest = scope_text(test_scope(), test_file(path));
    for (const char *line; (line = strsep(&rest, "\n"));)
        if (*line)
            json_array_append(lines, test_json("%s", line));
    assert_true(json_array_size(lines) > 0);
    return lines;
}

const char *test_text(const json_t *value)
{
    return value ? canonical_bytes(test_scope(), value).data : "(missing)";
}

/* A linear congruential step, whose high bits are the random ones. */
uint64_t test_random(uint64_t *seed, uint64_t bound)
{
    *seed = *seed * 6364136223846793005U + 1442695040888963407U;
    return (*seed ^ *seed >> 32) % bound;
}
