#include "cli/input/config_file.h"

#include "base/file.h"
#include "config/formats/document.h"
#include "config/formats/proto/proto.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/profile/catalog.h"
#include "identity/schema/schema.h"

#include <strings.h>
#include <sys/stat.h>

static const char *const text_extensions[] = {".pbtxt",    ".txtpb",  ".textproto", ".textpb",
                                              ".prototxt", ".config", ".txt",       NULL};
static const char *const binary_extensions[] = {".pb", ".binpb", NULL};

static bool has_extension(const char *path, const char *const *extensions)
{
    const char *dot = strrchr(path, '.');
    for (; dot && *extensions; extensions++)
        if (strcasecmp(dot, *extensions) == 0)
            return true;
    return false;
}

bool config_file_needs_schema(const char *path)
{
    return has_extension(path, text_extensions) || has_extension(path, binary_extensions);
}

bool config_file_is_regular(const char *path)
{
    struct stat status;
    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool config_file_load(struct scope *scope, const char *path, json_t **config, struct error *err)
{
    if (!config_file_needs_schema(path))
        return document_load(scope, path, config, err);
    SCOPE(scratch);
    struct bytes content;
    if (!file_read(&scratch, path, TREE_MAX_TEXT, &content, err))
        return false;
    if (content.size == 0)
        return error_set(err, ERROR_INPUT, "%s is empty; for an empty message, give {} as JSON",
                         path);
    *config = scope_json(scope, has_extension(path, binary_extensions)
                                    ? proto_binary_string(content)
                                    : json_stringn(content.data, content.size));
    return *config ||
           error_set(err, ERROR_INPUT, "%s: invalid UTF-8; save the file as UTF-8", path);
}

bool profile_file_load(struct scope *scope, const char *path, json_t **document, struct error *err)
{
    if (!document_load(scope, path, document, err))
        return false;
    struct bytes name = tree_bytes(member_get(*document, "descriptors"));
    if (!name.data || bytes_skip(&name, PROTO_BINARY_PREFIX) ||
        bytes_skip(&name, SCHEMA_BUILT_IN_PREFIX))
        return true;

    const int directory = *name.data == '/' ? 0 : (int)(basename(path) - path);
    struct bytes set;
    if (!file_read(scope, scope_format(scope, "%.*s%s", directory, path, name.data),
                   PROFILE_MAX_TEXT, &set, err))
        return error_wrap(err, "%s: /descriptors", path);
    json_object_set_new(*document, "descriptors", proto_binary_string(set));
    return true;
}
