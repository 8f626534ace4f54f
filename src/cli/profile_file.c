#include "cli/profile_file.h"

#include "base/file.h"
#include "config/document.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/catalog.h"
#include "identity/schema.h"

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
