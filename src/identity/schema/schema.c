#include "identity/schema/schema.h"

#include "base/asset.h"
#include "config/formats/lingvo/lingvo.h"
#include "config/formats/proto/base64.h"
#include "config/formats/proto/wrapper.h"
#include "config/members.h"
#include "config/tree.h"

enum {
    MOST_WRAPPERS = 8
};

bool schema_open_descriptors(struct scope *scope, const json_t *descriptors,
                             const struct proto_set **set, struct error *err)
{
    SCOPE(scratch);
    const struct place *place = PLACE_KEY(NULL, "descriptors");
    struct bytes bytes = tree_bytes(descriptors);
    struct bytes name = bytes;
    const struct asset *asset =
        bytes_skip(&name, SCHEMA_BUILT_IN_PREFIX)
            ? asset_next(scope_format(&scratch, "proto/%s.binpb", name.data), NULL)
            : NULL;
    if (asset)
        bytes = asset->content;
    else if (!bytes_skip(&bytes, PROTO_BINARY_PREFIX) || !base64_decode(&scratch, bytes, &bytes))
        return error_at(err, place,
                        "must be '" PROTO_BINARY_PREFIX "' and the output of 'protoc -o' in "
                        "base64; 'expid profile put' also takes that file's name here");
    return proto_set_open(scope, bytes, set, err) || place_blame(err, place);
}

static bool find_type(const struct proto_set *set, const json_t *name, const struct place *place,
                      const struct proto_message **type, struct error *err)
{
    if (!member_check(name, MEMBER_TEXT | MEMBER_REQUIRED, place, err))
        return false;
    if (!set)
        return error_at(err, place, "needs /descriptors, which 'protoc -o' writes");
    *type = proto_message_named(set, json_string_value(name));
    if (*type && !proto_is_googles(*type))
        return true;

    SCOPE(scratch);
    struct buffer known = {.scope = &scratch};
    const struct proto_message *other;
    for (size_t i = 0; (other = proto_message_nth(set, i)); i++)
        if (!other->is_map_entry && !proto_is_googles(other))
            buffer_format(&known, "%s%s", known.size ? ", " : "", other->name);
    return error_at(err, place, "must be one of the descriptors' messages: %s",
                    buffer_text(&known));
}

bool schema_parse(struct scope *scope, const json_t *value, const struct proto_set *set,
                  const struct place *place, const struct schema **schema, struct error *err)
{
    static const struct member members[] = {
        {"message", MEMBER_TEXT}, {"wrappers", MEMBER_ARRAY}, {"format", MEMBER_TEXT}, {0}};
    const struct proto_message **types =
        SCOPE_ARRAY(scope, const struct proto_message *, MOST_WRAPPERS + 2);
    struct schema *parsed = SCOPE_NEW(scope, struct schema);
    parsed->types = types;
    *schema = parsed;
    if (json_is_string(value))
        return find_type(set, value, place, &types[0], err);
    if (!members_check(value, members, place, err))
        return false;
    if (member_get(value, "format"))
        return (json_object_size(value) == 1 &&
                strcmp(member_text(value, "format"), "lingvo") == 0) ||
               error_at(err, place, "the only format is {\"format\": \"lingvo\"}");

    const json_t *wrappers = member_get(value, "wrappers");
    const struct place *list = PLACE_KEY(place, "wrappers");
    if (json_array_size(wrappers) > MOST_WRAPPERS)
        return error_at(err, list, "may name at most %d messages", MOST_WRAPPERS);
    for (size_t i = 0; i < json_array_size(wrappers); i++)
        if (!find_type(set, json_array_get(wrappers, i), PLACE_INDEX(list, i), &types[i + 1], err))
            return false;
    return find_type(set, member_get(value, "message"), PLACE_KEY(place, "message"), &types[0],
                     err);
}

bool schema_read(struct scope *scope, const struct schema *schema, const json_t *config,
                 const struct place *place, json_t **tree, struct error *err)
{
    const struct proto_message *wanted = schema->types[0];
    if (!wanted)
        return lingvo_read(scope, config, place, tree, err);

    const struct proto_message *type;
    json_t *whole;
    if (!proto_read_one_of(scope, schema->types, config, place, &type, &whole, err))
        return false;
    const size_t count = proto_find(type, whole, wanted, tree);
    return count == 1 || error_at(err, place, "this %s holds %s %s", type->name,
                                  count ? "more than one" : "no", wanted->name);
}

