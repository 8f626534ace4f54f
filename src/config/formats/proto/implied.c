/* The values that absent fields stand for. */
#include "config/formats/proto/message.h"
#include "config/formats/proto/scalar.h"
#include "config/formats/proto/well_known.h"
#include "config/tree.h"

/* A new reference, or NULL if the field's absence implies no value. */
static json_t *implied_value(const struct proto_field *field)
{
    const struct bytes declared = field->declared_default;
    double real;
    if (field->is_repeated || field->message || field->oneof)
        return NULL;
    if (declared.size == 0)
        return !field->has_presence || field->enumeration ? message_default(field) : NULL;
    if (field->type == PROTO_BOOL)
        return json_boolean(bytes_are(declared, "true"));
    if (proto_traits[field->type].wire != WIRE_BYTES && real_parse(declared, &real))
        return json_real(real);
    return json_stringn(declared.data, declared.size);
}

static bool put_back(const struct proto_message *message, json_t *tree, size_t *work);

static bool put_back_below(const struct proto_field *field, json_t *values, size_t *work)
{
    const struct proto_message *type = proto_value_type(field);
    if (!field->is_repeated)
        return put_back(type, values, work);
    size_t index;
    const char *key;
    json_t *value;
    json_array_foreach (values, index, value)
        if (!put_back(type, value, work))
            return false;
    json_object_foreach (values, key, value)
        if (!put_back(type, value, work))
            return false;
    return true;
}

static bool put_back(const struct proto_message *message, json_t *tree, size_t *work)
{
    if (message && proto_is_any(message))
        message = well_known_any_type(message, tree_bytes(json_object_get(tree, "@type")));
    if (!message || !json_is_object(tree) || well_known_is(message))
        return true;
    if ((*work += message->field_count) > PROTO_MAX_VALUES)
        return false;
    for (size_t i = 0; i < message->field_count; i++) {
        const struct proto_field *field = &message->fields[i];
        json_t *value = json_object_get(tree, field->name);
        if (!value) /* If the value is NULL, jansson sets nothing. */
            json_object_set_new_nocheck(tree, field->name, implied_value(field));
        else if (!put_back_below(field, value, work))
            return false;
    }
    return true;
}

bool proto_put_back(const struct proto_message *message, json_t *tree)
{
    return put_back(message, tree, &(size_t){0});
}
