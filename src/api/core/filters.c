#include "api/core/filters.h"

#include "api/core/reference.h"
#include "api/formats/criteria.h"
#include "config/tree.h"
#include "store/search/clauses.h"

enum {
    MAX_REPEATS = 32, /* of `where`, and of `tag` */
    MAX_IDS = 100,
};

static const char *argument(const struct call *call, const char *name)
{
    return request_argument(call->request, name);
}

static void set_text(json_t *asked, const char *name, const char *text)
{
    if (text)
        json_object_set_new(asked, name, json_string(text));
}

static bool read_repeated(const struct call *call, const struct filters *filters, struct error *err)
{
    for (const struct argument *given = call->request->arguments; given && given->name; given++) {
        const bool is_tag = strcmp(given->name, "tag") == 0;
        if (!is_tag && strcmp(given->name, "where") != 0)
            continue;
        json_t *list = is_tag ? tree_array_at(filters->asked, "tags") : filters->conditions;
        if (is_tag)
            json_array_append_new(list, json_string(given->value));
        else if (!criteria_split(list, given->value, err))
            return false;
        if (json_array_size(list) > MAX_REPEATS)
            return error_set(err, ERROR_INPUT, "a search may have at most %d %s", MAX_REPEATS,
                             is_tag ? "tags" : "conditions");
    }
    return true;
}

static bool read_ids(const char *text, json_t *asked, struct error *err)
{
    for (size_t count = 1; text; count++) {
        struct id id;
        const size_t size = strcspn(text, ",");
        if (!id_parse((struct bytes){text, size}, &id) || count > MAX_IDS)
            return error_set(err, ERROR_INPUT, "'ids' must be up to %d whole IDs, between commas",
                             MAX_IDS);
        json_array_append_new(tree_array_at(asked, "ids"), json_sprintf("\\x%s", id_hex(&id).text));
        text = text[size] ? text + size + 1 : NULL;
    }
    return true;
}

static bool read_hashes(const struct call *call, json_t *asked, struct error *err)
{
    struct id id;
    const char *facet = argument(call, "facet");
    if (facet && !id_parse(bytes_of(facet), &id))
        return error_set(err, ERROR_INPUT,
                         "'facet' must be a facet's hash: 64 lower-case hex digits");
    set_text(asked, "facet", facet);

    const char *fingerprint = argument(call, "fingerprint");
    const char *colon = fingerprint ? strchr(fingerprint, ':') : NULL;
    if (fingerprint && !colon)
        return error_set(err, ERROR_INPUT, "'fingerprint' must be SCHEME:VALUE");
    if (colon) {
        json_object_set_new(asked, "scheme",
                            json_stringn(fingerprint, (size_t)(colon - fingerprint)));
        set_text(asked, "fingerprint", colon + 1);
    }
    return read_ids(argument(call, "ids"), asked, err);
}

static bool read_facts(const struct call *call, json_t *asked, struct error *err)
{
    static const char *const facts[] = {"profile", "author"};
    static const char *const times[] = {"since", "until"};
    for (size_t i = 0; i < ARRAY_LEN(facts); i++)
        if (argument(call, facts[i]))
            clauses_add_fact(tree_array_at(asked, "clauses"), facts[i],
                             bytes_of(argument(call, facts[i])));
    for (size_t i = 0; i < ARRAY_LEN(times); i++)
        if (argument(call, times[i]) &&
            !criteria_set_time(asked, times[i], argument(call, times[i]), err))
            return false;
    return true;
}

static const char *const relatives[] = {"under", "built_on"};

static call_step on_relative;

static bool find_relatives(struct call *call, struct error *err)
{
    struct filters *filters = call->state;
    for (; filters->relatives_found < ARRAY_LEN(relatives); filters->relatives_found++) {
        const char *text = argument(call, relatives[filters->relatives_found]);
        if (text)
            return reference_find(call, "node", text, NULL, on_relative, err);
    }
    return filters->then(call, err);
}

static bool on_relative(struct call *call, struct error *err)
{
    struct filters *filters = call->state;
    clauses_add_fact(tree_array_at(filters->asked, "clauses"),
                     relatives[filters->relatives_found++], id_bytes(&call->id));
    return find_relatives(call, err);
}

bool filters_read(struct call *call, call_step *then, struct error *err)
{
    struct filters *filters = call->state;
    *filters = (struct filters){scope_json(call->scope, json_pack("{s:i}", "direction", 1)),
                                scope_json(call->scope, json_array()), .then = then};
    return read_facts(call, filters->asked, err) && read_repeated(call, filters, err) &&
           read_hashes(call, filters->asked, err) && find_relatives(call, err);
}

json_t *filters_for_kind(const struct call *call, const char *kind)
{
    const struct filters *filters = call->state;
    json_t *asked = scope_json(call->scope, json_deep_copy(filters->asked));
    set_text(asked, "kind", kind);
    return asked;
}

bool filters_read_time(struct call *call, const char *name, const char **time, struct error *err)
{
    json_t *times = scope_json(call->scope, json_object());
    if (argument(call, name) && !criteria_set_time(times, name, argument(call, name), err))
        return false;
    *time = json_string_value(json_object_get(times, name));
    return true;
}
