#include "config/formats/document.h"

#include "base/file.h"
#include "config/formats/json.h"
#include "config/formats/yaml.h"
#include "config/tree.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#define YAML_ADVICE "send it as application/yaml, or name the file .yaml"
#define TOML_ADVICE                                                                                \
    "convert it to JSON first, with: python3 -c 'import json, sys, tomllib; "                      \
    "json.dump(tomllib.load(sys.stdin.buffer), sys.stdout, default=str)' <config.toml "            \
    ">config.json"

static enum document_format format_named(const char *name, size_t size)
{
    static const struct {
        const char *name;
        enum document_format format;
    } formats[] = {{"yaml", DOCUMENT_YAML}, {"yml", DOCUMENT_YAML}, {"toml", DOCUMENT_TOML}};

    for (size_t i = 0; i < ARRAY_LEN(formats); i++)
        if (size == strlen(formats[i].name) && strncasecmp(name, formats[i].name, size) == 0)
            return formats[i].format;
    return DOCUMENT_JSON;
}

enum document_format document_format_of_path(const char *path)
{
    const char *dot = strrchr(path, '.');
    return dot ? format_named(dot + 1, strlen(dot + 1)) : DOCUMENT_JSON;
}

/* The last word of the type decides: application/yaml, text/x-yaml, application/thing+yaml. */
enum document_format document_format_of_media_type(const char *media_type)
{
    if (!media_type)
        return DOCUMENT_JSON;
    const size_t end = strcspn(media_type, "; \t");
    size_t start = end;
    while (start > 0 && !strchr("/-+", media_type[start - 1]))
        start--;
    return format_named(media_type + start, end - start);
}

/* The start of the first line that is neither blank nor a comment, without its indentation. */
static const char *first_line(struct scope *scope, struct bytes text)
{
    bytes_skip(&text, "\uFEFF");
    size_t at = 0;
    for (bool in_comment = false; at < text.size; at++) {
        const char c = text.data[at];
        in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');
        if (!in_comment && !isspace((unsigned char)c))
            break;
    }
    const size_t left = text.size - at;
    char *line = scope_text(scope, (struct bytes){text.data + at, left < 256 ? left : 256});
    line[strcspn(line, "\r\n")] = '\0';
    return line;
}

/* Guesses the format from the first line. Valid JSON is never taken for YAML. */
static enum document_format apparent_format(struct bytes text)
{
    SCOPE(scope);
    const char *line = first_line(&scope, text);
    if (strncmp(line, "---", 3) == 0 || strncmp(line, "- ", 2) == 0 || *line == '%' || *line == '!')
        return DOCUMENT_YAML;

    const char *name = line + strspn(line, "[");
    const char *end = name;
    while (isalnum((unsigned char)*end) || (*end && strchr("_-./", *end)))
        end++;
    const bool has_name = end > name && !isdigit((unsigned char)*name);
    end += strspn(end, " \t");
    if (has_name && *end == (name == line ? '=' : ']'))
        return DOCUMENT_TOML;
    return has_name && name == line && *end == ':' ? DOCUMENT_YAML : DOCUMENT_JSON;
}

bool document_read(struct scope *scope, struct bytes text, enum document_format format,
                   json_t **value, struct error *err)
{
    if (format == DOCUMENT_TOML)
        return error_set(err, ERROR_UNSUPPORTED, "TOML is not read; " TOML_ADVICE);
    if ((format == DOCUMENT_YAML ? yaml_read : json_read)(scope, text, value, err))
        return true;

    const enum document_format apparent = apparent_format(text);
    const size_t size = strlen(err->message);
    if (apparent != format && apparent != DOCUMENT_JSON)
        snprintf(err->message + size, sizeof err->message - size, ". This looks like %s",
                 apparent == DOCUMENT_YAML ? "YAML: " YAML_ADVICE : "TOML: " TOML_ADVICE);
    return false;
}

bool document_load(struct scope *scope, const char *path, json_t **value, struct error *err)
{
    SCOPE(scratch);
    struct bytes text;
    if (!file_read(&scratch, path, TREE_MAX_TEXT, &text, err))
        return false;

    /* A pipe has no extension, so look at the content. */
    enum document_format format = document_format_of_path(path);
    if (!strchr(basename(path), '.') && apparent_format(text) == DOCUMENT_YAML)
        format = DOCUMENT_YAML;
    return document_read(scope, text, format, value, err) || error_wrap(err, "%s", path);
}
