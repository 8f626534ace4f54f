#include "cli/launch/asked.h"

#include "base/buffer.h"
#include "base/digest.h"
#include "base/file.h"
#include "cli/project/inputs.h"
#include "content/content.h"

#include <fnmatch.h>

struct asked asked_about(struct scope *scope, const struct project *project, const struct id *model)
{
    const char *cache = content_cache_directory(scope);
    const struct id digest =
        id_of(bytes_of(scope_format(scope, "%s %s", id_hex(model).text, project->root)));
    const char *key = scope_format(scope, "%s", id_hex(&digest).text);
    return (struct asked){cache ? scope_format(scope, "%s/asked/%.3s", cache, key) : NULL, key};
}

void asked_add_digests(struct asked asked, const struct project *project, json_t *inputs)
{
    SCOPE(scope);
    json_t *kept = asked.path ? scope_json(&scope, json_load_file(asked.path, 0, NULL)) : NULL;
    json_t *names = scope_json(&scope, json_array()), *name;
    size_t index;
    json_array_foreach (json_object_get(kept, asked.key), index, name)
        if (json_is_string(name) && !json_object_get(inputs, json_string_value(name)))
            json_array_append(names, name);
    inputs_digest_all(project, names, inputs);
}

void asked_remember(struct asked asked, const json_t *inputs)
{
    SCOPE(scope);
    struct error ignored;
    json_t *names = scope_json(&scope, json_array());
    const char *name;
    const json_t *digest;
    json_object_foreach ((json_t *)inputs, name, digest) {
        /* A launch that has stages settles them first, and asks afresh. */
        if (fnmatch("@(output|recipe):*", name, FNM_EXTMATCH) == 0)
            return;
        json_array_append_new(names, json_string(name));
    }
    if (!asked.path || json_array_size(names) == 0)
        return;
    const json_t *kept = scope_json(&scope, json_pack("{s:O}", asked.key, names));
    file_replace(asked.path, bytes_of(scope_dump(&scope, kept, JSON_COMPACT)), &ignored);
}
