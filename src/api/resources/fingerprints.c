#include "api/resources/fingerprints.h"

#include "api/core/register.h"
#include "api/routes.h"
#include "compat/fingerprint.h"
#include "config/canonical.h"

enum {
    MAX_FINGERPRINTS = 64,
    MAX_SCHEME = 100,
    MAX_VALUE = 1024
};

static bool add(struct call *call, const char *scheme, const json_t *holder,
                const struct place *place, json_t *flat, struct error *err)
{
    static const char letters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-";
    if (!member_check(json_object_get(holder, place->key), MEMBER_TEXT, place, err))
        return false;
    if (!*scheme || strlen(scheme) > MAX_SCHEME || scheme[strspn(scheme, letters)])
        return error_at(err, place, "a scheme is 1 to %d letters, digits, '_', '.' and '-'",
                        MAX_SCHEME);

    const char *value = call_text(call, holder, place->key);
    if (strlen(value) > MAX_VALUE || json_object_size(flat) == MAX_FINGERPRINTS)
        return error_at(err, place, "at most %d fingerprints can be given, of up to %d bytes",
                        MAX_FINGERPRINTS, MAX_VALUE);
    json_object_set_new(flat, scheme, json_string(value));
    return true;
}

bool fingerprints_read(struct call *call, const json_t *given, const struct place *place,
                       json_t **flat, struct error *err)
{
    *flat = scope_json(call->scope, json_object());
    const char *scheme;
    json_t *value;
    json_object_foreach ((json_t *)given, scheme, value) {
        const struct place *here = PLACE_KEY(place, scheme);
        if (!json_is_object(value) && !add(call, scheme, given, here, *flat, err))
            return false;
        const char *part;
        json_t *ignored;
        json_object_foreach (value, part, ignored)
            if (!add(call, scope_format(call->scratch, "%s.%s", scheme, part), value,
                     PLACE_KEY(here, part), *flat, err))
                return false;
    }
    return true;
}

bool fingerprints_add(struct call *call, struct error *err)
{
    json_t *body;
    json_t *flat;
    if (!call_read(call, call->scratch, NULL, &body, err) ||
        !member_check(body, MEMBER_OBJECT, NULL, err) ||
        !fingerprints_read(call, body, NULL, &flat, err))
        return false;

    struct registration registration = register_begin(call);
    registration_add_fingerprints(&registration, &call->id, flat);
    return call_await(call, registration.job, nodes_reply_registered);
}

bool fingerprints_compute(struct call *call, struct error *err)
{
    json_t *reply;
    if (!fingerprint_compute(call->scratch, call->request->path_argument,
                             buffer_bytes(&call->request->body), &reply, err))
        return false;
    write_tree(call->reply, NULL, reply);
    return true;
}
