#include "identity/schema/paths.h"

#include "config/formats/proto/message.h"
#include "config/tree.h"
#include "identity/profile/section.h"

/* Follows the path of a rule through the message types. */
struct search {
    struct scope *scope;
    const struct path *path;
    const struct place *place;
    struct error *err;
    /* Called for each field of each message that the path's last segment could apply to. `prefix`
     * is the path to that message, or NULL if it leads through a wildcard. */
    bool (*visit)(const struct search *search, const struct proto_field *field, const char *prefix);
    const void *subject; /* the rule being expanded, or the default being checked */
    struct patterns *patterns;
};

static bool visit_fields(const struct search *search, const struct proto_message *message,
                         const char *prefix)
{
    for (size_t i = 0; i < message->field_count; i++)
        if (!search->visit(search, &message->fields[i], prefix))
            return false;
    return true;
}

static bool visit_every_message(const struct search *search, const struct proto_set *set)
{
    const struct proto_message *message;
    for (size_t i = 0; (message = proto_message_nth(set, i)); i++)
        if (!message->is_map_entry && !proto_is_googles(message) &&
            !visit_fields(search, message, NULL))
            return false;
    return true;
}

static bool follow(const struct search *search, const struct proto_message *message, size_t at,
                   const char *prefix)
{
    const struct segment *segment = &search->path->segments[at];
    const size_t left = search->path->count - 1 - at;
    if (proto_is_any(message))
        return visit_every_message(search, message->set);
    if (left == 0)
        return visit_fields(search, message, prefix);
    if (segment->kind != SEGMENT_KEYS)
        return visit_every_message(search, message->set);

    for (size_t i = 0; i < segment->count; i++) {
        SCOPE(scratch);
        const struct proto_field *field = proto_field_named(message, bytes_of(segment->parts[i]));
        const struct proto_message *inner = field ? proto_value_type(field) : NULL;
        if (!inner || (field->is_repeated && left == 1))
            continue;
        if (field->is_repeated && segment[1].kind == SEGMENT_DEEP)
            return visit_every_message(search, message->set);
        /* A repeated field uses up one more segment, for the element or the map's key. */
        const struct bytes element = field->is_repeated ? segment[1].text : bytes_of("");
        if (!follow(search, inner, at + 1 + field->is_repeated,
                    scope_format(&scratch, "%s/%s%s%.*s", prefix, field->name,
                                 field->is_repeated ? "/" : "", BYTES_ARGS(element))))
            return false;
    }
    return true;
}

static bool ends_in(const struct path *path, const char *name)
{
    const struct segment *last = &path->segments[path->count - 1];
    return name && last->kind == SEGMENT_KEYS && segment_matches(last, PLACE_KEY(NULL, name), NULL);
}

static bool add_member(const struct search *search, const struct proto_field *field,
                       const char *prefix)
{
    if (!ends_in(search->path, field->oneof))
        return true;
    if (!prefix)
        return error_at(search->err, search->place,
                        "%s is a oneof, so the path to it must name each field, with a wildcard "
                        "only for an element",
                        field->oneof);
    struct path *path = SCOPE_NEW(search->scope, struct path);
    return path_parse(search->scope, scope_format(search->scope, "%s/%s", prefix, field->name),
                      search->place, path, search->err) &&
           (patterns_add_path(search->scope, search->patterns, path, search->subject) ||
            fields_refuse_size(search->place, search->err));
}

bool schema_add_members(struct scope *scope, const struct schema *schema, const struct path *path,
                        const void *rule, const struct place *place, struct patterns *patterns,
                        struct error *err)
{
    const struct search search = {scope, path, place, err, add_member, rule, patterns};
    return !schema->types[0] || follow(&search, schema->types[0], 0, "");
}

static bool check_field(const struct search *search, const struct proto_field *field,
                        const char *prefix)
{
    (void)prefix;
    if (!ends_in(search->path, field->name) || (field->has_presence && !field->is_repeated))
        return true;
    json_t *zero = !field->is_repeated   ? message_default(field)
                   : proto_is_map(field) ? json_object()
                                         : json_array();
    return tree_equal(search->subject, scope_json(search->scope, zero)) ||
           error_at(search->err, search->place,
                    "the schema already leaves %s out when it is zero or empty, which would then "
                    "share an ID with this default; only an `optional` field can have another",
                    field->name);
}

bool schema_check_default(const struct schema *schema, const struct path *path, const json_t *value,
                          const struct place *place, struct error *err)
{
    SCOPE(scratch);
    const struct search search = {&scratch, path, place, err, check_field, value, NULL};
    return !schema->types[0] || follow(&search, schema->types[0], 0, "");
}
