#include "identity/schema/request.h"

#include "config/tree.h"
#include "identity/label.h"
#include "identity/profile/profile.h"
#include "identity/rules/ignore.h"
#include "identity/rules/named_budget.h"

void schema_box_strings(json_t *request)
{
    static const char *const names[] = {"corpus", "model", "config"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++) {
        json_t *config = json_object_get(request, names[i]);
        if (json_is_string(config))
            json_object_set_new(request, names[i], json_pack("{s:O}", SCHEMA_MESSAGE, config));
    }
}

const char *const schema_launcher_fields[] = {"command",   "code",     "replicate",
                                              IGNORED_KEY, BUDGET_KEY, NULL};

/* Whether the field is one that expid adds, which is kept apart and not read through the schema. */
static bool is_own_field(const struct schema *schema, const char *kind, const char *name)
{
    /* content_id is kept apart even if the message declares it, because there it often shares a
     * oneof with a path, and the two could not both be set. */
    if (strcmp(kind, "corpus") == 0)
        return strcmp(name, "content_id") == 0;
    for (const char *const *own = schema_launcher_fields; *own; own++)
        if (strcmp(name, *own) == 0 && strcmp(kind, "model") == 0)
            return !schema->types[0] || !proto_field_named(schema->types[0], bytes_of(name));
    return false;
}

static bool read_fields(struct scope *scope, const struct schema *schema, json_t *fields,
                        const struct place *place, json_t **tree, struct error *err)
{
    const json_t *message = scope_json(scope, json_incref(json_object_get(fields, SCHEMA_MESSAGE)));
    if (!message)
        return schema_read(scope, schema, fields, place, tree, err);
    json_object_del(fields, SCHEMA_MESSAGE);
    if (!member_check(message, MEMBER_STRING, PLACE_KEY(place, SCHEMA_MESSAGE), err) ||
        !schema_read(scope, schema, message, place, tree, err))
        return false;
    json_object_update_recursive(*tree, fields);
    return json_object_size(fields) == 0 || schema_read(scope, schema, *tree, place, tree, err);
}

/* Reads the config at `holder[place->key]` through its schema, and stores the tree in its place. */
static bool read_config(struct scope *scope, const struct profile *profile, const char *kind,
                        json_t *holder, const struct place *place, struct error *err)
{
    const struct schema *schema = profile_rules(profile, kind)->schema;
    json_t *config = json_object_get(holder, place->key);
    if (!schema && json_object_get(config, SCHEMA_MESSAGE))
        return error_at(err, place,
                        "must be an object. Text format, binary and params.txt take a profile with "
                        "a schema, such as clgen or lingvo, and '%s' has none for a %s",
                        profile->name, kind);
    if (!schema || !json_is_object(config))
        return true;

    json_t *own = scope_json(scope, json_object());
    json_t *fields = scope_json(scope, json_object());
    const char *name;
    json_t *value;
    json_object_foreach (config, name, value)
        json_object_set_nocheck(is_own_field(schema, kind, name) ? own : fields, name, value);
    json_t *tree;
    if (!read_fields(scope, schema, fields, place, &tree, err))
        return false;

    json_object_foreach (own, name, value) {
        const json_t *other = json_object_get(tree, name);
        if (other && !tree_equal(other, value))
            return error_at(err, PLACE_KEY(place, name), "is given two values; give it once");
        json_object_set_nocheck(tree, name, value);
    }
    json_object_set_nocheck(holder, place->key, tree);
    return true;
}

/* A corpus can be given both beside the model and inside it. The two are merged later, so their
 * union must be a valid message too. */
static bool check_merged(struct scope *scope, const struct profile *profile, json_t *beside,
                         json_t *inner, const struct place *place, struct error *err)
{
    if (json_object_size(beside) <= (json_object_get(beside, "content_id") != NULL))
        return true;
    json_t *merged = scope_json(scope, json_pack("{s:o}", "corpus", json_copy(beside)));
    json_object_update(json_object_get(merged, "corpus"), inner);
    return read_config(scope, profile, "corpus", merged, place, err);
}

bool schema_apply(struct scope *scope, const struct profile *profile, json_t *request,
                  struct error *err)
{
    schema_box_strings(request);
    const char *kind = member_text(request, "kind");
    if (kind)
        return read_config(scope, profile, kind, request, PLACE_KEY(NULL, "config"), err);

    const struct place *model_place = PLACE_KEY(NULL, "model");
    if (!read_config(scope, profile, "corpus", request, PLACE_KEY(NULL, "corpus"), err) ||
        !read_config(scope, profile, "model", request, model_place, err))
        return false;
    json_t *model = json_object_get(request, "model");
    if (!profile_rules(profile, "corpus")->schema ||
        !json_is_object(json_object_get(model, "corpus")))
        return true;

    const struct place *place = PLACE_KEY(model_place, "corpus");
    model = json_copy(model);
    json_object_set_new(request, "model", model);
    return read_config(scope, profile, "corpus", model, place, err) &&
           check_merged(scope, profile, json_object_get(request, "corpus"),
                        json_object_get(model, "corpus"), place, err);
}

json_t *schema_companions(struct scope *scope, const struct profile *profile, const json_t *file)
{
    json_t *companions = scope_json(scope, json_object());
    for (size_t i = 0; i < profile->kind_count; i++) {
        const struct kind_rules *rules = &profile->kinds[i];
        json_t *config = rules->ruleset.schema && !label_is_own_kind(rules->kind)
                             ? schema_find_wrapped(scope, rules->ruleset.schema, file)
                             : NULL;
        if (config)
            json_object_set(companions, rules->kind, config);
    }
    return companions;
}
