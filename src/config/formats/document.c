#include "config/formats/document.h"

#include "base/file.h"
#include "config/formats/json.h"
#include "config/formats/toml.h"
#include "config/formats/wandb.h"
#include "config/formats/yaml.h"
#include "config/tree.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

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

/* Guesses the format from the first line. A JSON object is never taken for another. */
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

/* What to do about a text that could not be read as `format`, or NULL. */
static const char *advice_for(struct bytes text, enum document_format format, const char *fault)
{
    const enum document_format apparent = apparent_format(text);
    if (apparent != format && apparent == DOCUMENT_YAML)
        return "This looks like YAML: send it as application/yaml, or name the file .yaml";
    if (apparent != format && apparent == DOCUMENT_TOML)
        return "If this is TOML, send it as application/toml, or name the file .toml";
    if (strstr(fault, JSON_COMMENT_FAULT))
        return "Remove them, or convert the file as DeepSpeed reads it: python3 -m hjson.tool -j "
               "FILE";
    return NULL;
}

bool document_read(struct scope *scope, struct bytes text, enum document_format format,
                   json_t **value, struct error *err)
{
    static bool (*const readers[])(struct scope *, struct bytes, json_t **, struct error *) = {
        [DOCUMENT_JSON] = json_read, [DOCUMENT_YAML] = yaml_read, [DOCUMENT_TOML] = toml_read};
    if (readers[format](scope, text, value, err)) {
        if (format == DOCUMENT_YAML)
            wandb_unwrap(*value);
        return true;
    }
    const char *advice = advice_for(text, format, err->message);
    const size_t size = strlen(err->message);
    if (advice)
        snprintf(err->message + size, sizeof err->message - size, ". %s", advice);
    return false;
}

static bool check_is_data(const char *path, struct error *err)
{
    static const struct {
        const char *extension, *language, *dump;
    } programs[] = {
        {".py", "Python", "the values that it makes"},
        {".gin", "gin", "its bindings"},
        {".jsonnet", "Jsonnet", "what 'jsonnet FILE' prints"},
    };
    const char *dot = strrchr(path, '.');
    for (size_t i = 0; dot && i < ARRAY_LEN(programs); i++)
        if (strcasecmp(dot, programs[i].extension) == 0)
            return error_set(
                err, ERROR_INPUT,
                "%.300s: this is a %s program, which expid does not run; name it in the "
                "command of 'expid run', where it counts as an input, or save %s as JSON",
                path, programs[i].language, programs[i].dump);
    return true;
}

bool document_load(struct scope *scope, const char *path, json_t **value, struct error *err)
{
    SCOPE(scratch);
    struct bytes text;
    if (!check_is_data(path, err) || !file_read(&scratch, path, TREE_MAX_TEXT, &text, err))
        return false;

    /* A pipe has no extension, so look at the content. */
    const enum document_format format =
        strchr(basename(path), '.') ? document_format_of_path(path) : apparent_format(text);
    return document_read(scope, text, format, value, err) || error_wrap(err, "%s", path);
}
