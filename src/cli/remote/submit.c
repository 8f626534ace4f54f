#include "cli/remote/submit.h"

#include "config/tree.h"

bool submit_check_profiles(struct remote *remote, struct error *err)
{
    json_t *files;
    if (client_is_offline(&remote->client)) /* `expid sync` compares the IDs instead. */
        return true;
    if (!request_profile_files(remote->call, &files, err))
        return false;

    const char *name;
    const json_t *document;
    json_object_foreach (files, name, document) {
        const bool is_stored = remote_call(remote, "GET", "/v1/profiles/{}", name, err);
        if (!is_stored && err->code != ERROR_NOT_FOUND)
            return false;
        if (!is_stored || !tree_equal(document, json_object_get(remote->reply, "document")))
            return error_set(
                err, ERROR_CONFLICT,
                "the service has %s profile '%s'; store yours with 'expid profile put'",
                is_stored ? "another" : "no", name);
    }
    return true;
}

bool submit_complete_parents(struct remote *remote, json_t *request, struct error *err)
{
    json_t *parents = json_object_get(request, "parents");
    const char *role;
    const json_t *id;
    json_object_foreach (parents, role, id)
        if (!remote_complete(remote, parents, role, err))
            return false;
    return true;
}

bool submit_load(struct remote *remote, const char *path, json_t **request, struct error *err)
{
    return request_load(remote->call, path, request, err) && submit_check_profiles(remote, err) &&
           submit_complete_parents(remote, *request, err);
}