json_t *schema_find_wrapped(struct scope *scope, const struct schema *schema, const json_t *config)
{
    const struct proto_message *type;
    json_t *whole;
    json_t *found;
    struct error unused;
    if (!schema->types[0] || !schema->types[1] ||
        !proto_read_one_of(scope, schema->types + 1, config, NULL, &type, &whole, &unused))
        return NULL;
    return proto_find(type, whole, schema->types[0], &found) == 1 ? found : NULL;
}

const json_t *schema_put_back(struct scope *scope, const struct schema *schema,
                              const json_t *config)
{
    if (!schema || !schema->types[0] || !config)
        return config;
    json_t *full = scope_json(scope, json_deep_copy(config));
    return proto_put_back(schema->types[0], full) ? full : NULL;
}

static bool is_same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

/* Whether the new enum keeps all the old names and numbers. The first value must stay first, since
 * it is what an absent field means. */
static bool keeps_values(const struct proto_enum *was, const struct proto_enum *is)
{
    const char *name;
    json_t *value;
    json_object_foreach (was->numbers, name, value)
        if (!json_equal(value, json_object_get(is->numbers, name)))
            return false;
    json_object_foreach (was->names, name, value)
        if (!json_equal(value, json_object_get(is->names, name)))
            return false;
    return is_same_text(json_object_iter_key(json_object_iter(was->names)),
                        json_object_iter_key(json_object_iter(is->names)));
}

static bool is_same_field(const struct proto_field *was, const struct proto_field *is)
{
    return is && is_same_text(was->name, is->name) && is_same_text(was->json_name, is->json_name) &&
           was->type == is->type && is_same_text(was->type_name, is->type_name) &&
           was->is_repeated == is->is_repeated && proto_is_map(was) == proto_is_map(is) &&
           was->has_presence == is->has_presence && is_same_text(was->oneof, is->oneof) &&
           bytes_equal(was->declared_default, is->declared_default) &&
           (!was->enumeration || keeps_values(was->enumeration, is->enumeration));
}

struct pending {
    struct buffer queue; /* the messages to compare */
    json_t *queued;      /* their names, so that each is queued once */
};

static void enqueue(struct pending *pending, const struct proto_message *message)
{
    if (message && !json_object_get(pending->queued, message->name)) {
        json_object_set_new(pending->queued, message->name, json_true());
        buffer_append(&pending->queue, &message, sizeof message);
    }
}

/* Compares each message that a config could hold with the one of the same name in `set`. Describes
 * the first incompatible change, or returns NULL. */
static const char *find_change(struct scope *scope, struct pending *pending,
                               const struct proto_set *set)
{
    const struct proto_message *was;
    for (size_t at = 0; at < pending->queue.size; at += sizeof was) {
        memcpy(&was, pending->queue.data + at, sizeof was);
        const struct proto_message *is = proto_message_named(set, was->name);
        if (!is)
            return scope_format(scope, "the message %s was dropped", was->name);
        for (const struct proto_field *field = was->fields; field < was->fields + was->field_count;
             field++) {
            if (!is_same_field(field, proto_field_numbered(is, field->number)))
                return scope_format(scope, "the field %s.%s was changed or dropped", was->name,
                                    field->name);
            enqueue(pending, field->message);
        }
        for (size_t i = 0; proto_is_any(was) && proto_message_nth(was->set, i); i++)
            enqueue(pending, proto_message_nth(was->set, i));
    }
    return NULL;
}

const char *schema_conflict(struct scope *scope, const struct schema *before,
                            const struct schema *after)
{
    if (!before && !after)
        return NULL;
    if (!before || !after || !before->types[0] != !after->types[0])
        return "a schema was added, dropped or replaced";

    struct pending pending = {{.scope = scope}, scope_json(scope, json_object())};
    for (size_t i = 0; before->types[i]; i++) {
        if (!after->types[i] || strcmp(before->types[i]->name, after->types[i]->name) != 0)
            return "this names other messages than before";
        enqueue(&pending, before->types[i]);
    }
    return before->types[0] ? find_change(scope, &pending, after->types[0]->set) : NULL;
}
