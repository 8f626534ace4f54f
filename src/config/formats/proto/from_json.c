#include "config/formats/proto/base64.h"
#include "config/formats/proto/message.h"
#include "config/formats/proto/scalar.h"
#include "config/formats/proto/well_known.h"
#include "config/tree.h"

static json_t *read_scalar(const struct reading *reading, const struct proto_field *field,
                           const json_t *json)
{
    SCOPE(scratch);
    struct error *err = reading->err;
    struct bytes bytes = tree_bytes(json);
    struct integer integer;
    double real;

    switch (field->type) {
    case PROTO_BOOL:
        return json_is_boolean(json) ? json_boolean(json_is_true(json)) : scalar_refuse(field, err);
    case PROTO_STRING:
    case PROTO_BYTES:
        if (!bytes.data || (field->type == PROTO_BYTES && !base64_decode(&scratch, bytes, &bytes)))
            return scalar_refuse(field, err);
        return scalar_bytes(field, bytes, err);
    case PROTO_FLOAT:
    case PROTO_DOUBLE:
        if (!real_of_tree(json, &real))
            return scalar_refuse(field, err);
        return reading->keeps_digits ? tree_double(real) : scalar_real(field, real, err);
    default:
        if (field->enumeration && bytes.data)
            return scalar_enum(field, bytes, err);
        return integer_of_tree(json, &integer) ? scalar_integer(field, integer, err)
                                               : scalar_refuse(field, err);
    }
}

static json_t *read_value(struct reading *reading, const struct proto_field *field,
                          const json_t *json, const struct place *place)
{
    if (field->message)
        return message_from_json(reading, field->message, json, place);
    if (json_is_null(json) && well_known_takes_null(field))
        return message_default(field);
    json_t *value = read_scalar(reading, field, json);
    if (!value)
        place_blame(reading->err, place);
    return value;
}

/* Reads a map's entry into the shape that the binary form has: a message with a key and a value. */
static json_t *read_entry(struct reading *reading, const struct proto_message *type,
                          const char *key, const json_t *json, const struct place *place)
{
    SCOPE(scratch);
    const bool is_bool = type->fields[0].type == PROTO_BOOL &&
                         (strcmp(key, "true") == 0 || strcmp(key, "false") == 0);
    const json_t *parts[] = {
        is_bool ? json_boolean(*key == 't') : scope_json(&scratch, json_string(key)), json};
    json_t *entry = scope_json(&scratch, json_object());
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        json_t *part = read_value(reading, &type->fields[i], parts[i], place);
        if (!part)
            return NULL;
        json_object_set_new_nocheck(entry, type->fields[i].name, part);
    }
    return json_incref(entry);
}

static bool read_map(struct reading *reading, const struct proto_message *message, json_t *object,
                     const struct proto_field *field, const json_t *json, const struct place *place)
{
    const struct place *at = PLACE_KEY(place, field->name);
    if (!json_is_object(json))
        return error_at(reading->err, at, "must be an object, not %s", tree_type_name(json));
    size_t count = 0;
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)json, key, value) {
        json_t *entry = read_entry(reading, field->message, key, value, PLACE_KEY(at, key));
        if (!entry || !message_put(reading, message, object, field, entry, place))
            return false;
        if (json_object_size(json_object_get(object, field->name)) != ++count)
            return error_at(reading->err, PLACE_KEY(at, key), "the key is given twice");
    }
    return true;
}

static bool read_field(struct reading *reading, const struct proto_message *message, json_t *object,
                       const struct proto_field *field, const json_t *json,
                       const struct place *place)
{
    const struct place *at = PLACE_KEY(place, field->name);
    if (json_is_null(json) && (field->is_repeated || !well_known_takes_null(field)))
        return true;
    if (proto_is_map(field))
        return read_map(reading, message, object, field, json, place);
    if (field->is_repeated && !json_is_array(json))
        return error_at(reading->err, at, "must be an array, not %s", tree_type_name(json));

    for (size_t i = 0; i < (field->is_repeated ? json_array_size(json) : 1); i++) {
        json_t *value = field->is_repeated ? read_value(reading, field, json_array_get(json, i),
                                                        PLACE_INDEX(at, i))
                                           : read_value(reading, field, json, at);
        if (!value || !message_put(reading, message, object, field, value, place))
            return false;
    }
    return true;
}

static bool read_fields(struct reading *reading, const struct proto_message *message,
                        const json_t *json, json_t *object, const struct place *place)
{
    if (!json_is_object(json))
        return error_at(reading->err, place, "must be an object, not %s", tree_type_name(json));
    const char *key;
    json_t *value;
    json_object_foreach ((json_t *)json, key, value) {
        const struct proto_field *field = message_field(reading, message, bytes_of(key), place);
        if (!field)
            return false;
        if (strcmp(key, field->name) != 0 && json_object_get(json, field->name))
            return error_at(reading->err, PLACE_KEY(place, key), "is also given as %s",
                            field->name);
        if (!read_field(reading, message, object, field, value, place))
            return false;
    }
    return true;
}

json_t *message_from_json(struct reading *reading, const struct proto_message *message,
                          const json_t *json, const struct place *place)
{
    SCOPE(scratch);
    if (!message_enter(reading, message, place))
        return NULL;
    if (well_known_is(message))
        json = scope_json(&scratch, well_known_unfold(reading, message, json, place));
    json_t *object = json_object();
    if (!json || !read_fields(reading, message, json, object, place)) {
        json_decref(object);
        return NULL;
    }
    message_leave(reading);
    return object;
}

bool proto_read_json(struct scope *scope, const struct proto_message *message, const json_t *json,
                     const struct place *place, json_t **tree, struct error *err)
{
    struct reading reading = {.err = err};
    json_t *plain = message_from_json(&reading, message, json, place);
    return message_finish(scope, &reading, message, plain, place, tree);
}

bool proto_read_json_unrounded(struct scope *scope, const struct proto_message *message,
                               const json_t *json, const struct place *place, json_t **tree,
                               struct error *err)
{
    struct reading reading = {.err = err, .keeps_digits = true};
    json_t *plain = message_from_json(&reading, message, json, place);
    return message_finish(scope, &reading, message, plain, place, tree);
}
