#include "cli/output/print.h"

#include "config/canonical.h"
#include "config/members.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <utf8proc.h>

enum {
    LINE_WIDTH = 80
};

static bool is_unsafe(utf8proc_int32_t c)
{
    return c < ' ' || (c >= 0x7F && c <= 0x9F) || (c >= 0x2028 && c <= 0x202E) ||
           (c >= 0x2066 && c <= 0x2069);
}

const char *print_safe(struct scope *scope, struct bytes text)
{
    struct buffer safe = {.scope = scope};
    for (size_t at = 0; at < text.size;) {
        utf8proc_int32_t c;
        const utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text.data + at,
                                                       (utf8proc_ssize_t)(text.size - at), &c);
        if (size < 0)
            buffer_add(&safe, "\uFFFD");
        else if (is_unsafe(c))
            buffer_format(&safe, "\\u%04x", (unsigned)c);
        else
            buffer_append(&safe, text.data + at, (size_t)size);
        at += size < 0 ? 1 : (size_t)size;
    }
    return buffer_text(&safe);
}

__attribute__((format(printf, 3, 0))) static void print_to(FILE *out, const char *prefix,
                                                           const char *format, va_list args)
{
    SCOPE(scope);
    char *line;
    if (vasprintf(&line, format, args) < 0)
        abort();
    fprintf(out, "%s%s\n", prefix, print_safe(&scope, bytes_of(line)));
    free(line);
}

void print_line(const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_to(stdout, "", format, args);
    va_end(args);
}

void print_note(const char *format, ...)
{
    va_list args;
    fflush(stdout);
    va_start(args, format);
    print_to(stderr, "expid: ", format, args);
    va_end(args);
}

void print_verbatim(struct bytes text)
{
    if (!isatty(STDOUT_FILENO)) {
        fwrite(text.data, 1, text.size, stdout);
        return;
    }
    while (text.size) {
        SCOPE(scope);
        const char *end = memchr(text.data, '\n', text.size);
        const struct bytes line = {text.data, end ? (size_t)(end - text.data) : text.size};
        puts(print_safe(&scope, line));
        text = (struct bytes){text.data + line.size, text.size - line.size};
        bytes_skip(&text, "\n");
    }
}

bool print_flush(struct error *err)
{
    return (fflush(stdout) == 0 && !ferror(stdout)) ||
           error_errno(err, ERROR_SYSTEM, "cannot write the output");
}

/* In JSON, unsafe characters can occur only inside strings, where their \u escapes mean the same.
 * So the escaped text is still the same JSON. */
bool print_confirm(void)
{
    char answer[64];
    fflush(stdout);
    fputs("Go ahead? [y/N] ", stderr);
    return fgets(answer, sizeof answer, stdin) && rpmatch(answer) == 1;
}

void print_json(const json_t *value)
{
    SCOPE(scope);
    puts(print_safe(&scope, canonical_bytes(&scope, value)));
}

static void print_indented(int indent, const char *key, const json_t *value, bool is_last)
{
    SCOPE(scope);
    struct buffer lead = {.scope = &scope};
    buffer_format(&lead, "%*s", indent, "");
    if (key) {
        write_quoted(&lead, bytes_of(key));
        buffer_add(&lead, ": ");
    }
    const struct bytes text = canonical_bytes(&scope, value);
    size_t left = json_object_size(value) + json_array_size(value);
    if (left == 0 || lead.size + text.size < LINE_WIDTH) {
        print_line("%s%s%s", buffer_text(&lead), text.data, is_last ? "" : ",");
        return;
    }

    size_t index;
    const json_t *member;
    print_line("%s%c", buffer_text(&lead), text.data[0]);
    json_object_foreach ((json_t *)value, key, member)
        print_indented(indent + 2, key, member, --left == 0);
    json_array_foreach (value, index, member)
        print_indented(indent + 2, NULL, member, --left == 0);
    print_line("%*s%c%s", indent, "", text.data[text.size - 1], is_last ? "" : ",");
}

void print_json_indented(const json_t *value)
{
    print_indented(0, NULL, value, true);
}

void print_warnings(const json_t *warnings)
{
    size_t index;
    const json_t *warning;
    json_array_foreach (warnings, index, warning) {
        const char *pointer = member_text(warning, "pointer");
        const char *detail = member_text(warning, "detail");
        if (pointer && *pointer && detail && strncmp(detail, pointer, strlen(pointer)) != 0)
            print_note("warning: %s: %s", pointer, detail);
        else if (detail)
            print_note("warning: %s", detail);
    }
}
