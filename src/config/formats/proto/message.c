#include "config/formats/proto/message.h"

#include "config/canonical.h"
#include "config/formats/proto/base64.h"
#include "config/formats/proto/scalar.h"
#include "config/formats/proto/well_known.h"
#include "config/tree.h"

bool message_enter(struct reading *reading, const struct proto_message *message,
                   const struct place *place)
{
    reading->has_well_known |= well_known_is(message);
    return ++reading->depth <= PROTO_MAX_DEPTH ||
           error_at(reading->err, place, "messages are nested more than %d deep", PROTO_MAX_DEPTH);
}

void message_leave(struct reading *reading)
{
    reading->depth--;
}

const struct proto_field *message_field(struct reading *reading,
                                        const struct proto_message *message, struct bytes name,
                                        const struct place *place)
{
    const struct proto_field *field = proto_field_named(message, name);
    if (field && field->type != PROTO_GROUP)
        return field;

    SCOPE(scratch);
    const struct place *at = PLACE_KEY(place, scope_text(&scratch, name));
    struct buffer known = {.scope = &scratch};
    for (size_t i = 0; i < message->field_count; i++)
        buffer_format(&known, "%s%s", i ? ", " : "; it has ", message->fields[i].name);
    if (field)
        error_at(reading->err, at, "groups are not read");
    else
        error_at(reading->err, at, "%s has no such field%s", message->name, buffer_text(&known));
    return NULL;
}

json_t *message_default(const struct proto_field *field)
{
    if (field->enumeration)
        return json_copy(json_object_iter_value(json_object_iter(field->enumeration->names)));
    if (field->message)
        return json_object();
    if (proto_traits[field->type].wire == WIRE_BYTES)
        return json_string("");
    if (field->type == PROTO_BOOL)
        return json_false();
    return proto_traits[field->type].bits ? json_integer(0) : json_real(0);
}

static bool is_default(const struct proto_field *field, const json_t *value)
{
    SCOPE(scratch);
    return tree_equal(value, scope_json(&scratch, message_default(field)));
}

static const char *rival_of(const struct proto_message *message, json_t *object,
                            const struct proto_field *field)
{
    const char *name;
    json_t *value;
    json_object_foreach (object, name, value) {
        const struct proto_field *other = proto_field_named(message, bytes_of(name));
        if (other && other != field && other->oneof == field->oneof)
            return name;
    }
    return NULL;
}

static json_t *entry_part(struct scope *scope, const json_t *entry, const struct proto_field *field)
{
    json_t *given = json_object_get(entry, field->name);
    return given ? given : scope_json(scope, message_default(field));
}

/* As in protobuf's own readers, a later entry replaces one with the same key. */
static bool put_entry(json_t *map, const struct proto_message *type, const json_t *entry,
                      const struct place *place, struct error *err)
{
    SCOPE(scratch);
    const json_t *key = entry_part(&scratch, entry, &type->fields[0]);
    const struct bytes text =
        json_is_string(key) ? tree_bytes(key) : canonical_bytes(&scratch, key);
    if (strlen(text.data) != text.size)
        return error_at(err, place, "a key may not hold a NUL character");
    json_object_set_nocheck(map, text.data, entry_part(&scratch, entry, &type->fields[1]));
    return true;
}

static bool put(struct reading *reading, const struct proto_message *message, json_t *object,
                const struct proto_field *field, json_t *value, const struct place *place)
{
    if (++reading->values > PROTO_MAX_VALUES)
        return error_set(reading->err, ERROR_TOO_LARGE, "the message has more than %d values",
                         PROTO_MAX_VALUES);
    const char *rival = field->oneof ? rival_of(message, object, field) : NULL;
    if (rival)
        return error_at(reading->err, place,
                        "%s and %s are both set, but are members of the oneof %s", rival,
                        field->name, field->oneof);

    if (!field->is_repeated) {
        if (!field->has_presence && is_default(field, value))
            json_object_del(object, field->name);
        else
            json_object_set_nocheck(object, field->name, value);
        return true;
    }
    json_t *values = json_object_get(object, field->name);
    if (!values) {
        values = proto_is_map(field) ? json_object() : json_array();
        json_object_set_new_nocheck(object, field->name, values);
    }
    if (proto_is_map(field))
        return put_entry(values, field->message, value, place, reading->err);
    json_array_append(values, value);
    return true;
}

bool message_put(struct reading *reading, const struct proto_message *message, json_t *object,
                 const struct proto_field *field, json_t *value, const struct place *place)
{
    const bool is_put = put(reading, message, object, field, value, PLACE_KEY(place, field->name));
    json_decref(value);
    return is_put;
}

const struct place *message_next_place(const json_t *object, const struct proto_field *field,
                                       const struct place *place, struct place storage[2])
{
    storage[0] = (struct place){place, field->name, 0};
    if (!field->is_repeated || proto_is_map(field))
        return &storage[0];
    storage[1] =
        (struct place){&storage[0], NULL, json_array_size(json_object_get(object, field->name))};
    return &storage[1];
}

bool message_finish(struct scope *scope, struct reading *reading,
                    const struct proto_message *message, json_t *plain, const struct place *place,
                    json_t **tree)
{
    *tree = scope_json(scope, plain);
    if (plain && reading->has_well_known)
        *tree = scope_json(scope, well_known_fold(reading, message, plain, place));
    return *tree != NULL;
}

bool proto_read(struct scope *scope, const struct proto_message *message, const json_t *config,
                const struct place *place, json_t **tree, struct error *err)
{
    if (!json_is_string(config))
        return proto_read_json(scope, message, config, place, tree, err);
    struct bytes text = tree_bytes(config);
    if (!bytes_skip(&text, PROTO_BINARY_PREFIX))
        return proto_read_text(scope, message, text, place, tree, err);

    SCOPE(scratch);
    if (!base64_decode(&scratch, text, &text))
        return error_at(err, place, "what follows '" PROTO_BINARY_PREFIX "' is not base64");
    return proto_read_binary(scope, message, text, place, tree, err);
}

json_t *proto_binary_string(struct bytes wire)
{
    SCOPE(scratch);
    return json_sprintf(PROTO_BINARY_PREFIX "%s", base64_encode(&scratch, wire).data);
}
