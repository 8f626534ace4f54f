#include "compat/fingerprint.h"

#include "compat/clgen.h"
#include "config/members.h"
#include "config/tree.h"
#include "identity/schema/request.h"

/* Only hex digests become labels. That excludes CLgen's "null", and content IDs of other forms,
 * which have not been through the secrets rules yet. */
static bool is_digest(struct bytes id)
{
    return id.size && strspn(id.data, "0123456789abcdef") == id.size;
}

bool fingerprint_labels(struct scope *scope, const struct catalog *catalog, const json_t *request,
                        json_t **labels, struct error *err)
{
    static const struct {
        const char *kind;
        const char *member;
    } ids[] = {{"corpus", "content_id"},
               {"preprocessed", "preprocessed_id"},
               {"encoded", "encoded_id"},
               {"model", "model_id"},
               {"sampler", "sampler_id"}};
    *labels = NULL;
    const char *name = member_text(request, "profile");
    const struct profile *profile = name ? catalog_find(catalog, name) : NULL;
    if (!profile || !profile_extends(profile, "clgen"))
        return true;

    json_t *found = scope_json(scope, json_object());
    json_t *read = scope_json(scope, json_copy((json_t *)request));
    if (!schema_apply(scope, profile, read, err))
        return false;
    clgen_describe_request(scope, read, found);
    *labels = scope_json(scope, json_object());
    for (size_t i = 0; i < ARRAY_LEN(ids); i++) {
        json_t *id = json_object_get(found, ids[i].member);
        if (is_digest(tree_bytes(id)))
            json_object_set_new(*labels, ids[i].kind, json_pack("{sO}", "clgen", id));
    }
    return true;
}
