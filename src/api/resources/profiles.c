/* Profiles: the built-in ones, and a team's. */
#include "api/routes.h"

#include "api/core/list.h"
#include "config/canonical.h"
#include "store/queries/profiles.h"

static void write_profile(struct buffer *out, const struct profile *profile)
{
    write_object(out, NULL);
    write_text(out, "name", profile_name(profile));
    write_bool(out, "built_in", profile_is_built_in(profile));
    write_tree(out, "document", profile_document(profile));
    write_object_end(out);
}

/* The cursor is the last name seen. */
static bool reply_with_all(struct call *call, struct error *err)
{
    size_t limit;
    if (!list_read_limit(call, &limit, err))
        return false;
    const struct catalog *catalog = call->settings->catalog;
    const char *last = request_argument(call->request, "cursor");
    const struct profile *profile;

    write_object(call->reply, NULL);
    write_array(call->reply, "items");
    for (size_t i = 0; (profile = catalog_nth(catalog, i)) && limit; i++) {
        if (last && strcmp(profile_name(profile), last) <= 0)
            continue;
        write_profile(call->reply, profile);
        last = profile_name(profile);
        limit--;
    }
    write_array_end(call->reply);
    write_text(call->reply, "next", profile ? last : NULL);
    write_object_end(call->reply);
    return true;
}

bool profiles_list(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, job_refresh(call->scope), reply_with_all);
}

static bool reply_with_one(struct call *call, struct error *err)
{
    const struct profile *profile =
        catalog_find(call->settings->catalog, call->request->path_argument);
    if (!profile)
        return error_set(err, ERROR_NOT_FOUND,
                         "there is no such profile; GET /v1/profiles lists them");
    write_profile(call->reply, profile);
    return true;
}

bool profiles_get(struct call *call, struct error *err)
{
    (void)err;
    return call_await(call, job_refresh(call->scope), reply_with_one);
}

/* Replies only after this server has reloaded its settings, so that the client's next call can use
 * the profile. */
static bool on_stored(struct call *call, struct error *err)
{
    call_made(call, ((const struct profile_change *)call->state)->is_new);
    return profiles_get(call, err);
}

bool profiles_store(struct call *call, struct error *err)
{
    json_t *document;
    if (!call_read(call, call->scope, NULL, &document, err))
        return false;
    struct profile_change *change = call->state = SCOPE_NEW(call->scope, struct profile_change);
    *change = (struct profile_change){call->request->path_argument, document,
                                      .author = call->request->author};
    return call_await(call, profiles_put(call->scope, change), on_stored);
}

bool profiles_try(struct call *call, struct error *err)
{
    json_t *document;
    if (!call_read(call, call->scope, NULL, &document, err))
        return false;
    struct profile_preview *preview = SCOPE_NEW(call->scope, struct profile_preview);
    *preview = (struct profile_preview){call->request->path_argument, document,
                                        request_argument(call->request, "of"), call->reply};
    return call_await(call, profiles_preview(call->scope, preview), NULL);
}
