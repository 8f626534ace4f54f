#include "config/document.h"

#include "base/file.h"
#include "config/json.h"
#include "config/tree.h"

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

bool document_read(struct scope *scope, struct bytes text, enum document_format format,
                   json_t **value, struct error *err)
{
    if (format != DOCUMENT_JSON)
        return error_set(err, ERROR_UNSUPPORTED, "only JSON is read");
    return json_read(scope, text, value, err);
}

bool document_load(struct scope *scope, const char *path, json_t **value, struct error *err)
{
    SCOPE(scratch);
    struct bytes text;
    if (!file_read(&scratch, path, TREE_MAX_TEXT, &text, err))
        return false;
    return document_read(scope, text, document_format_of_path(path), value, err) ||
           error_wrap(err, "%s", path);
}
